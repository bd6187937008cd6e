"""What the history keeps of a comparison, so that a later run can tell when a change began."""

import math

import msgspec

from pytest_edgeperf.baselines.baseline import Baseline, without_defaults
from pytest_edgeperf.baselines.digest import digest_of
from pytest_edgeperf.baselines.figures import rounded_times
from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.baselines.schema import Found, Step
from pytest_edgeperf.compare.comparison import (
    INCONCLUSIVE,
    LATENCY,
    Comparison,
    Finding,
)
from pytest_edgeperf.compare.message import got_worse
from pytest_edgeperf.compare.op_table import happened
from pytest_edgeperf.profile.metric import metric_title

_DECIMALS = 4
_LEAST_STEP = 10**-_DECIMALS
_LEAST_RATIO = 1e-6
# For a change that has no ratio, such as a new layer. Only its opposite can take it back.
_FROM_NOTHING = Step(20.0, 40.0)


def subject_of(run: Baseline) -> str:
    """Identify what ran: a model with all its options and files, or a trace by its figures."""
    if run.reference:
        description = without_defaults(run.reference)
    else:
        description = rounded_times(run.stats.total.low.tolist())
    return digest_of(msgspec.to_builtins(description, order="sorted"))


def log_ratio(change: float) -> float:
    """Return the logarithm of a change's ratio, even where the figure fell to nothing."""
    return math.log(max(1 + change, _LEAST_RATIO))


def blamed_finding(comparison: Comparison) -> Finding | None:
    """Return the first that there is of: a metric that decided, a layer, a phase and the total."""
    deciding = comparison.decided_by
    if deciding is None or deciding.metric != LATENCY:
        return deciding
    for finding in comparison.findings:
        if finding.op:
            return finding
    return deciding


def figure_of(finding: Finding) -> str:
    """Name what a finding is about, alike in every run."""
    if finding.metric != LATENCY:
        return metric_title(finding.metric)
    if finding.op:
        return name_of(finding)
    if finding.type == "partitions":
        return "partitions"
    return finding.phase or "total"


def found_by(comparison: Comparison, other_subject: str) -> Found | None:
    """Return what a comparison found, or None if it came to no verdict."""
    if comparison.total is None or INCONCLUSIVE in (comparison.verdict, comparison.accepted):
        return None
    blamed = blamed_finding(comparison)
    steps: dict[str, Step] = {}
    # Of the findings on one layer, the first speaks for it.
    for finding in filter(None, [blamed, *comparison.findings]):
        steps.setdefault(figure_of(finding), _step_of(finding, comparison))
    return Found(
        against=other_subject,
        steps=steps,
        blamed=figure_of(blamed) if blamed else None,
        happened=happened(blamed) if blamed else None,
    )


def _step_of(finding: Finding, comparison: Comparison) -> Step:
    size = _size_of(finding)
    return size if _is_for_the_worse(finding, comparison) else size.reversed()


def _size_of(finding: Finding) -> Step:
    """Return the range of a finding's size, whichever way it went. It is above zero."""
    if finding.change is None or finding.type == "fell_back":
        return _FROM_NOTHING
    direction = math.copysign(1, finding.change)
    sizes = []
    for change in finding.interval or (finding.change, finding.change):
        size = direction * log_ratio(change)
        sizes.append(round(max(size, _LEAST_STEP), _DECIMALS))
    return Step(min(sizes), max(sizes))


def _is_for_the_worse(finding: Finding, comparison: Comparison) -> bool:
    if finding.metric in comparison.metrics:
        return got_worse(comparison, finding.metric)
    if finding.type in ("added", "fell_back"):
        return True
    return (finding.after or 0) > (finding.before or 0)
