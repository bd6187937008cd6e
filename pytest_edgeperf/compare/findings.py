"""Findings that take no statistics: layers that came, went or fell back, and dissected ones."""

import math
from dataclasses import replace

import numpy as np

from pytest_edgeperf.compare.align import Alignment, Placed, align
from pytest_edgeperf.compare.causes import CPU, node_causes, with_causes
from pytest_edgeperf.compare.comparison import REGRESSED, Cause, Comparison, Finding
from pytest_edgeperf.compare.effect import typical
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.profile.op import DELEGATE_CALL, OPERATOR_CALL


def structural_findings(
    before: RoundStats, after: RoundStats, alignment: Alignment
) -> list[Finding]:
    findings = [
        replace(
            _about("fell_back", after, now),
            before=_time(before, was),
            after=_time(after, now),
            cause=(
                Cause("placement", _placement(before, was) or "a delegate", CPU),
                *node_causes(was.node, now.node),
            ),
        )
        for was, now in alignment.fell_back
    ]
    old, new = (sum(op.is_partition for op in s.ops) for s in (before, after))
    # With no word of what the partitions held, their loss is all there is to go by.
    vanished = (
        any(op.kind == DELEGATE_CALL for op in before.ops)
        and not any(op.kind != OPERATOR_CALL for op in after.ops)
        and not findings
    )
    for now in filter(_worth_telling, alignment.added):
        finding = _about("fell_back" if vanished else "added", after, now)
        finding = replace(finding, after=_time(after, now), placement=_placement(after, now))
        if vanished or finding.placement == CPU:
            cause = Cause("placement", "a delegate" if vanished else "absent", CPU)
            finding = replace(finding, cause=(cause,))
        findings.append(finding)
    findings += [
        replace(_about("removed", before, was), before=_time(before, was))
        for was in alignment.removed
        if _worth_telling(was)
    ]
    if old != new and before.ops and after.ops:
        findings.append(Finding(type="partitions", before=old, after=new))
    return findings


def with_lost_placement(comparison: Comparison, stored: RoundStats, now: RoundStats) -> Comparison:
    """Add the layers that left their delegate since `stored`, though on both sides of the pairs."""
    placement = structural_findings(stored, now, align(stored.ops, now.ops))
    seen = {(f.layer, f.op) for f in comparison.findings if f.type == "fell_back"}
    lost = [f for f in placement if f.type == "fell_back" and (f.layer, f.op) not in seen]
    if not lost:
        return comparison
    findings = (*lost, *comparison.findings)
    return replace(comparison, verdict=REGRESSED, decided_by=lost[0], findings=findings)


def _worth_telling(placed: Placed) -> bool:
    return not placed.fused and placed.node.category != "bookkeeping"


def _about(kind: str, stats: RoundStats, placed: Placed) -> Finding:
    node, holder = placed.node, stats.ops[placed.partition or 0 if placed.op is None else placed.op]
    return Finding(
        type=kind,
        layer=node.layer,
        op=node.op,
        source=node.source,
        phase=holder.phase,
        model=holder.model,
    )


def _placement(stats: RoundStats, placed: Placed) -> str | None:
    if placed.partition is not None:
        return stats.ops[placed.partition].delegate
    return CPU if any(op.kind != OPERATOR_CALL for op in stats.ops) else None


def _time(figures: RoundStats, placed: Placed) -> float | None:
    if placed.op is None:
        return None
    time = typical(figures.op_times.median[placed.op])
    return None if math.isnan(time) else time


# Of the whole slowdown. Estimates are too rough to blame anything smaller.
_LEAST_PART = 0.25


def with_estimates(comparison: Comparison, before: RoundStats, after: RoundStats) -> Comparison:
    """Add findings from two dissected captures to the paired comparison of their models."""
    total = comparison.total
    if comparison.verdict != REGRESSED or total is None or total.explains <= 0:
        return comparison
    # The captures were taken at other times: bring each to the total that the pairs gave.
    old, new = (
        np.median(side.op_times.median, axis=1) * (paired or 0) / np.median(side.total.median)
        for side, paired in ((before, total.before), (after, total.after))
    )
    blamed = [
        with_causes(
            Finding(
                type="slower",
                layer=after.ops[j].layer,
                op=after.ops[j].op,
                change=float(new[j] / old[i] - 1) if old[i] else None,
                before=float(old[i]),
                after=float(new[j]),
                basis="estimated",
            ),
            before.ops[i],
            after.ops[j],
        )
        for i, j in align(before.ops, after.ops).pairs
        if before.ops[i].basis == after.ops[j].basis == "estimated"
        and new[j] - old[i] > _LEAST_PART * total.explains
    ]
    if not blamed:
        return comparison
    covered = {op.delegate for op in after.ops}
    rest = [f for f in comparison.findings if not (f.type == "slower" and f.op and f.op in covered)]
    known = {finding.layer for finding in rest if finding.op}
    fresh = sorted((f for f in blamed if f.layer not in known), key=lambda f: -f.explains)
    return replace(comparison, findings=(*fresh, *rest))
