"""A profile boiled down to a few numbers for each round, which is all that a comparison uses."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Self

import numpy as np

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.metric import Metric, report_order
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats, Samples
from pytest_edgeperf.profile.units import converted, scale_of


@dataclass(frozen=True, eq=False)
class Series:
    """One figure for each round. For ops there is a row for each op."""

    #: The mean of the fastest fifth. Noise only adds time, so this is the steadiest figure.
    low: Floats
    median: Floats
    #: The 95th percentile.
    tail: Floats
    #: These two, of which the second is the 99th percentile, are not stored.
    mean: Floats
    far: Floats


#: Those of each phase, and under None those of the whole.
Totals = Mapping[str | None, Series]


@dataclass(frozen=True, eq=False)
class RoundStats:
    unit: str
    inputs: tuple[str, ...] | None
    ops: tuple[Op, ...]
    total: Series
    traced_total: Series
    op_times: Series
    exact: bool = False
    #: Of the total, over all rounds, in equal steps from the fastest inference to the slowest.
    quantiles: tuple[float, ...] = ()
    #: The other metrics: a value for each round that measured one.
    metrics: Mapping[Metric, Floats] = field(default_factory=dict)
    phases: Mapping[str, Series] = field(default_factory=dict)

    @classmethod
    def of(cls, profile: Profile) -> Self:
        profile.check_whole()
        total = _total(profile)
        like = next((op.samples for op in profile.ops if op.samples), total)
        unknown = np.full_like(like.values, np.nan)
        values = [op.samples.values if op.samples else unknown for op in profile.ops]
        rows = np.reshape(values, (len(values), len(unknown)))
        traced = profile.traced_total or total
        return cls(
            unit=profile.unit,
            inputs=profile.inputs,
            ops=tuple(replace(op, samples=None) for op in profile.ops),
            total=_series(total.values, total, profile.cycle),
            traced_total=_series(traced.values, traced, profile.cycle),
            exact=profile.exact,
            quantiles=total.quantiles,
            op_times=_series(rows, like, profile.cycle),
            metrics=_metrics([profile]),
            phases={name: _series(own.values, own, 1) for name, own in profile.phases.items()},
        )

    @property
    def rounds(self) -> int:
        return len(self.total.low)

    def values_of(self, wanted: Metric) -> Floats | None:
        """Return a metric's values in the unit of `wanted`, which may have changed since."""
        for metric, values in self.metrics.items():
            if metric != wanted:
                continue
            source = scale_of(metric.unit or self.unit)
            target = scale_of(wanted.unit or self.unit)
            if source.base == target.base:
                return values * converted(1.0, source, target)
        return None


class RunningStats:
    """The figures of rounds that come a few at a time. The ops' samples are not kept."""

    def __init__(self) -> None:
        self._figures: RoundStats | None = None
        self._totals: list[Samples] = []

    def add(self, profiles: Sequence[Profile], totals: Sequence[Totals] = ()) -> RoundStats:
        """The figures of these rounds and all before them. An op may be missing from some.

        Rounds that took turns bring the figures of their totals.
        """
        rounds = join_rounds(profiles)
        more = replace(RoundStats.of(rounds), metrics=_metrics(profiles))
        if totals:
            phases = {name: _joined(own[name] for own in totals) for name in more.phases}
            more = replace(more, total=_joined(own[None] for own in totals), phases=phases)
        self._totals.append(_total(rounds))
        if self._figures is not None:
            parts = self._figures, more
            ops = {op.id: op for part in parts for op in part.ops}
            more = replace(
                more,
                ops=tuple(ops.values()),
                total=_joined(part.total for part in parts),
                traced_total=_joined(part.traced_total for part in parts),
                op_times=_joined(_rows(part, ops) for part in parts),
                phases={
                    name: _joined(part.phases[name] for part in parts)
                    for name in more.phases
                    if name in parts[0].phases
                },
                quantiles=Samples.joined(self._totals).quantiles,
                metrics={
                    name: np.concatenate([part.metrics.get(name, []) for part in parts])
                    for name in {**parts[0].metrics, **more.metrics}
                },
            )
        self._figures = more
        return more


def _total(profile: Profile) -> Samples:
    total = profile.total or profile.traced_total
    if total is None:
        why = " ".join(profile.remarks)
        raise CheckFailed(f"this trace has no total, so it cannot be compared. {why}".strip())
    return total


def _metrics(profiles: Sequence[Profile]) -> dict[Metric, Floats]:
    figures: dict[Metric, list[float]] = {}
    for profile in profiles:
        for metric, samples in profile.metrics.items():
            figures.setdefault(metric, []).extend(map(metric.sum_up, samples.rounds))
    ordered = sorted(figures, key=lambda metric: report_order(metric.name))
    return {metric: np.array(figures[metric]) for metric in ordered}


def _joined(parts: Iterable[Series]) -> Series:
    return Series(*np.concatenate([astuple(part) for part in parts], axis=-1))


def _rows(figures: RoundStats, ids: Iterable[str]) -> Series:
    """The times of the ops with these ids, which are NaN for one that `figures` lacks."""
    rows = {op.id: row for row, op in enumerate(figures.ops)}
    padded = np.insert(astuple(figures.op_times), len(rows), np.nan, axis=1)
    return Series(*padded[:, [rows.get(name, -1) for name in ids]])


def _series(values: Floats, like: Samples, cycle: int) -> Series:
    rounds = np.split(values, np.cumsum(like.round_sizes)[:-1], axis=-1)
    with warnings.catch_warnings():
        # An op that did not run in a round stays NaN.
        warnings.simplefilter("ignore", RuntimeWarning)
        figures = np.stack([_round(times, cycle) for times in rounds], axis=-1)
    return Series(*figures)


def _round(times: Floats, cycle: int) -> Floats:
    # Each input set has its own fastest times: pooled, only the cheapest set would be seen.
    turns = [np.sort(times[..., turn::cycle]) for turn in range(min(cycle, times.shape[-1]))]
    low = np.nanmean([_lowest_fifth(turn) for turn in turns], axis=0)
    percentile = np.nanpercentile if np.isnan(times).any() else np.percentile
    median, tail, far = percentile(times, [50, 95, 99], axis=-1)
    return np.stack([low, median, tail, np.nanmean(times, axis=-1), far])


def _lowest_fifth(ordered: Floats) -> Floats:
    counts = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) // 5, 1)
    low: Floats = (np.take_along_axis(ordered.cumsum(axis=-1), counts - 1, -1) / counts)[..., 0]
    return low
