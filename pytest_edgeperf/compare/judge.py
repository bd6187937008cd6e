"""Verdicts. docs/verdicts.md gives the rules in words."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.compare.align import Alignment, align
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Comparison,
    Finding,
)
from pytest_edgeperf.compare.effect import (
    Effect,
    interleaved_effect,
    paired_effect,
    unpaired_effect,
)
from pytest_edgeperf.compare.figures import Figures, Series
from pytest_edgeperf.compare.structure import structural_findings
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Flags, Floats

#: The numbers of pairs at which a paired comparison looks at its figures.
LOOKS = (6, 8, 10, 12, 16, 22, 30, 40, 60, 90)
#: Of all comparisons of equal models, at most this share is called sure of a slowdown.
FALSE_ALARMS = 0.01
#: The share of the total that an op's own change has to reach.
LEAST_SHARE = 0.005

# How the error rate is spent, at each look.
_ALPHA_TOTAL = 0.6 * FALSE_ALARMS / len(LOOKS)
_ALPHA_OPS = 0.3 * FALSE_ALARMS / len(LOOKS)
_ALPHA_TAIL = 0.1 * FALSE_ALARMS / len(LOOKS)
# The chance at one look of wrongly ruling out twice the tolerance. A wrong `unchanged` needs the
# estimate to be off by the whole tolerance as well.
_ALPHA_CLEARING = 0.005
# The standard deviations of what changes by itself between two sittings.
_DRIFT_OF_TOTAL, _DRIFT_OF_SHARE = 0.22, 0.09


@dataclass(frozen=True)
class Tolerances:
    """Fractions: 0.05 is 5%."""

    total: float = 0.05
    op: float = 0.10

    @classmethod
    def parse(cls, total: str, op: str) -> "Tolerances":
        return cls(*(Quantity.parse(text, "%").value / 100 for text in (total, op)))


def check_comparable(before: Figures, after: Figures) -> None:
    if before.unit != after.unit:
        raise CheckFailed(f"figures in {after.unit} cannot be compared with ones in {before.unit}")
    if before.inputs and after.inputs and before.inputs != after.inputs:
        was, now = "; ".join(before.inputs), "; ".join(after.inputs)
        raise CheckFailed(f"the inputs changed from {was} to {now}, so times cannot be compared")


def check_target(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    was, now = before.get("target"), after.get("target")
    if was and now and was != now:
        raise CheckFailed(f"figures for {now} cannot be compared with ones for {was}")


def judge(before: Figures, after: Figures, tolerances: Tolerances, paired: bool) -> Comparison:
    """Compare round by round if `paired`, and otherwise allow for drift."""
    check_comparable(before, after)
    alignment = align(before.ops, after.ops)
    limit = np.log1p(tolerances.total)
    if before.exact and after.exact:
        total = steady = _exact_effect(_log(before.total.low), _log(after.total.low))
    elif not tolerances.total:
        raise CheckFailed("a tolerance of 0% can never be ruled out: timings always vary")
    else:
        total, steady = _total_effects(before.total, after.total, paired)
    overall = _finding(total, float(np.median(before.total.median)))
    ops, suspect = _op_findings(before, after, alignment, tolerances.op, paired)
    findings = sorted(
        ops + structural_findings(before, after, alignment), key=lambda f: -abs(f.explains)
    )
    if _sure(total, limit) or _sure(-total, limit):
        findings.append(overall)
    if paired and not _sure(total, limit):
        # A tail is noisy: it can fail a comparison, but is not asked to clear one.
        tail = paired_effect(_log(after.total.tail) - _log(before.total.tail), _ALPHA_TAIL)
        if _sure(tail, limit):
            was = float(np.median(before.total.tail))
            findings.append(replace(_finding(tail, was), statistic="p95"))
        else:
            suspect |= bool(tail.estimate > max(np.log1p(2 * tolerances.total), tail.margin / 20))
    types = {finding.type for finding in findings}
    verdict = INCONCLUSIVE
    cleared = steady.high <= np.log1p(2 * tolerances.total) and total.estimate <= limit
    if types & {"slower", "fell_back"}:
        verdict = REGRESSED
        findings.sort(key=lambda finding: finding.type in ("faster", "removed"))
    elif "faster" in types and cleared:
        verdict = IMPROVED
    elif cleared and total.estimate >= -limit and (paired or not suspect):
        verdict = UNCHANGED
    named = any(finding.op for finding in findings if finding.type != "faster")
    return Comparison(
        verdict=verdict,
        paired=paired,
        findings=tuple(findings),
        total=overall,
        unit=after.unit,
        rounds=after.rounds,
        detectable=max(float(np.expm1(total.margin)), tolerances.total),
        settled=verdict != INCONCLUSIVE and (not suspect or (verdict == REGRESSED and named)),
        distributions=(before.quantiles, after.quantiles),
        op_times=_op_times(before, after, alignment),
    )


def _op_times(
    before: Figures, after: Figures, alignment: Alignment
) -> dict[str, tuple[float, float]]:
    old, new = (np.median(side.op_times.median, axis=1).round(3) for side in (before, after))
    pairs = ((i, j) for i, j in alignment.pairs if not np.isnan(old[i] + new[j]))
    return {after.ops[j].id: (float(old[i]), float(new[j])) for i, j in pairs}


def _log(times: Floats) -> Floats:
    return np.log(np.maximum(times, 1e-3))


def _sure(effect: Effect, limit: float) -> Flags:
    """Surely slower, and by more than the tolerance at the best estimate."""
    return (effect.low > 0) & (effect.estimate > limit)


def _exact_effect(before: Floats, after: Floats) -> Effect:
    change = after[..., 0] - before[..., 0]
    return Effect(change, np.zeros_like(change))


def _total_effects(before: Series, after: Series, paired: bool) -> tuple[Effect, Effect]:
    """The effect that has to be sure for a change, and the one that has to be small for none."""
    old, new = _log(before.low), _log(after.low)
    if paired:
        return interleaved_effect(old, new, _ALPHA_TOTAL), interleaved_effect(
            old, new, _ALPHA_CLEARING
        )
    # Rounds whose median is far from their fastest times were taken on a busy board.
    unrest = max(np.median(_log(side.median) - _log(side.low)) for side in (before, after))
    return (
        unpaired_effect(old, new, FALSE_ALARMS, _DRIFT_OF_TOTAL),
        unpaired_effect(old, new, FALSE_ALARMS, max(0.01, unrest / 2)),
    )


def _op_findings(
    before: Figures, after: Figures, alignment: Alignment, tolerance: float, paired: bool
) -> tuple[list[Finding], bool]:
    """The ops that surely changed, and whether any other looks slower without being sure."""
    was, now = np.array(alignment.pairs, int).reshape(-1, 2).T
    old, new = before.op_times.low[was], after.op_times.low[now]
    timed = ~(np.isnan(old).any(axis=1) | np.isnan(new).any(axis=1))
    if not timed.any():
        return [], False
    was, now, old, new = was[timed], now[timed], old[timed], new[timed]
    whole = float(np.median(before.traced_total.low))
    usual = np.median(old, axis=1)
    # Several profilers count whole microseconds.
    tick = 1.0 if before.unit == "us" and not before.exact else 0.0
    old, new = _log(old + tick / 2), _log(new + tick / 2)
    parents = {op.parent for op in after.ops}
    leaf = np.array([after.ops[index].id not in parents for index in now])
    if before.exact and after.exact:
        effects = [_exact_effect(old, new)]
    else:
        sizeable = usual >= max(2 * tick, 0.002 * whole)
        effects = _op_effects(old, new, sizeable, leaf, tick / (usual + 1), paired)
    gain, relative = effects[0].estimate, effects[-1]
    large, relatively_large = (
        np.abs(np.expm1(change)) * (usual + tick / 2) >= max(LEAST_SHARE * whole, tick)
        for change in (gain, relative.estimate)
    )
    limit = np.log1p(tolerance)
    slower = large & (gain > limit) & np.any([_sure(e, limit) for e in effects], axis=0)
    faster = large & (gain < -limit) & np.any([_sure(-e, limit) for e in effects], axis=0)
    hinted = (relative.estimate > limit) | (relative.estimate > 0.4 * relative.margin) & (
        relative.high > 2 * limit
    )
    # Noise in whole rounds can cancel an op's own change for a while, but not the relative one.
    masked = relatively_large & (relative.estimate > 0) & (effects[0].high > limit)
    suspect = (large | masked) & hinted & ~slower & (relative.margin > 0)
    explained = {after.ops[index].parent for index in now[slower | faster]}
    findings = []
    for row in np.flatnonzero(slower | faster).tolist():
        op = after.ops[now[row]]
        if op.id not in explained:
            shown = _clearest(effects[0][row], relative[row], limit)
            finding = _finding(shown, float(np.median(before.op_times.median[was[row]])))
            findings.append(
                replace(finding, layer=op.layer, op=op.op, source=op.source, basis=op.basis)
            )
    return findings, bool(suspect.any())


def _clearest(alone: Effect, relative: Effect, limit: float) -> Effect:
    """An op's change against the typical op is its own, unless the typical op is seen to move."""
    sure = _sure(relative if alone.estimate > 0 else -relative, limit)
    agrees = abs(relative.estimate - alone.estimate) <= alone.margin
    return relative if sure and agrees and relative.margin < alone.margin else alone


def _op_effects(
    old: Floats, new: Floats, sizeable: Flags, leaf: Flags, rounding: Floats, paired: bool
) -> list[Effect]:
    """Each op's effect by itself, then, given enough ops, against the typical op's.

    What slows a whole round slows all of its ops, so the second is far less noisy. But it cannot
    tell one slower op from all others being faster, so the first has to agree in sign.
    """
    alpha = _ALPHA_OPS / (2 * len(old))
    yardstick = np.flatnonzero(sizeable * leaf)

    def effect(old: Floats, new: Floats, drift: float) -> Effect:
        if paired:
            return interleaved_effect(old, new, alpha, rounding / 20)
        return unpaired_effect(old, new, FALSE_ALARMS / len(old), np.hypot(drift, rounding / 2))

    effects = [effect(old, new, _DRIFT_OF_TOTAL)]
    if len(yardstick) >= 3:
        usual = np.median(old, axis=1, keepdims=True)
        old, new = (side - np.median((side - usual)[yardstick], axis=0) for side in (old, new))
        effects.append(effect(old, new, _DRIFT_OF_SHARE))
    return effects


def _finding(effect: Effect, before: float) -> Finding:
    change, low, high = np.expm1([effect.estimate, effect.low, effect.high]).tolist()
    return Finding(
        type="slower" if change > 0 else "faster",
        change=change,
        interval=(low, high),
        before=before,
        after=before * (1 + change),
    )
