"""One test's history: its runs, where it changed, and what was accepted."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_edgeperf.baselines.ancestry import Descent
from pytest_edgeperf.baselines.levels import levels
from pytest_edgeperf.baselines.movements import changes_among
from pytest_edgeperf.baselines.onset import onset
from pytest_edgeperf.baselines.points import Change, Point
from pytest_edgeperf.baselines.runs import Run
from pytest_edgeperf.baselines.schema import Accepted
from pytest_edgeperf.compare.comparison import REGRESSED
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.metric import significant
from pytest_edgeperf.profile.quantity import Quantity

#: In place of a branch: the one that has the most runs.
BUSIEST = ""


@dataclass(frozen=True)
class Acceptance:
    """A change that somebody accepted."""

    #: The index of the first run that knew of it.
    run: int
    accepted: Accepted


@dataclass(frozen=True)
class Trend:
    """A test's runs, the oldest first, and the changes among them."""

    unit: str
    runs: Sequence[Point]
    changes: Sequence[Change]
    #: If the last run regressed: the index of the first run with the change that it blames.
    regressed_since: int | None
    #: The layer that the latest verdict blames.
    layer: str | None = None
    #: By name, the unit of each of the runs' metrics.
    units: Mapping[str, str] = field(default_factory=dict)
    #: Whether the run before `regressed_since` is missing, or may have had the change too.
    may_be_older: bool = False
    acceptances: Sequence[Acceptance] = ()
    owner: str | None = None


def trend(
    all_runs: Iterable[Run], branch: str | None, descent: Descent | None = None
) -> Trend | None:
    """Work out a test's trend, or return None if it has no runs.

    Args:
        all_runs: The test's runs, in any order.
        branch: The branch to follow, or BUSIEST.
        descent: Without it, only the times of commits tell which came before a branch.
    """
    in_order = sorted(all_runs, key=lambda run: run.order)
    if not in_order:
        return None
    lineage = _lineage(in_order, branch, descent)
    latest = lineage[-1]
    runs = [run for run in lineage if run.unit == latest.unit]
    metric_units = _latest_units(runs)
    blamed = latest.found.blamed if latest.found else None
    layer = blamed if blamed in latest.layer_times else None
    points = _points(runs, layer, metric_units)
    began = onset(runs) if latest.verdict == REGRESSED else None
    return Trend(
        unit=latest.unit,
        runs=points,
        changes=changes_among(runs, points),
        regressed_since=began.run if began else None,
        layer=layer,
        units=metric_units,
        may_be_older=began is not None and not began.is_certain,
        acceptances=_acceptances(runs),
        owner=latest.owner,
    )


def _lineage(runs: list[Run], branch: str | None, descent: Descent | None) -> list[Run]:
    """Return the branch's own runs, after those of the busiest branch that came before them."""
    run_counts = Counter(run.branch for run in runs)
    busiest_branch = max(run_counts, key=lambda name: run_counts[name])
    trunk_runs = [run for run in runs if run.branch == busiest_branch]
    branch_runs = [run for run in runs if run.branch == branch]
    if not branch_runs:
        return trunk_runs
    earlier_runs = [run for run in trunk_runs if run.order < branch_runs[0].order]
    if descent:
        tip = branch_runs[-1].commit
        earlier_runs = [run for run in earlier_runs if descent.may_precede(run.commit, tip)]
    return earlier_runs + branch_runs


def _latest_units(runs: Sequence[Run]) -> dict[str, str]:
    """Return, by name, the unit in which each metric was last measured."""
    units = {}
    for run in runs:
        for name, (_, unit) in run.metrics.items():
            units[name] = unit
    return units


def _points(runs: Sequence[Run], layer: str | None, units: Mapping[str, str]) -> list[Point]:
    total_changes = levels(runs)
    layer_changes = levels(runs, layer) if layer else [None] * len(runs)
    points = []
    for run, change, layer_change in zip(runs, total_changes, layer_changes, strict=True):
        point = Point(
            time=run.time,
            commit=run.commit,
            branch=run.branch,
            dirty=run.dirty,
            verdict=run.verdict,
            total=run.total,
            metrics=_metrics_in(units, run),
            change=change,
            layer_change=layer_change,
            blamed=run.found.blamed if run.found else None,
            happened=run.found.happened if run.found else None,
        )
        points.append(point)
    return points


def _metrics_in(units: Mapping[str, str], run: Run) -> dict[str, float]:
    """Give each of a run's metrics in its unit, and leave out one that was of another kind."""
    values = {}
    for name, (value, unit) in run.metrics.items():
        if unit == units[name]:
            values[name] = significant(value)
            continue
        with contextlib.suppress(CheckFailed):
            values[name] = significant(Quantity(value, unit).to(units[name]))
    return values


def _acceptances(runs: Sequence[Run]) -> list[Acceptance]:
    """List each accepted change once, with any reason that was added later."""
    by_summary: dict[str, Acceptance] = {}
    for index, run in enumerate(runs):
        if run.accepted:
            earlier = by_summary.get(run.accepted.summary)
            by_summary[run.accepted.summary] = Acceptance(
                earlier.run if earlier else index, run.accepted
            )
    return list(by_summary.values())
