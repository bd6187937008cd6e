"""Findings that take no statistics: layers that came, went or fell back, and estimated ones.

A layer's time is estimated under `dissect=True`, which times ever longer prefixes of the graph
where a delegate does not time its layers.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_edgeperf.compare.align import Alignment, Placed, align
from pytest_edgeperf.compare.causes import ABSENT, node_causes, with_causes
from pytest_edgeperf.compare.comparison import REGRESSED, Cause, Comparison, Finding
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, OPERATOR_CALL, Op
from pytest_edgeperf.profile.places import CPU, fallback_place

# The part of the whole slowdown that a dissected layer must explain. Estimates are too rough to
# blame anything smaller.
_LEAST_ESTIMATED_PART = 0.25
_SOME_DELEGATE = "a delegate"


def structural_findings(
    before: RoundStats, after: RoundStats, alignment: Alignment
) -> list[Finding]:
    """List the layers that fell back, came or went, and any change in the number of partitions."""
    findings = [_fallback(before, old, after, new) for old, new in alignment.fell_back]

    # A trace need not say which nodes a partition held. If all partitions are gone, the nodes that
    # seem new on the CPU are those that fell back.
    had_partitions = any(op.kind == DELEGATE_CALL for op in before.ops)
    partitions_vanished = had_partitions and not after.uses_delegate and not alignment.fell_back
    old_count = sum(op.is_partition for op in before.ops)
    new_count = sum(op.is_partition for op in after.ops)
    splitters = _ops_between_partitions(after) if 0 < old_count < new_count else set()
    for placed in filter(_is_worth_telling, alignment.added):
        finding = replace(_addition(after, placed), splits_partition=placed.op_index in splitters)
        if partitions_vanished:
            cause = Cause("placement", _SOME_DELEGATE, CPU)
            finding = replace(finding, type="fell_back", cause=(cause,))
        findings.append(finding)

    for placed in filter(_is_worth_telling, alignment.removed):
        finding = _finding_on("removed", before, placed)
        findings.append(replace(finding, before=_time_of(before, placed), op_id=None))

    if old_count != new_count and before.ops and after.ops:
        findings.append(Finding(type="partitions", before=old_count, after=new_count))
    return findings


def _ops_between_partitions(stats: RoundStats) -> set[int]:
    """Return the places of the ops on the CPU that have a partition before and after them."""
    partitions = [place for place, op in enumerate(stats.ops) if op.is_partition]
    between = range(partitions[0], partitions[-1])
    return {place for place in between if stats.ops[place].kind == OPERATOR_CALL}


def fallbacks(stored: RoundStats, now: RoundStats) -> list[Finding]:
    """List the layers that have left their delegate since `stored` was recorded."""
    if not stored.uses_delegate:
        return []
    findings = structural_findings(stored, now, align(stored.ops, now.ops))
    return [finding for finding in findings if finding.type == "fell_back"]


def with_lost_placement(comparison: Comparison, fallen_back: Sequence[Finding]) -> Comparison:
    """Fail a comparison for those of these fallbacks that it does not report.

    Pairs miss a fallback if the board is its cause, as the old model then falls back too.
    """
    reported = set()
    for finding in comparison.findings:
        if finding.type == "fell_back":
            reported.add(_place_of(finding))
    lost = [finding for finding in fallen_back if _place_of(finding) not in reported]
    if not lost:
        return comparison
    findings = (*lost, *comparison.findings)
    return replace(comparison, verdict=REGRESSED, decided_by=lost[0], findings=findings)


def _place_of(finding: Finding) -> tuple[str | None, ...]:
    return finding.layer, finding.op, finding.phase, finding.model


def _fallback(before: RoundStats, old: Placed, after: RoundStats, new: Placed) -> Finding:
    """Report a node that left its delegate."""
    old_place = _placement_of(before, old) or _SOME_DELEGATE
    placement = Cause("placement", old_place, _placement_of(after, new) or CPU)
    finding = _finding_on("fell_back", after, new)
    finding = finding.with_figures(_time_of(before, old), _time_of(after, new))
    return replace(finding, cause=(placement, *node_causes(old.node, new.node)))


def _addition(after: RoundStats, placed: Placed) -> Finding:
    """Report a node that only the new side has."""
    finding = replace(
        _finding_on("added", after, placed),
        after=_time_of(after, placed),
        placement=_placement_of(after, placed),
    )
    if finding.placement == CPU:
        return replace(finding, cause=(Cause("placement", ABSENT, CPU),))
    return finding


def _is_worth_telling(placed: Placed) -> bool:
    return not placed.fused and placed.node.category != "bookkeeping"


def _finding_on(finding_type: str, stats: RoundStats, placed: Placed) -> Finding:
    """Start a finding that names a node, and the phase and model in which it ran."""
    holder_index = placed.partition_index if placed.op_index is None else placed.op_index
    assert holder_index is not None, "a node with no op of its own is in a partition"
    holder = stats.ops[holder_index]
    return Finding(
        type=finding_type,
        layer=placed.node.layer or placed.node.alias,
        op=placed.node.op,
        source=placed.node.source,
        phase=holder.phase,
        model=holder.model,
        op_id=None if placed.op_index is None else holder.id,
    )


def _placement_of(stats: RoundStats, placed: Placed) -> str | None:
    """Return a node's delegate or "CPU". In a model with no delegate, that is not worth saying."""
    if placed.partition_index is not None:
        return stats.ops[placed.partition_index].delegate
    if placed.op_index is None or not stats.uses_delegate:
        return None
    return fallback_place(stats.ops[placed.op_index].delegate)


def _time_of(stats: RoundStats, placed: Placed) -> float | None:
    """Return a node's usual time, if it has one of its own."""
    if placed.op_index is None:
        return None
    return stats.usual.ops.get(stats.ops[placed.op_index].id)


def with_estimates(comparison: Comparison, before: RoundStats, after: RoundStats) -> Comparison:
    """Add findings from two dissected captures to the paired comparison of their models."""
    total = comparison.total
    if not any(map(_is_dissected, after.ops)):
        return comparison
    if comparison.verdict != REGRESSED or total is None or total.added_time <= 0:
        return comparison
    blamed = _estimated_slowdowns(before, after, total)
    if not blamed:
        return comparison

    # A blamed layer takes the place of the finding on its own partition.
    blamed_layers = {finding.layer for finding in blamed}
    parents = {op.parent for op in after.ops if op.layer in blamed_layers}
    partitions = {(op.layer, op.op) for op in after.ops if op.id in parents}
    kept = []
    for finding in comparison.findings:
        is_replaced = finding.type == "slower" and (finding.layer, finding.op) in partitions
        if not is_replaced:
            kept.append(finding)

    named_layers = {finding.layer for finding in kept if finding.op}
    fresh = [finding for finding in blamed if finding.layer not in named_layers]
    fresh.sort(key=lambda finding: -finding.added_time)
    return replace(comparison, findings=(*fresh, *kept))


def _is_dissected(op: Op) -> bool:
    """Tell whether only a capture has an op's time. Pairs time an estimate outside a delegate."""
    return op.basis == "estimated" and op.kind == DELEGATE_OP


def _estimated_slowdowns(before: RoundStats, after: RoundStats, total: Finding) -> list[Finding]:
    """List the layers whose estimated times explain a good part of the total's slowdown."""
    # The captures were taken at other times: bring each to the total that the pairs gave.
    old_times = _op_times_at_total(before, total.before or 0)
    new_times = _op_times_at_total(after, total.after or 0)
    findings = []
    for old_index, new_index in align(before.ops, after.ops).pairs:
        old_op = before.ops[old_index]
        new_op = after.ops[new_index]
        if not (_is_dissected(old_op) and _is_dissected(new_op)):
            continue
        old_time = old_times[old_op.id]
        new_time = new_times[new_op.id]
        if new_time - old_time > _LEAST_ESTIMATED_PART * total.added_time:
            finding = Finding(
                type="slower",
                change=new_time / old_time - 1 if old_time else None,
                before=old_time,
                after=new_time,
            )
            findings.append(with_causes(finding.about(new_op), old_op, new_op))
    return findings


def _op_times_at_total(stats: RoundStats, total: float) -> dict[str, float]:
    """Return each op's usual time, scaled as if the whole model had taken `total`."""
    factor = total / (stats.usual.total or 1)
    return {op_id: time * factor for op_id, time in stats.usual.ops.items()}
