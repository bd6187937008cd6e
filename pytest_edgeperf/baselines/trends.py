"""One test's history: its runs, and where its total or a layer changed."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.baselines.levels import levels, name_of
from pytest_edgeperf.baselines.schema import PairedChange
from pytest_edgeperf.compare.comparison import REGRESSED
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE, Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.metric import significant
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats

#: The error rate of a change in the total, at any one run.
ALPHA = 0.001
#: In place of a branch: the one that has the most runs.
BUSIEST = ""


@dataclass(frozen=True)
class Point:
    """One run of a test."""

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
        commit = (self.commit or "")[:10] + (" with changes" if self.dirty else "")
        return ", ".join(filter(None, [commit, self.time[:10]]))


class Change(msgspec.Struct, rename={"first": "from", "last": "to"}):
    """A step or a creep, of a layer or of the total."""

    type: str
    layer: str | None
    change: float
    before: float
    after: float
    first: Point
    last: Point
    cause: str | None


@dataclass(frozen=True)
class Trend:
    unit: str
    runs: Sequence[Point]
    changes: Sequence[Change]
    #: The first of the runs that have all been regressed since.
    regressed_since: int | None
    #: The layer that the latest verdict blames.
    layer: str | None = None
    #: By name, the unit of each of the runs' metrics.
    units: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Entry:
    """What a trend needs of a record."""

    point: Point
    order: tuple[float, float]
    unit: str
    exact: bool
    layers: dict[str, float]
    #: What ran, and on what.
    subject: object
    hardware: object
    paired: tuple[str | None, PairedChange | None]
    metrics: Mapping[str, Quantity]

    @classmethod
    def of(cls, record: Record) -> "_Entry":
        run, checkout, time = record.baseline, record.checkout, record.time.timestamp()
        stats, parents = run.stats, {op.parent for op in run.stats.ops}
        layers: dict[str, float] = defaultdict(float)
        times = np.nan_to_num(np.median(stats.op_times.low, axis=1)).tolist()
        for op, own in zip(stats.ops, times, strict=True):
            if op.id not in parents:
                layers[name_of(op)] += own
        point = Point(
            time=record.time.isoformat(timespec="seconds"),
            commit=checkout.commit,
            branch=checkout.branch,
            dirty=checkout.dirty,
            verdict=record.verdict,
            total=round(float(np.median(stats.total.low)), 2),
        )
        metrics = {
            metric.name: Quantity(float(np.median(values)), metric.unit or stats.unit)
            for metric, values in stats.metrics.items()
        }
        subject = run.reference and (run.reference.data, run.software)
        hardware = run.board and run.board.hardware
        paired = run.reference.model.sha256 if run.reference else None, record.paired
        order = checkout.committed or time, time
        return cls(
            point, order, stats.unit, stats.exact, layers, subject, hardware, paired, metrics
        )

    def metrics_in(self, units: Mapping[str, str]) -> dict[str, float]:
        """Give each metric in its latest unit, and leave out one that was of another kind."""
        values = {}
        for name, quantity in self.metrics.items():
            with contextlib.suppress(CheckFailed):
                values[name] = significant(quantity.to(units[name]))
        return values


def trend(records: Iterable[Record], branch: str | None, layer: str | None = None) -> Trend | None:
    runs = _lineage(sorted(map(_Entry.of, records), key=lambda run: run.order), branch)
    if not runs:
        return None
    runs = [run for run in runs if run.unit == runs[-1].unit]
    since, paired = len(runs), [run.paired for run in runs]
    while since and runs[since - 1].point.verdict == REGRESSED:
        since -= 1
    units = {name: quantity.unit for run in runs for name, quantity in run.metrics.items()}
    runs = [replace(run, point=replace(run.point, metrics=run.metrics_in(units))) for run in runs]
    return Trend(
        units=units,
        unit=runs[-1].unit,
        runs=[
            replace(run.point, change=change, layer_change=own if layer else None)
            for run, change, own in zip(runs, levels(paired), levels(paired, layer), strict=True)
        ],
        layer=layer,
        changes=list(_changes(runs)) if runs[1:] else [],
        regressed_since=since if since < len(runs) else None,
    )


def _lineage(runs: list[_Entry], branch: str | None) -> list[_Entry]:
    """The branch's own runs, after those of the busiest branch that came before them."""
    own = [run for run in runs if run.point.branch == branch]
    trunk = Counter(run.point.branch for run in runs).most_common(1)
    earlier = (run for run in runs if not own or run.order < own[0].order)
    return [run for run in earlier if run.point.branch == trunk[0][0]] + own


def _changes(runs: Sequence[_Entry]) -> Iterator[Change]:
    totals = np.array([run.point.total for run in runs])
    yield from _changes_in(None, totals, totals, runs, Tolerances.total, ALPHA)
    names = [name for name, own in runs[-1].layers.items() if own >= LEAST_SHARE * totals[-1]]
    if not names:
        return
    times = np.array([[run.layers.get(name) or np.nan for run in runs] for name in names])
    known = ~np.isnan(times)
    # A slow day on the board slows every layer, so each is taken against the typical one.
    steady = times[known.all(axis=1)]
    pace = np.ones(len(runs))
    if len(steady) >= 3 and not runs[-1].exact:
        pace = np.median(steady / np.median(steady, axis=1, keepdims=True), axis=0)
    for name, own, held in zip(names, times, known, strict=True):
        its_runs = [run for run, kept in zip(runs, held, strict=True) if kept]
        limits = OP_TOLERANCE, ALPHA / len(names)
        for change in _changes_in(name, own[held], (own / pace)[held], its_runs, *limits):
            # Whole microseconds make a small layer step by rounding alone.
            if abs(change.after - change.before) > max(LEAST_SHARE * totals[-1], 1.5):
                yield change


def _changes_in(
    layer: str | None,
    times: Floats,
    paced: Floats,
    runs: Sequence[_Entry],
    least: float,
    alpha: float,
) -> Iterator[Change]:
    from pytest_edgeperf.compare.changes import LEAST_RUNS, find_changes

    for change in find_changes(paced, least, alpha, runs[-1].exact):
        first = change.start - (change.type == "step")
        reach = 1 if runs[-1].exact else LEAST_RUNS
        start = max(0, change.start - reach) if change.type == "step" else first
        before = float(np.median(times[start:][: min(reach, change.end - start)]))
        was, now = runs[first], runs[change.end]
        cause = None
        if was.hardware != now.hardware:
            cause = "hardware"
        elif was.subject and was.subject == now.subject:
            cause = "board"
        yield Change(
            type=change.type,
            layer=layer,
            change=change.size,
            before=before,
            after=before * (1 + change.size),
            first=was.point,
            last=now.point,
            cause=cause,
        )
