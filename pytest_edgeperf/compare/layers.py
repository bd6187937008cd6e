"""Which of the ops that both sides have got slower or faster."""

import numpy as np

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
from pytest_edgeperf.profile.samples import Flags, Floats

#: The share of the total that an op's own change has to reach.
LEAST_SHARE = 0.005


def op_findings(
    before: RoundStats,
    after: RoundStats,
    alignment: Alignment,
    tolerance: float,
    drift: float | None,
) -> tuple[list[Finding], bool]:
    """The ops that surely changed, and whether any other looks slower without being sure.

    `drift` is None for paired rounds.
    """
    was, now = np.array(alignment.pairs, int).reshape(-1, 2).T
    old, new = before.op_times.low[was], after.op_times.low[now]
    timed = ~(np.isnan(old).any(axis=1) | np.isnan(new).any(axis=1))
    if not timed.any():
        return [], False
    was, now, old, new = was[timed], now[timed], old[timed], new[timed]
    whole = _wholes(before)[was]
    usual = np.median(old, axis=1)
    # Several profilers count whole microseconds.
    tick = 1.0 if before.unit == "us" and not before.exact else 0.0
    old, new = log_times(old + tick / 2), log_times(new + tick / 2)
    if before.exact and after.exact:
        alone = relative = exact_effect(old, new)
    else:
        parents = {op.parent for op in after.ops}
        leaf = np.array([after.ops[index].id not in parents for index in now])
        sizeable = usual >= np.maximum(2 * tick, 0.002 * whole)
        alone, relative = _effects(old, new, sizeable & leaf, tick / (usual + 1), drift)
    # Exact figures have no noise to rule out, so a finer tolerance reaches smaller changes.
    least = LEAST_SHARE * (
        min(max(tolerance / 0.1, 0.01), 1) if before.exact and after.exact else 1
    )
    large, relatively_large = (
        np.abs(np.expm1(effect.estimate)) * (usual + tick / 2) >= np.maximum(least * whole, tick)
        for effect in (alone, relative)
    )
    limit = np.log1p(tolerance)
    slower, faster = (
        large & _beyond(alone, relative, limit),
        large & _beyond(-alone, -relative, limit),
    )
    suspect = _hinted(alone, relative, large, relatively_large, limit) & ~slower
    explained = {after.ops[index].parent for index in now[slower | faster]}
    findings = []
    for row in np.flatnonzero(slower | faster).tolist():
        op = after.ops[now[row]]
        if op.id not in explained:
            shown = _clearest(alone[row], relative[row], limit)
            finding = shown.finding(
                before.op_times.median[was[row]], after.op_times.median[now[row]]
            )
            findings.append(with_causes(finding.about(op), before.ops[was[row]], op))
    return findings, bool(suspect.any())


def _wholes(stats: RoundStats) -> Floats:
    """For each op, the traced time of its phase, or else of the whole."""
    wholes = np.full(len(stats.ops), np.median(stats.traced_total.low))
    times = np.nan_to_num(np.median(stats.op_times.low, axis=1))
    top = np.array([op.parent is None for op in stats.ops])
    for name in stats.phases:
        own = np.array([op.phase == name for op in stats.ops])
        wholes[own] = times[own & top].sum()
    return wholes


def _effects(
    old: Floats, new: Floats, typical: Flags, rounding: Floats, drift: float | None
) -> tuple[Effect, Effect]:
    """Each op's effect by itself, and against the `typical` ops' if there are enough of those.

    What slows a whole round slows all of its ops, so the second is far less noisy.
    """

    def effect(old: Floats, new: Floats, part: float) -> Effect:
        if drift is None:
            return interleaved_effect(old, new, risks.ALPHA_OPS / (2 * len(old)), rounding / 20)
        alpha = risks.FALSE_ALARMS / len(old)
        return unpaired_effect(old, new, alpha, np.hypot(part * drift, rounding / 2))

    alone = effect(old, new, 1)
    if typical.sum() < 3:
        return alone, alone
    usual = np.median(old, axis=1, keepdims=True)
    old, new = (side - np.median((side - usual)[typical], axis=0) for side in (old, new))
    return alone, effect(old, new, risks.DRIFT_OF_SHARE)


def _beyond(alone: Effect, relative: Effect, limit: float) -> Flags:
    """`relative` cannot tell one slower op from all others being faster, so `alone` must agree."""
    return (alone.estimate > limit) & (alone.surely_over(limit) | relative.surely_over(limit))


def _hinted(
    alone: Effect, relative: Effect, large: Flags, relatively_large: Flags, limit: float
) -> Flags:
    """The ops that more rounds could show to be slower."""
    leaning = (relative.estimate > 0.4 * relative.margin) & (relative.high > 2 * limit)
    # Noise in whole rounds can cancel an op's own change for a while, but not the relative one.
    masked = relatively_large & (relative.estimate > 0) & (alone.high > limit)
    return (large | masked) & ((relative.estimate > limit) | leaning) & (relative.margin > 0)


def _clearest(alone: Effect, relative: Effect, limit: float) -> Effect:
    """An op's change against the typical op is its own, unless the typical op is seen to move."""
    sure, sure_alone = (
        (effect if alone.estimate > 0 else -effect).surely_over(limit)
        for effect in (relative, alone)
    )
    agrees = abs(relative.estimate - alone.estimate) <= alone.margin
    return (
        relative
        if sure and (not sure_alone or (agrees and relative.margin < alone.margin))
        else alone
    )
