"""Which of the ops that both sides have got slower or faster.

Each op gets two effects. `alone` is the change in its time. `relative` is that change against the
typical op's. What slows a whole round slows all of its ops, so the second is far less noisy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment
from pytest_edgeperf.compare.causes import op_causes, with_causes
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.effect import (
    Effect,
    exact_effect,
    interleaved_effect,
    log_times,
    unpaired_effect,
)
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.sitting import Sitting, unrest
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE
from pytest_edgeperf.profile.samples import Flags, Floats
from pytest_edgeperf.profile.table import placed

#: The share of the total that an op's own change has to reach.
LEAST_SHARE = 0.005
# For exact figures that share shrinks with the tolerance, down to this part of it.
_FINEST_PART = 0.01

# The typical op is the median of those that take at least so many ticks and this share of the
# total, if there are enough of them.
_TYPICAL_LEAST_TICKS = 2
_TYPICAL_LEAST_SHARE = 0.002
_FEWEST_TYPICAL = 3

# An op's standard error is at least a tick divided by these.
_TICK_DIVISOR_PAIRED = 20
_TICK_DIVISOR_UNPAIRED = 2
# A change of fewer ticks may be only the rounding of the clock.
_LEAST_TICKS = 3
# An op leans towards slower once its estimate is this part of the way to being sure.
_LEANING = 0.4
# The chance that one side's op is hit in so many runs, and the other's in none, is under 4e-6.
_TRACED_IF_DISTURBED = 9


@dataclass(frozen=True)
class OpChanges:
    """How the ops that both sides have changed."""

    #: The ops that surely changed.
    findings: list[Finding]
    #: The names of the others that may be slower.
    suspects: list[str]
    #: Those of them that have visibly changed, and that noise keeps from being judged.
    unclear: list[str]


class _Effects(NamedTuple):
    alone: Effect
    relative: Effect
    #: `alone`, with the interval that a finding gives. It is for one op, and not for all at once.
    shown: Effect


@dataclass(frozen=True, eq=False, kw_only=True)
class _Twins:
    """The ops that both sides timed in every round. Each array has a row for each."""

    #: Where they are in each side's ops.
    old_indices: NDArray[np.int64]
    new_indices: NDArray[np.int64]
    #: The logarithms of their fastest times, with a column for each round.
    old_logs: Floats
    new_logs: Floats
    #: The old side's usual time of each, and that of the phase or the inference that it is part of.
    usual_times: Floats
    enclosing_times: Floats
    #: How noisy each looks within its rounds.
    unrest: Floats
    #: The step in which the profiler counts time, or zero if it is too fine to matter.
    tick: float

    def is_large(self, log_change: Floats, least_share: float) -> Flags:
        """Flag the ops whose change in time is at least some ticks, and that share."""
        change_in_time = np.abs(np.expm1(log_change)) * (self.usual_times + self.tick / 2)
        least_change = np.maximum(least_share * self.enclosing_times, _LEAST_TICKS * self.tick)
        large: Flags = change_in_time >= least_change
        return large


def op_changes(
    before: RoundStats, after: RoundStats, alignment: Alignment, tolerance: float, sitting: Sitting
) -> OpChanges:
    """Find the ops that changed by more than `tolerance`."""
    twins = _timed_twins(before, after, alignment)
    if twins is None:
        return OpChanges([], [], [])

    least_share = LEAST_SHARE
    if sitting.exact:
        alone = relative = shown = exact_effect(twins.old_logs, twins.new_logs)
        # Exact figures have no noise to rule out, so a finer tolerance reaches smaller changes.
        least_share *= min(max(tolerance / OP_TOLERANCE, _FINEST_PART), 1)
    else:
        alone, relative, shown = _noisy_effects(twins, _stand_for_typical(twins, after), sitting)

    limit = np.log1p(tolerance)
    large = twins.is_large(alone.estimate, least_share)
    relatively_large = twins.is_large(relative.estimate, least_share)
    slower = large & _is_beyond(alone, relative, limit)
    faster = large & _is_beyond(-alone, -relative, limit)
    foreseen = np.array([after.ops[index].id in sitting.foreseen for index in twins.new_indices])
    not_ruled_out = foreseen & _may_be_far_slower(twins, alone, relative, limit)
    suspect = _may_prove_slower(alone, relative, large, relatively_large, limit)
    suspect |= slower | not_ruled_out

    findings = {}
    for row in np.flatnonzero(slower | faster).tolist():
        old_op = before.ops[twins.old_indices[row]]
        new_op = after.ops[twins.new_indices[row]]
        finding = shown[row].finding(before.usual.ops[old_op.id], after.usual.ops[new_op.id])
        finding = with_causes(finding.about(new_op), old_op, new_op)
        figures_agree = _figures_show(finding, bool(slower[row]), tolerance, twins.tick)
        # The captures of both sides count as one more pair.
        is_foreseen = sitting.turns and bool(slower[row] and foreseen[row])
        is_confirmed = sitting.can_confirm(has_cause=bool(finding.cause))
        if not finding.cause and _may_be_others_time(finding, before, after):
            is_confirmed = False
        if figures_agree and (is_foreseen or is_confirmed):
            findings[new_op.id] = finding
            suspect[row] = False

    unclear = []
    looks_far_slower = np.minimum(alone.estimate, relative.estimate) > 2 * limit
    for row in np.flatnonzero(suspect & (not_ruled_out | looks_far_slower)).tolist():
        old_op = before.ops[twins.old_indices[row]]
        new_op = after.ops[twins.new_indices[row]]
        if not_ruled_out[row] or op_causes(old_op, new_op):
            unclear.append(placed(new_op.layer or new_op.op, new_op.phase, new_op.model))

    explained_by_child = {op.parent for op in after.ops if op.id in findings}
    suspects = [after.ops[index] for index in twins.new_indices[suspect]]
    return OpChanges(
        findings=[findings[op_id] for op_id in findings if op_id not in explained_by_child],
        suspects=[op.layer or op.op for op in suspects],
        unclear=unclear,
    )


def _may_be_others_time(finding: Finding, before: RoundStats, after: RoundStats) -> bool:
    """Tell whether other processes may have taken the core during this op in each of its runs.

    They take it for about as long each time, so that would look like a steady change.
    """
    if min(before.separate_traces, after.separate_traces) >= _TRACED_IF_DISTURBED:
        return False
    lost_time = max(side.lost_share * (side.usual.total or 0) for side in (before, after))
    return abs(finding.added_time) < lost_time


def _figures_show(finding: Finding, slower: bool, tolerance: float, tick: float) -> bool:
    """Tell whether the usual times, which a reader sees, have changed as the fastest ones have."""
    shorter, longer = finding.before or 0, finding.after or 0
    if not slower:
        shorter, longer = longer, shorter
    return longer > shorter * (1 + tolerance) and longer - shorter >= _LEAST_TICKS * tick


def _timed_twins(before: RoundStats, after: RoundStats, alignment: Alignment) -> _Twins | None:
    """Gather the times of the aligned ops, or return None if none can be compared."""
    old_indices, new_indices = np.array(alignment.pairs, int).reshape(-1, 2).T
    old_times = before.op_times.low[old_indices]
    new_times = after.op_times.low[new_indices]
    timed = ~(np.isnan(old_times).any(axis=1) | np.isnan(new_times).any(axis=1))
    if not timed.any():
        return None
    # Several profilers count whole microseconds.
    tick = 1.0 if before.unit == "us" and not before.exact else 0.0
    return _Twins(
        old_indices=old_indices[timed],
        new_indices=new_indices[timed],
        old_logs=log_times(old_times[timed] + tick / 2),
        new_logs=log_times(new_times[timed] + tick / 2),
        usual_times=np.median(old_times[timed], axis=1),
        enclosing_times=_enclosing_times(before)[old_indices[timed]],
        unrest=unrest(before.op_times.rows(old_indices), after.op_times.rows(new_indices))[timed],
        tick=tick,
    )


def _enclosing_times(stats: RoundStats) -> Floats:
    """Return for each op the traced time of its phase, or else of the whole inference."""
    enclosing = np.full(len(stats.ops), np.median(stats.traced_total.low))
    op_times = np.nan_to_num(np.median(stats.op_times.low, axis=1))
    at_top_level = np.array([op.parent is None for op in stats.ops])
    for name in stats.phases:
        in_phase = np.array([op.phase == name for op in stats.ops])
        enclosing[in_phase] = op_times[in_phase & at_top_level].sum()
    return enclosing


def _stand_for_typical(twins: _Twins, after: RoundStats) -> Flags:
    """Flag the ops that make up the typical op: those that hold no others and are not tiny."""
    parents = {op.parent for op in after.ops}
    is_leaf = np.array([after.ops[index].id not in parents for index in twins.new_indices])
    least_time = np.maximum(
        _TYPICAL_LEAST_TICKS * twins.tick, _TYPICAL_LEAST_SHARE * twins.enclosing_times
    )
    flags: Flags = (twins.usual_times >= least_time) & is_leaf
    return flags


def _noisy_effects(twins: _Twins, typical: Flags, sitting: Sitting) -> _Effects:
    relative_tick = twins.tick / (twins.usual_times + 1)
    scatter = risks.SCATTER_OF_OP if sitting.turns else risks.SCATTER_OF_WHOLE_ROUNDS
    prior = sitting.prior(np.hypot(scatter, twins.unrest))
    # The ops that are long enough to matter share one rate of false alarms.
    longer_times = np.maximum(twins.usual_times, np.exp(np.median(twins.new_logs, axis=1)))
    contenders = max(int((longer_times >= LEAST_SHARE * twins.enclosing_times).sum()), 1)
    # Each paired op is tested twice: alone, and against the typical op.
    alpha = risks.ALPHA_OPS / (2 * contenders)

    def effect(old: Floats, new: Floats, alpha: float, drift: float) -> Effect:
        if sitting.pairs:
            return interleaved_effect(old, new, alpha, relative_tick / _TICK_DIVISOR_PAIRED, prior)
        lasting_error = np.hypot(drift, relative_tick / _TICK_DIVISOR_UNPAIRED)
        return unpaired_effect(old, new, risks.FALSE_ALARMS / len(old), lasting_error)

    alone = effect(twins.old_logs, twins.new_logs, alpha, sitting.drift)
    shown = effect(twins.old_logs, twins.new_logs, risks.ALPHA_SHOWN_OP, sitting.drift)
    if typical.sum() < _FEWEST_TYPICAL:
        return _Effects(alone, alone, shown)

    usual_logs = np.median(twins.old_logs, axis=1, keepdims=True)
    old_round_slowdowns = np.median((twins.old_logs - usual_logs)[typical], axis=0)
    new_round_slowdowns = np.median((twins.new_logs - usual_logs)[typical], axis=0)
    relative = effect(
        twins.old_logs - old_round_slowdowns,
        twins.new_logs - new_round_slowdowns,
        alpha,
        risks.DRIFT_OF_SHARE * sitting.drift,
    )
    return _Effects(alone, relative, shown)


def _is_beyond(alone: Effect, relative: Effect, limit: float) -> Flags:
    """Flag the ops that are surely slower, and by more than `limit`."""
    # `relative` cannot tell one slower op from all others being faster, so `alone` must agree.
    return (alone.estimate > limit) & (alone.surely_over(limit) | relative.surely_over(limit))


def _may_prove_slower(
    alone: Effect, relative: Effect, large: Flags, relatively_large: Flags, limit: float
) -> Flags:
    """Flag the ops that more rounds could show to be slower."""
    leaning = (relative.estimate > _LEANING * relative.margin) & (relative.high > 2 * limit)
    looks_slower = (relative.estimate > limit) | leaning
    # Noise in whole rounds can cancel an op's own change for a while, but not the relative one.
    masked = relatively_large & (relative.estimate > 0) & (alone.high > limit)
    is_uncertain = relative.margin > 0
    return (large | masked) & looks_slower & is_uncertain


def _may_be_far_slower(twins: _Twins, alone: Effect, relative: Effect, limit: float) -> Flags:
    """Flag the ops whose intervals allow twice `limit`, whatever their estimates."""
    reach = np.minimum(alone.high, relative.high)
    return (reach > 2 * limit) & twins.is_large(reach, LEAST_SHARE)
