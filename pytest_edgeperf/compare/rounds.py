"""A profile boiled down to a few numbers for each round, which is all that a comparison uses."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.metric import Metric, report_order
from pytest_edgeperf.profile.op import OPERATOR_CALL, Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats, Samples
from pytest_edgeperf.profile.units import converted, scale_of
from pytest_edgeperf.profile.usual import Usual, usual_rows, usual_time

_MOST_INPUTS_LISTED = 8


@dataclass(frozen=True, eq=False)
class Series:
    """Five statistics of a time, each with a value for each round. Ops have a row for each op."""

    #: The mean of the fastest fifth. Noise only adds time, so this is the steadiest figure.
    low: Floats
    #: With several sets of inputs, this is the mean of each set's median.
    median: Floats
    #: The 95th percentile.
    tail: Floats
    #: The mean, which a baseline does not store.
    mean: Floats
    #: The 99th percentile, which a baseline does not store.
    far: Floats
    #: For rounds that took turns, the standard error of each ratio of `low` to the other side's.
    error: Floats | None = None

    def rows(self, indices: NDArray[np.int64]) -> "Series":
        """Return the series of some of the ops."""
        return self._each(lambda statistic: statistic[indices])

    def first_rounds(self, count: int) -> "Series":
        return self._each(lambda statistic: statistic[..., :count])

    def as_one_round(self) -> "Series":
        """Return the median of the rounds."""
        return self._each(lambda statistic: np.median(statistic, axis=-1, keepdims=True))

    def _each(self, change: Callable[[Floats], Floats]) -> "Series":
        statistics = (self.low, self.median, self.tail, self.mean, self.far)
        low, median, tail, mean, far = map(change, statistics)
        return Series(low, median, tail, mean, far)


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
    #: The times of all rounds together that a comparison shows, and what it calls them.
    usual: Usual
    usual_statistic: str = "median"
    #: Whether the time that other processes took is known to be left out.
    is_undisturbed: bool = False
    #: Whether the same model always gives the same figures.
    exact: bool = False
    #: Of the total, over all rounds, in equal steps from the fastest inference to the slowest.
    quantiles: tuple[float, ...] = ()
    #: The other metrics: a value for each round that measured one.
    metrics: Mapping[Metric, Floats] = field(default_factory=dict)
    #: By name, the parts of `total`.
    phases: Mapping[str, Series] = field(default_factory=dict)
    #: What a trace states about its run.
    settings: Mapping[str, str] = field(default_factory=dict)
    # A baseline does not store the rest.
    #: What the trace leaves out, such as the ops on the CPU.
    left_out: str | None = None
    #: The total of every inference.
    total_samples: Samples | None = None
    #: With several sets of inputs: a row for each, with its fastest time in each round.
    times_of_samples: Floats | None = None
    output_shapes: tuple[tuple[int, ...], ...] = ()
    #: How many traced inferences count as evidence that an op's time is its own.
    separate_traces: int = 0
    #: The largest part of a round that other processes took.
    lost_share: float = 0.0

    @classmethod
    def of(cls, profile: Profile) -> Self:
        """Sum up each round of a profile. Raise CheckFailed if it is cut short or has no total."""
        profile.check_whole()
        total = _total_of(profile)
        traced_total = profile.traced_total or total
        phases = {}
        for name, samples in profile.phases.items():
            phases[name] = _series(samples.values, samples.round_sizes, profile.cycle)
        usual = profile.usual
        if usual.total is None:
            usual = replace(usual, total=usual_time(total, profile.cycle))
        return cls(
            usual=usual,
            usual_statistic=profile.usual_statistic,
            is_undisturbed=profile.is_undisturbed,
            left_out=profile.left_out,
            total_samples=total,
            times_of_samples=_times_of_samples(total, profile.cycle),
            output_shapes=profile.output_shapes,
            separate_traces=_separate_traces(traced_total, profile),
            lost_share=profile.lost_share,
            unit=profile.unit,
            inputs=profile.inputs,
            settings=profile.settings,
            ops=tuple(op.with_samples(None) for op in profile.ops),
            total=_series(total.values, total.round_sizes, profile.cycle),
            traced_total=_series(traced_total.values, traced_total.round_sizes, profile.cycle),
            exact=profile.exact,
            quantiles=total.quantiles,
            op_times=_op_series(profile),
            metrics=_metrics_by_round(profile),
            phases=phases,
        )

    @property
    def rounds(self) -> int:
        """How many rounds it holds."""
        return len(self.total.low)

    @functools.cached_property
    def uses_delegate(self) -> bool:
        return any(op.kind != OPERATOR_CALL for op in self.ops)

    def first_rounds(self, count: int) -> Self:
        """Drop the figures of all later rounds. The usual times are still those of all."""
        return replace(
            self,
            total=self.total.first_rounds(count),
            traced_total=self.traced_total.first_rounds(count),
            op_times=self.op_times.first_rounds(count),
            phases={name: series.first_rounds(count) for name, series in self.phases.items()},
            metrics={metric: values[:count] for metric, values in self.metrics.items()},
        )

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


def condensed_inputs(inputs: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """Put one line in place of all but the first of many sets of inputs."""
    if inputs is None or len(inputs) <= _MOST_INPUTS_LISTED:
        return inputs
    digest = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:12]
    return inputs[0], f"{len(inputs) - 1} more sets, whose shapes have the digest {digest}"


def _total_of(profile: Profile) -> Samples:
    total = profile.total or profile.traced_total
    if total is None:
        why = " ".join(profile.remarks)
        raise CheckFailed(f"this trace has no total, so it cannot be compared. {why}".strip())
    return total


def _separate_traces(traced_total: Samples, profile: Profile) -> int:
    """Count the traced inferences, or the rounds if a round cannot show which were disturbed.

    Those of a paced round all meet one noise, and each of several sets of inputs may run only once.
    """
    if profile.rate or profile.cycle > 1:
        return len(traced_total.round_sizes)
    return len(traced_total.values)


def _metrics_by_round(profile: Profile) -> dict[Metric, Floats]:
    """Return each metric's figure for every round that measured it, in the order of reports."""
    figures = {}
    for metric in sorted(profile.metrics, key=lambda metric: report_order(metric.name)):
        rounds = profile.metrics[metric].rounds
        figures[metric] = np.array([metric.sum_up(values) for values in rounds])
    return figures


def _times_of_samples(total: Samples, cycle: int) -> Floats | None:
    if cycle == 1 or total.of_all or any(size % cycle for size in total.round_sizes):
        return None
    return np.array([times.reshape(-1, cycle).min(axis=0) for times in total.rounds]).T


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
    low, median, tail, mean, far = np.stack(figures, axis=-1)
    return Series(low, median, tail, mean, far)


def _figures_of_round(times: Floats, cycle: int) -> Floats:
    """Return the statistics of one round, in the order of the fields of `Series`."""
    # Each input set has its own fastest times: pooled, only the cheapest set would be seen.
    lows = []
    for input_set in range(min(cycle, times.shape[-1])):
        lows.append(_mean_of_fastest_fifth(times[..., input_set::cycle]))
    low = np.nanmean(lows, axis=0)
    median, p95, p99 = _percentiles(times, [50, 95, 99])
    if cycle > 1:
        rows = times.reshape(-1, times.shape[-1])
        of_all_sets = usual_rows(rows, [times.shape[-1]], cycle).reshape(median.shape)
        median = np.where(np.isnan(median), np.nan, of_all_sets)
    return np.stack([low, median, p95, np.nanmean(times, axis=-1), p99])


def _percentiles(times: Floats, percents: Sequence[int]) -> list[Floats]:
    """Do what np.nanpercentile does along the last axis, which is slow for thousands of rows."""
    # Sorting puts NaN last.
    ordered = np.sort(times)
    last = np.maximum((~np.isnan(times)).sum(axis=-1, keepdims=True) - 1, 0)
    percentiles = []
    for percent in percents:
        place = last * percent / 100
        below = np.take_along_axis(ordered, np.floor(place).astype(int), axis=-1)
        above = np.take_along_axis(ordered, np.ceil(place).astype(int), axis=-1)
        percentiles.append((below + (above - below) * (place % 1))[..., 0])
    return percentiles


def _mean_of_fastest_fifth(times: Floats) -> Floats:
    """Average the fastest fifth of each row's times that are not NaN, or at least its fastest."""
    present = (~np.isnan(times)).sum(axis=-1, keepdims=True)
    counts = np.maximum(present // 5, 1)
    # Sorting puts NaN last, so it does not reach the sums that are taken.
    running_sums = np.sort(times).cumsum(axis=-1)
    means: Floats = np.take_along_axis(running_sums, counts - 1, axis=-1) / counts
    return means[..., 0]
