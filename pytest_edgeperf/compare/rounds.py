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
    """Five statistics of a time, each with a value for each round. Ops have a row for each op."""

    #: The mean of the fastest fifth. Noise only adds time, so this is the steadiest figure.
    low: Floats
    median: Floats
    #: The 95th percentile.
    tail: Floats
    #: The mean, which a baseline does not store.
    mean: Floats
    #: The 99th percentile, which a baseline does not store.
    far: Floats


#: The series of each phase by its name, and under None that of the whole inference.
Totals = Mapping[str | None, Series]


@dataclass(frozen=True, eq=False)
class RoundStats:
    """One side of a comparison: the figures of each round, without the samples behind them."""

    #: The unit of its times: "us", "cycles" or "ticks".
    unit: str
    #: Each input as text, if they are known.
    inputs: tuple[str, ...] | None
    ops: tuple[Op, ...]
    total: Series
    #: The whole of the inferences in which the ops were timed.
    traced_total: Series
    #: A row for each of `ops`, which is NaN in a round where that op has no time.
    op_times: Series
    #: Whether the same model always gives the same figures.
    exact: bool = False
    #: Of the total, over all rounds, in equal steps from the fastest inference to the slowest.
    quantiles: tuple[float, ...] = ()
    #: The other metrics: a value for each round that measured one.
    metrics: Mapping[Metric, Floats] = field(default_factory=dict)
    #: By name, the parts of `total`.
    phases: Mapping[str, Series] = field(default_factory=dict)

    @classmethod
    def of(cls, profile: Profile) -> Self:
        """Sum up each round of a profile. Raise CheckFailed if it is cut short or has no total."""
        profile.check_whole()
        total = _total_of(profile)
        traced_total = profile.traced_total or total
        phases = {}
        for name, samples in profile.phases.items():
            phases[name] = _series(samples.values, samples.round_sizes, cycle=1)
        return cls(
            unit=profile.unit,
            inputs=profile.inputs,
            ops=tuple(replace(op, samples=None) for op in profile.ops),
            total=_series(total.values, total.round_sizes, profile.cycle),
            traced_total=_series(traced_total.values, traced_total.round_sizes, profile.cycle),
            exact=profile.exact,
            quantiles=total.quantiles,
            op_times=_op_series(profile),
            metrics=_metrics_by_round([profile]),
            phases=phases,
        )

    @property
    def rounds(self) -> int:
        """How many rounds it holds."""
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
        self._stats: RoundStats | None = None
        self._total_samples: list[Samples] = []

    def add(self, profiles: Sequence[Profile], totals: Sequence[Totals] = ()) -> RoundStats:
        """Add rounds, and return the figures of these and of all before them.

        Args:
            profiles: The new rounds. An op may be missing from some.
            totals: For rounds that took turns, the figures of their totals. These take the place
                of what the profiles would give.
        """
        joined = join_rounds(profiles)
        stats = replace(RoundStats.of(joined), metrics=_metrics_by_round(profiles))
        if totals:
            stats = _with_totals(stats, totals)
        self._total_samples.append(_total_of(joined))
        if self._stats is not None:
            quantiles = Samples.joined(self._total_samples).quantiles
            stats = _join_stats(self._stats, stats, quantiles)
        self._stats = stats
        return stats


def _with_totals(stats: RoundStats, totals: Sequence[Totals]) -> RoundStats:
    """Replace the figures of the total and of the phases with those given for each round."""
    phases = {}
    for name in stats.phases:
        phases[name] = _join_series(one_round[name] for one_round in totals)
    total = _join_series(one_round[None] for one_round in totals)
    return replace(stats, total=total, phases=phases)


def _join_stats(earlier: RoundStats, later: RoundStats, quantiles: tuple[float, ...]) -> RoundStats:
    """Join two runs of rounds. Every op and metric is kept, but only the phases that both have."""
    ops = {op.id: op for op in (*earlier.ops, *later.ops)}
    phases = {}
    for name, series in later.phases.items():
        if name in earlier.phases:
            phases[name] = _join_series([earlier.phases[name], series])
    metrics = {}
    for metric in {**earlier.metrics, **later.metrics}:
        metrics[metric] = np.append(earlier.metrics.get(metric, []), later.metrics.get(metric, []))
    return replace(
        later,
        ops=tuple(ops.values()),
        total=_join_series([earlier.total, later.total]),
        traced_total=_join_series([earlier.traced_total, later.traced_total]),
        op_times=_join_series([_times_of_ops(earlier, ops), _times_of_ops(later, ops)]),
        phases=phases,
        quantiles=quantiles,
        metrics=metrics,
    )


def _join_series(parts: Iterable[Series]) -> Series:
    return Series(*np.concatenate([astuple(part) for part in parts], axis=-1))


def _times_of_ops(stats: RoundStats, op_ids: Iterable[str]) -> Series:
    """Return the times of the ops with these ids, which are NaN for one that `stats` lacks."""
    row_by_id = {op.id: row for row, op in enumerate(stats.ops)}
    blank_row = len(row_by_id)
    with_blank_row = np.insert(astuple(stats.op_times), blank_row, np.nan, axis=1)
    rows = [row_by_id.get(op_id, blank_row) for op_id in op_ids]
    return Series(*with_blank_row[:, rows])


def _total_of(profile: Profile) -> Samples:
    total = profile.total or profile.traced_total
    if total is None:
        why = " ".join(profile.remarks)
        raise CheckFailed(f"this trace has no total, so it cannot be compared. {why}".strip())
    return total


def _metrics_by_round(profiles: Sequence[Profile]) -> dict[Metric, Floats]:
    """Return each metric's figure for every round that measured it, in the order of reports."""
    figures: dict[Metric, list[float]] = {}
    for profile in profiles:
        for metric, samples in profile.metrics.items():
            figures.setdefault(metric, []).extend(map(metric.sum_up, samples.rounds))
    ordered = sorted(figures, key=lambda metric: report_order(metric.name))
    return {metric: np.array(figures[metric]) for metric in ordered}


def _op_series(profile: Profile) -> Series:
    """Sum up the rounds of all ops at once. An op that has no time gets a row of NaN."""
    template = _samples_like_an_ops(profile)
    times = np.full((len(profile.ops), len(template.values)), np.nan)
    for row, op in enumerate(profile.ops):
        if op.samples:
            times[row] = op.samples.values
    return _series(times, template.round_sizes, profile.cycle)


def _samples_like_an_ops(profile: Profile) -> Samples:
    """Return samples that have as many rounds and inferences as those of every timed op."""
    for op in profile.ops:
        if op.samples:
            return op.samples
    return _total_of(profile)


def _series(times: Floats, round_sizes: Sequence[int], cycle: int) -> Series:
    """Split times into rounds along their last axis, and sum up each round."""
    rounds = np.split(times, np.cumsum(round_sizes)[:-1], axis=-1)
    with warnings.catch_warnings():
        # An op that did not run in a round stays NaN.
        warnings.simplefilter("ignore", RuntimeWarning)
        figures = [_figures_of_round(one_round, cycle) for one_round in rounds]
    return Series(*np.stack(figures, axis=-1))


def _figures_of_round(times: Floats, cycle: int) -> Floats:
    """Return the statistics of one round, in the order of the fields of `Series`."""
    # Each input set has its own fastest times: pooled, only the cheapest set would be seen.
    lows = []
    for input_set in range(min(cycle, times.shape[-1])):
        lows.append(_mean_of_fastest_fifth(times[..., input_set::cycle]))
    low = np.nanmean(lows, axis=0)
    # The one that skips NaN is far slower.
    percentile = np.nanpercentile if np.isnan(times).any() else np.percentile
    median, p95, p99 = percentile(times, [50, 95, 99], axis=-1)
    return np.stack([low, median, p95, np.nanmean(times, axis=-1), p99])


def _mean_of_fastest_fifth(times: Floats) -> Floats:
    """Average the fastest fifth of each row's times that are not NaN, or at least its fastest."""
    present = (~np.isnan(times)).sum(axis=-1, keepdims=True)
    counts = np.maximum(present // 5, 1)
    # Sorting puts NaN last, so it does not reach the sums that are taken.
    running_sums = np.sort(times).cumsum(axis=-1)
    means: Floats = np.take_along_axis(running_sums, counts - 1, axis=-1) / counts
    return means[..., 0]
