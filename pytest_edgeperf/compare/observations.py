"""Sentences that help a reader to interpret a verdict."""

from pytest_edgeperf.compare.causes import CPU
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, REGRESSED, Comparison, Finding
from pytest_edgeperf.profile.table import printable


def partitions_in_words(partitions: Finding, op_findings: list[Finding]) -> str:
    """Say how the number of partitions changed, and which layers cut the graph if it grew."""
    text = f"Delegate partitions: {partitions.before:g} -> {partitions.after:g}."
    on_cpu = []
    for finding in op_findings:
        if finding.type == "fell_back" or finding.placement == CPU:
            on_cpu.append(finding)
    was_split = 0 < (partitions.before or 0) < (partitions.after or 0)
    if not on_cpu or not was_split:
        return text
    if len(on_cpu) == 1:
        who_splits = printable(f"{on_cpu[0].layer or on_cpu[0].op} splits")
    else:
        who_splits = "Those on the CPU split"
    return f"{text} {who_splits} the delegated graph, and each cut hands data to the CPU and back."


def share_explained(comparison: Comparison, op_findings: list[Finding]) -> list[str]:
    """Say how much of a regression its layers explain, if the total or a phase got slower."""
    if REGRESSED not in (comparison.verdict, comparison.accepted):
        return []
    slowdown = _overall_slowdown(comparison)
    if slowdown is None:
        return []
    added_times = []
    for finding in op_findings:
        is_part_of_it = slowdown.phase is None or slowdown.phase == finding.phase
        if finding.added_time > 0 and is_part_of_it:
            added_times.append(finding.added_time)
    if not added_times:
        return ["No one layer stands out."]
    share = min(sum(added_times) / slowdown.added_time, 1)
    subject = "That layer explains" if len(added_times) == 1 else "Those layers explain"
    return [f"{subject} {share:.0%} of the slowdown."]


def _overall_slowdown(comparison: Comparison) -> Finding | None:
    """Return the first finding which says that a phase or the total takes longer."""
    for finding in comparison.findings:
        is_overall = finding == comparison.total or finding in comparison.phases.values()
        if is_overall and finding.added_time > 0:
            return finding
    return None


def why_inconclusive(comparison: Comparison) -> list[str]:
    """Say what kept a comparison from a verdict, if it is inconclusive."""
    if comparison.verdict != INCONCLUSIVE:
        return []
    if comparison.undecided:
        reason = "The rounds ran out before it could be held against its tolerance."
    else:
        reason = f"The smallest change that could have been seen is {comparison.detectable:.0%}."
    if comparison.paired:
        return [reason]
    advice = (
        "Unpaired figures allow for a board that drifts. If this one is steadier, say so "
        "with drift=."
    )
    return [reason, advice]
