"""What two captures show of a comparison before it has any pairs."""

from typing import NamedTuple

from pytest_edgeperf.compare.align import Alignment, align
from pytest_edgeperf.compare.causes import op_causes
from pytest_edgeperf.compare.findings import structural_findings
from pytest_edgeperf.compare.judge import fails_a_comparison
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances

# If ops with so much of the time have changed, the others' shares say nothing.
_MOST_CHANGED_SHARE = 0.5


class Foresight(NamedTuple):
    #: Whether a layer that is now on the CPU fails the comparison, whatever its time.
    has_lost_placement: bool = False
    #: The ids of the ops that visibly changed, and whose share of the time grew clearly.
    ops_with_more_work: frozenset[str] = frozenset()


def foresee(before: RoundStats, after: RoundStats, tolerances: Tolerances) -> Foresight:
    if tolerances.op is None:
        return Foresight()
    alignment = align(before.ops, after.ops)
    findings = structural_findings(before, after, alignment) if before.uses_delegate else []
    return Foresight(
        has_lost_placement=any(map(fails_a_comparison, findings)),
        ops_with_more_work=_ops_with_more_work(before, after, alignment, tolerances.op),
    )


def _ops_with_more_work(
    before: RoundStats, after: RoundStats, alignment: Alignment, tolerance: float
) -> frozenset[str]:
    """The board may have drifted between the captures, but that leaves shares alone."""
    old = before.usual
    new = after.usual
    if not (old.whole and new.whole):
        return frozenset()
    op_ids = set()
    changed_share = 0.0
    for old_index, new_index in alignment.pairs:
        old_op = before.ops[old_index]
        new_op = after.ops[new_index]
        is_timed = old_op.id in old.ops and new_op.id in new.ops
        if not is_timed or not op_causes(old_op, new_op):
            continue
        old_share = old.ops[old_op.id] / old.whole
        new_share = new.ops[new_op.id] / new.whole
        changed_share += old_share
        if new_share - old_share > max(2 * tolerance * old_share, LEAST_SHARE):
            op_ids.add(new_op.id)
    return frozenset(op_ids) if changed_share < _MOST_CHANGED_SHARE else frozenset()
