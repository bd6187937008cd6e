"""One test's history: its runs, and where its total or a layer changed."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.baselines.levels import levels, name_of
from pytest_edgeperf.baselines.schema import PairedChange
from pytest_edgeperf.compare.comparison import REGRESSED
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE, Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.metric import significant
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats

#: The error rate of a change in the total, at any one run.
ALPHA = 0.001
#: In place of a branch: the one that has the most runs.
BUSIEST = ""

_SHOWN_COMMIT_LENGTH = 10
_FEWEST_LAYERS_FOR_PACE = 3
# Whole microseconds make a small layer step by this much through rounding alone.
_ROUNDING_STEP = 1.5


@dataclass(frozen=True)
class Point:
    """One run of a test."""

    #: In ISO format.
    time: str
    commit: str | None
    branch: str | None
    dirty: bool
    verdict: str | None
    total: float
    #: By name, the median of each other metric.
    metrics: Mapping[str, float] = field(default_factory=dict)
    #: By paired comparisons, the change of the total and of `Trend.layer` since the first run.
    change: float | None = None
    layer_change: float | None = None

    @property
    def name(self) -> str:
        """The run's commit and its date."""
        commit = (self.commit or "")[:_SHOWN_COMMIT_LENGTH]
        if self.dirty:
            commit += " with changes"
        date = self.time[: len("YYYY-MM-DD")]
        return ", ".join(filter(None, [commit, date]))


class Change(msgspec.Struct, rename={"first": "from", "last": "to"}):
    """A step or a creep, of a layer or of the total."""

    #: "step" or "creep".
    type: str
    #: None for the total.
    layer: str | None
    #: 0.2 is 20% slower.
    change: float
    before: float
    after: float
    #: The runs on either side of a step, or at either end of a creep.
    first: Point
    last: Point
    #: "hardware" if that changed, or "board" if the model and its runtime did not.
    cause: str | None


@dataclass(frozen=True)
class Trend:
    """A test's runs, the oldest first, and the changes among them."""

    unit: str
    runs: Sequence[Point]
    changes: Sequence[Change]
    #: The index of the first of the runs that have all been regressed since.
    regressed_since: int | None
    #: The layer that the latest verdict blames.
    layer: str | None = None
    #: By name, the unit of each of the runs' metrics.
    units: Mapping[str, str] = field(default_factory=dict)


class _Order(NamedTuple):
    """A run's place in the history: by its commit's time, and then by its own."""

    committed: float
    started: float


@dataclass(frozen=True)
class _Run:
    """What a trend needs of a record."""

    point: Point
    order: _Order
    unit: str
    exact: bool
    layer_times: dict[str, float]
    metrics: Mapping[str, Quantity]
    #: What ran, and on what. Both are only compared with other runs', and are None if not known.
    subject: object
    hardware: object
    model_sha256: str | None
    paired: PairedChange | None

    @classmethod
    def of(cls, record: Record) -> Self:
        baseline = record.baseline
        reference = baseline.reference
        stats = baseline.stats
        started = record.time.timestamp()
        point = Point(
            time=record.time.isoformat(timespec="seconds"),
            commit=record.checkout.commit,
            branch=record.checkout.branch,
            dirty=record.checkout.dirty,
            verdict=record.verdict,
            total=round(float(np.median(stats.total.low)), 2),
        )
        metrics = {
            metric.name: Quantity(float(np.median(values)), metric.unit or stats.unit)
            for metric, values in stats.metrics.items()
        }
        return cls(
            point=point,
            order=_Order(record.checkout.committed or started, started),
            unit=stats.unit,
            exact=stats.exact,
            layer_times=_layer_times(stats),
            metrics=metrics,
            subject=(reference, baseline.software) if reference else None,
            hardware=baseline.board.hardware if baseline.board else None,
            model_sha256=reference.model.sha256 if reference else None,
            paired=record.paired,
        )

    def with_metrics_in(self, units: Mapping[str, str]) -> Self:
        """Give the point each metric in its unit, and leave out one that was of another kind."""
        values = {}
        for name, quantity in self.metrics.items():
            with contextlib.suppress(CheckFailed):
                values[name] = significant(quantity.to(units[name]))
        return replace(self, point=replace(self.point, metrics=values))


def trend(records: Iterable[Record], branch: str | None, layer: str | None = None) -> Trend | None:
    """Work out a test's trend, or return None if it has no runs.

    Args:
        records: The test's records, in any order.
        branch: The branch to follow, or BUSIEST.
        layer: A layer whose paired changes are followed beside the total's.
    """
    all_runs = sorted(map(_Run.of, records), key=lambda run: run.order)
    if not all_runs:
        return None
    lineage = _lineage(all_runs, branch)
    unit = lineage[-1].unit
    runs = [run for run in lineage if run.unit == unit]
    metric_units = _latest_units(runs)
    runs = [run.with_metrics_in(metric_units) for run in runs]
    return Trend(
        unit=unit,
        runs=_points_with_paired_changes(runs, layer),
        changes=_changes(runs),
        regressed_since=_regressed_since(runs),
        layer=layer,
        units=metric_units,
    )


def _layer_times(stats: RoundStats) -> dict[str, float]:
    """Add up, for each layer, the times of its innermost ops."""
    parents = {op.parent for op in stats.ops}
    op_times = np.nan_to_num(np.median(stats.op_times.low, axis=1)).tolist()
    layer_times: dict[str, float] = defaultdict(float)
    for op, time in zip(stats.ops, op_times, strict=True):
        if op.id not in parents:
            layer_times[name_of(op)] += time
    return layer_times


def _lineage(runs: list[_Run], branch: str | None) -> list[_Run]:
    """Return the branch's own runs, after those of the busiest branch that came before them."""
    run_counts = Counter(run.point.branch for run in runs)
    busiest_branch = max(run_counts, key=lambda name: run_counts[name])
    trunk_runs = [run for run in runs if run.point.branch == busiest_branch]
    branch_runs = [run for run in runs if run.point.branch == branch]
    if not branch_runs:
        return trunk_runs
    earlier_runs = [run for run in trunk_runs if run.order < branch_runs[0].order]
    return earlier_runs + branch_runs


def _latest_units(runs: Sequence[_Run]) -> dict[str, str]:
    """Return, by name, the unit in which each metric was last measured."""
    units = {}
    for run in runs:
        for name, quantity in run.metrics.items():
            units[name] = quantity.unit
    return units


def _points_with_paired_changes(runs: Sequence[_Run], layer: str | None) -> list[Point]:
    comparisons = [(run.model_sha256, run.paired) for run in runs]
    total_changes = levels(comparisons)
    layer_changes = levels(comparisons, layer) if layer else [None] * len(runs)
    points = []
    for run, change, layer_change in zip(runs, total_changes, layer_changes, strict=True):
        points.append(replace(run.point, change=change, layer_change=layer_change))
    return points


def _regressed_since(runs: Sequence[_Run]) -> int | None:
    first_regressed = None
    for index in reversed(range(len(runs))):
        if runs[index].point.verdict != REGRESSED:
            break
        first_regressed = index
    return first_regressed


@dataclass(frozen=True)
class _Series:
    """The times of a layer, or of the total, in the runs that have it."""

    layer: str | None
    runs: Sequence[_Run]
    times: Floats
    #: The same without the board's pace. Changes are looked for in these.
    paced_times: Floats


def _changes(runs: Sequence[_Run]) -> list[Change]:
    """Find the steps and creeps of the total, and then those of each large layer."""
    if len(runs) < 2:
        return []
    totals = np.array([run.point.total for run in runs])
    changes = list(_changes_in(_Series(None, runs, totals, totals), Tolerances.total, ALPHA))
    least_time = LEAST_SHARE * totals[-1]
    large_layers = [name for name, time in runs[-1].layer_times.items() if time >= least_time]
    for series in _series_of_layers(large_layers, runs):
        for change in _changes_in(series, OP_TOLERANCE, ALPHA / len(large_layers)):
            if abs(change.after - change.before) > max(least_time, _ROUNDING_STEP):
                changes.append(change)
    return changes


def _series_of_layers(layers: Sequence[str], runs: Sequence[_Run]) -> Iterator[_Series]:
    # A row for each layer and a column for each run, with NaN where the layer has no time.
    table = np.empty((len(layers), len(runs)))
    for row, layer in enumerate(layers):
        table[row] = [run.layer_times.get(layer) or np.nan for run in runs]
    pace = _board_pace(table, runs[-1].exact)
    for layer, times in zip(layers, table, strict=True):
        timed = np.flatnonzero(~np.isnan(times))
        timed_runs = [runs[index] for index in timed.tolist()]
        yield _Series(layer, timed_runs, times[timed], times[timed] / pace[timed])


def _board_pace(table: Floats, exact: bool) -> Floats:
    """Return how slow the typical layer was in each run: a slow day slows every layer."""
    always_timed = table[~np.isnan(table).any(axis=1)]
    if exact or len(always_timed) < _FEWEST_LAYERS_FOR_PACE:
        return np.ones(table.shape[1])
    usual_times = np.median(always_timed, axis=1, keepdims=True)
    pace: Floats = np.median(always_timed / usual_times, axis=0)
    return pace


def _changes_in(series: _Series, tolerance: float, alpha: float) -> Iterator[Change]:
    """Yield the changes of at least the fraction `tolerance`, at the error rate `alpha`."""
    from pytest_edgeperf.compare.changes import LEAST_RUNS, find_changes

    exact = series.runs[-1].exact
    # The time before a change is the median of up to this many runs.
    window = 1 if exact else LEAST_RUNS
    for change in find_changes(series.paced_times, tolerance, alpha, exact):
        if change.type == "step":
            first_run = series.runs[change.start - 1]
            window_start = max(0, change.start - window)
        else:
            first_run = series.runs[change.start]
            window_start = change.start
        last_run = series.runs[change.end]
        window_end = min(window_start + window, change.end)
        before = float(np.median(series.times[window_start:window_end]))
        yield Change(
            type=change.type,
            layer=series.layer,
            change=change.size,
            before=before,
            after=before * (1 + change.size),
            first=first_run.point,
            last=last_run.point,
            cause=_cause(first_run, last_run),
        )


def _cause(first_run: _Run, last_run: _Run) -> str | None:
    """Name what a change between two runs is owed to, if it cannot be the model."""
    if first_run.hardware != last_run.hardware:
        return "hardware"
    if first_run.subject and first_run.subject == last_run.subject:
        return "board"
    return None
