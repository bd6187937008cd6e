"""One test's history, as JSON: its runs, and where its total or a layer changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_edgeperf.compare.comparison import REGRESSED
from pytest_edgeperf.compare.judge import Tolerances
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.profile.op import DELEGATE_CALL
from pytest_edgeperf.profile.samples import Floats
from pytest_edgeperf.store.history import Record

#: The error rate of a change in the total, at any one run.
ALPHA = 0.001
#: In place of a branch: the one that has the most runs.
BUSIEST = ""


@dataclass(frozen=True)
class Run:
    """What a trend needs of a record."""

    point: dict[str, Any]
    order: tuple[float, float]
    unit: str
    exact: bool
    layers: dict[str, float]
    #: What ran, and on what.
    subject: object
    hardware: object

    @classmethod
    def of(cls, record: Record) -> "Run":
        run, checkout, time = record.baseline, record.checkout, record.time.timestamp()
        figures, parents = run.figures, {op.parent for op in run.figures.ops}
        layers: dict[str, float] = defaultdict(float)
        times = np.nan_to_num(np.median(figures.op_times.low, axis=1)).tolist()
        for op, own in zip(figures.ops, times, strict=True):
            if op.id not in parents:
                layers[str(op.op if op.kind == DELEGATE_CALL else op.layer or op.op)] += own
        point = {
            "time": record.time.isoformat(timespec="seconds"),
            "commit": checkout.commit,
            "branch": checkout.branch,
            "dirty": checkout.dirty,
            "verdict": record.verdict,
            "total": round(float(np.median(figures.total.low)), 2),
        }
        subject = run.reference and (run.reference.data, run.software)
        hardware = run.board and run.board.hardware
        order = checkout.committed or time, time
        return cls(point, order, figures.unit, figures.exact, layers, subject, hardware)


def trend(records: Iterable[Record], branch: str | None) -> dict[str, Any] | None:
    runs = _lineage(sorted(map(Run.of, records), key=lambda run: run.order), branch)
    if not runs:
        return None
    runs = [run for run in runs if run.unit == runs[-1].unit]
    since = len(runs)
    while since and runs[since - 1].point["verdict"] == REGRESSED:
        since -= 1
    return {
        "unit": runs[-1].unit,
        "runs": [run.point for run in runs],
        "changes": list(_changes(runs)) if runs[1:] else [],
        "regressed_since": since if since < len(runs) else None,
    }


def _lineage(runs: list[Run], branch: str | None) -> list[Run]:
    """The branch's own runs, after those of the busiest branch that came before them."""
    own = [run for run in runs if run.point["branch"] == branch]
    trunk = Counter(run.point["branch"] for run in runs).most_common(1)
    earlier = (run for run in runs if not own or run.order < own[0].order)
    return [run for run in earlier if run.point["branch"] == trunk[0][0]] + own


def _changes(runs: Sequence[Run]) -> Iterator[dict[str, Any]]:
    totals = np.array([run.point["total"] for run in runs])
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
        limits = Tolerances.op, ALPHA / len(names)
        for change in _changes_in(name, own[held], (own / pace)[held], its_runs, *limits):
            # Whole microseconds make a small layer step by rounding alone.
            if abs(change["after"] - change["before"]) > max(LEAST_SHARE * totals[-1], 1.5):
                yield change


def _changes_in(
    layer: str | None, times: Floats, paced: Floats, runs: Sequence[Run], least: float, alpha: float
) -> Iterator[dict[str, Any]]:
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
        yield {
            "type": change.type,
            "layer": layer,
            "change": change.size,
            "before": before,
            "after": before * (1 + change.size),
            "from": was.point,
            "to": now.point,
            "cause": cause,
        }
