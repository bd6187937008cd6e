"""Which of the ops that both sides have got slower or faster.

Each op gets two effects. `alone` is the change in its time. `relative` is that change against the
typical op's. What slows a whole round slows all of its ops, so the second is far less noisy.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment
from pytest_edgeperf.compare.causes import with_causes
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.effect import (
    Effect,
    exact_effect,
    interleaved_effect,
    log_times,
    unpaired_effect,
)
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE
from pytest_edgeperf.profile.samples import Flags, Floats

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
# An op leans towards slower once its estimate is this part of the way to being sure.
_LEANING = 0.4


@dataclass(frozen=True)
class OpChanges:
    """How the ops that both sides have changed."""

    #: The ops that surely changed.
    findings: list[Finding]
    #: Whether any other looks slower without being sure.
    has_suspect: bool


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
    #: The step in which the profiler counts time, or zero if it is too fine to matter.
    tick: float

    def is_large(self, effect: Effect, least_share: float) -> Flags:
        """Flag the ops whose change in time is at least a tick, and that share of the total."""
        change_in_time = np.abs(np.expm1(effect.estimate)) * (self.usual_times + self.tick / 2)
        large: Flags = change_in_time >= np.maximum(least_share * self.enclosing_times, self.tick)
        return large


def op_changes(
    before: RoundStats,
    after: RoundStats,
    alignment: Alignment,
    tolerance: float,
    drift: float | None,
) -> OpChanges:
    """Find the ops that changed by more than `tolerance`. Paired rounds have no `drift`."""
    twins = _timed_twins(before, after, alignment)
    if twins is None:
        return OpChanges([], has_suspect=False)

    if before.exact and after.exact:
        alone = relative = exact_effect(twins.old_logs, twins.new_logs)
        # Exact figures have no noise to rule out, so a finer tolerance reaches smaller changes.
        least_share = LEAST_SHARE * min(max(tolerance / OP_TOLERANCE, _FINEST_PART), 1)
    else:
        alone, relative = _noisy_effects(twins, _stand_for_typical(twins, after), drift)
        least_share = LEAST_SHARE

    limit = np.log1p(tolerance)
    large = twins.is_large(alone, least_share)
    relatively_large = twins.is_large(relative, least_share)
    slower = large & _is_beyond(alone, relative, limit)
    faster = large & _is_beyond(-alone, -relative, limit)
    suspect = _may_prove_slower(alone, relative, large, relatively_large, limit) & ~slower

    changed = slower | faster
    explained_by_child = {after.ops[index].parent for index in twins.new_indices[changed]}
    findings = []
    for row in np.flatnonzero(changed).tolist():
        old_index = twins.old_indices[row]
        new_index = twins.new_indices[row]
        op = after.ops[new_index]
        if op.id in explained_by_child:
            continue
        shown = _effect_to_show(alone[row], relative[row], limit)
        finding = shown.finding(before.op_times.median[old_index], after.op_times.median[new_index])
        findings.append(with_causes(finding.about(op), before.ops[old_index], op))
    return OpChanges(findings, has_suspect=bool(suspect.any()))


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


def _noisy_effects(twins: _Twins, typical: Flags, drift: float | None) -> tuple[Effect, Effect]:
    """Return each op's effect alone, and relative to the `typical` ops if there are enough."""
    relative_tick = twins.tick / (twins.usual_times + 1)
    alone = _effect(twins.old_logs, twins.new_logs, relative_tick, drift)
    if typical.sum() < _FEWEST_TYPICAL:
        return alone, alone

    usual_logs = np.median(twins.old_logs, axis=1, keepdims=True)
    old_round_slowdowns = np.median((twins.old_logs - usual_logs)[typical], axis=0)
    new_round_slowdowns = np.median((twins.new_logs - usual_logs)[typical], axis=0)
    relative = _effect(
        twins.old_logs - old_round_slowdowns,
        twins.new_logs - new_round_slowdowns,
        relative_tick,
        None if drift is None else risks.DRIFT_OF_SHARE * drift,
    )
    return alone, relative


def _effect(old: Floats, new: Floats, relative_tick: Floats, drift: float | None) -> Effect:
    """Estimate the shift in each op's logs. The ops share one rate of false alarms."""
    op_count = len(old)
    if drift is None:
        # Each op is tested twice: alone, and against the typical op.
        alpha = risks.ALPHA_OPS / (2 * op_count)
        return interleaved_effect(old, new, alpha, relative_tick / _TICK_DIVISOR_PAIRED)
    lasting_error = np.hypot(drift, relative_tick / _TICK_DIVISOR_UNPAIRED)
    return unpaired_effect(old, new, risks.FALSE_ALARMS / op_count, lasting_error)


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


def _effect_to_show(alone: Effect, relative: Effect, limit: float) -> Effect:
    """Choose which of one op's effects its finding gives.

    An op's change against the typical op is its own, unless the typical op is seen to move.
    """

    def is_sure(effect: Effect) -> bool:
        in_direction_of_change = effect if alone.estimate > 0 else -effect
        return bool(in_direction_of_change.surely_over(limit))

    if not is_sure(relative):
        return alone
    if not is_sure(alone):
        return relative
    they_agree = abs(relative.estimate - alone.estimate) <= alone.margin
    if they_agree and relative.margin < alone.margin:
        return relative
    return alone
