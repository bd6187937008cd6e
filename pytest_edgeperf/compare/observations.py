"""Sentences that help a reader to interpret a verdict."""

from pytest_edgeperf.compare.causes import phrases_of, place_of_fallback
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Comparison,
    Finding,
)
from pytest_edgeperf.profile.places import CPU
from pytest_edgeperf.profile.table import printable

_MOST_COMMON_CAUSES = 3
_MOST_SAMPLES = 10
_PLURALS = {"conv": "convolutions", "matmul": "matmuls", "pool": "poolings", "norm": "norms"}


def partitions_in_words(partitions: Finding, op_findings: list[Finding]) -> str:
    """Say how the number of partitions changed, and which layers cut the graph if it grew."""
    text = f"Delegate partitions: {partitions.before:g} -> {partitions.after:g}."
    on_cpu = []
    for finding in op_findings:
        if finding.type == "fell_back" or finding.placement == CPU or finding.splits_partition:
            on_cpu.append(finding)
    was_split = 0 < (partitions.before or 0) < (partitions.after or 0)
    if not on_cpu or not was_split:
        return text
    place = place_of_fallback(on_cpu[0])
    if len(on_cpu) == 1:
        who_splits = printable(f"{on_cpu[0].layer or on_cpu[0].op} splits")
    else:
        who_splits = f"Those on the {place} split"
    cost = f"each cut hands data to the {place} and back"
    return f"{text} {who_splits} the delegated graph, and {cost}."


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
        return [] if slowdown.cause else ["No one layer stands out."]
    share = sum(added_times) / slowdown.added_time
    subject = "That layer explains" if len(added_times) == 1 else "Those layers explain"
    if share >= 1:
        return [f"{subject} all of the slowdown."]
    return [f"{subject} {share:.0%} of the slowdown."]


def _overall_slowdown(comparison: Comparison) -> Finding | None:
    """Return the first finding which says that a phase or the total takes longer."""
    for finding in comparison.findings:
        is_overall = finding == comparison.total or finding in comparison.phases.values()
        if is_overall and finding.added_time > 0:
            return finding
    return None


def common_causes_in_words(comparison: Comparison) -> list[str]:
    """Say once what changed alike in many layers, as in "211 matmuls went from int4 to float"."""
    sentences = []
    for common in comparison.common_causes[:_MOST_COMMON_CAUSES]:
        layers = f"{common.count} {_PLURALS.get(common.category, 'layers')}"
        cause = common.cause
        if cause.what == "dtype":
            sentences.append(f"{layers} went from {cause.before} to {cause.after}.")
        else:
            sentences.append(f"In {layers}: {'; '.join(phrases_of(cause))}.")
    return [printable(sentence) for sentence in sentences]


def samples_in_words(comparison: Comparison) -> list[str]:
    """Name the sets of inputs that got slower, as in "samples 3, 7 and 90 to 99"."""
    if comparison.total is None or not comparison.total.samples:
        return []
    runs: list[list[int]] = []
    for place in comparison.total.samples:
        if runs and runs[-1][-1] == place - 1:
            runs[-1].append(place)
        else:
            runs.append([place])
    names = [str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    listed = ", ".join(names[:_MOST_SAMPLES])
    if len(names) > _MOST_SAMPLES:
        listed += " and more"
    noun = "sample" if len(comparison.total.samples) == 1 else "samples"
    return [f"Only {noun} {listed} got slower, counting from 0. The total is the mean of all."]


def reach_in_words(comparison: Comparison) -> list[str]:
    """Say how rare a stall could have been seen, where the verdict is that there is none."""
    if not comparison.longest_period or comparison.verdict not in (UNCHANGED, IMPROVED):
        return []
    return [f"A stall that comes once in up to {comparison.longest_period} inferences would show."]


def why_inconclusive(comparison: Comparison) -> list[str]:
    """Say what kept a comparison from a verdict, if it is inconclusive."""
    if comparison.verdict != INCONCLUSIVE:
        return []
    if comparison.has_drifted:
        return [
            "It is the same device, it was not throttled, and a second capture agreed. So look for "
            "a new driver, firmware or clock, which slows both sides of a pair alike.",
            "To let that pass, add --edgeperf-allow drift.",
        ]
    if comparison.undecided or comparison.unclear_layers:
        reason = "The time ran out before it could be held against its tolerance."
    else:
        reason = f"The smallest change that could have been seen is {comparison.detectable:.0%}."
    if comparison.paired:
        return [reason, "To allow it more time, set time_limit."]
    advice = (
        "Stored figures cannot tell a slower model from a board that drifts. Say how much this "
        "one does, with drift=."
    )
    return [reason, advice]
