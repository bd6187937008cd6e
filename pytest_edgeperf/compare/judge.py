"""Verdicts. docs/verdicts.md gives the rules in words."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment, align
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Comparison,
)
from pytest_edgeperf.compare.effect import (
    Effect,
    exact_effect,
    interleaved_effect,
    log_times,
    paired_effect,
    unpaired_effect,
)
from pytest_edgeperf.compare.findings import structural_findings
from pytest_edgeperf.compare.layers import op_findings
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.quantity import Quantity


@dataclass(frozen=True)
class Tolerances:
    """Fractions: 0.05 is 5%."""

    total: float = 0.05
    op: float = 0.10

    @classmethod
    def parse(cls, total: str, op: str) -> "Tolerances":
        return cls(*(Quantity.parse(text, "%").value / 100 for text in (total, op)))


def check_comparable(before: RoundStats, after: RoundStats) -> None:
    if before.unit != after.unit:
        raise CheckFailed(f"figures in {after.unit} cannot be compared with ones in {before.unit}")
    if before.inputs and after.inputs and before.inputs != after.inputs:
        was, now = "; ".join(before.inputs), "; ".join(after.inputs)
        raise CheckFailed(f"the inputs changed from {was} to {now}, so times cannot be compared")


def check_target(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    was, now = before.get("target"), after.get("target")
    if was and now and was != now:
        raise CheckFailed(f"figures for {now} cannot be compared with ones for {was}")


def differences(was: Mapping[str, object], now: Mapping[str, object]) -> str:
    keys = [key for key in {**was, **now} if was.get(key) != now.get(key)]
    return "; ".join(f"{key} {was.get(key)} -> {now.get(key)}" for key in keys[:4])


def judge(
    before: RoundStats, after: RoundStats, tolerances: Tolerances, paired: bool
) -> Comparison:
    """Compare round by round if `paired`, and otherwise allow for drift."""
    check_comparable(before, after)
    alignment = align(before.ops, after.ops)
    limit = np.log1p(tolerances.total)
    if before.exact and after.exact:
        total = steady = exact_effect(log_times(before.total.low), log_times(after.total.low))
    elif not tolerances.total:
        raise CheckFailed("a tolerance of 0% can never be ruled out: timings always vary")
    else:
        total, steady = _total_effects(before.total, after.total, paired)
    overall = total.finding(float(np.median(before.total.median)))
    ops, suspect = op_findings(before, after, alignment, tolerances.op, paired)
    findings = sorted(
        ops + structural_findings(before, after, alignment), key=lambda f: -abs(f.explains)
    )
    if total.surely_over(limit) or (-total).surely_over(limit):
        findings.append(overall)
    if paired and not total.surely_over(limit):
        # A tail is noisy: it can fail a comparison, but is not asked to clear one.
        tail = paired_effect(
            log_times(after.total.tail) - log_times(before.total.tail), risks.ALPHA_TAIL
        )
        if tail.surely_over(limit):
            was = float(np.median(before.total.tail))
            findings.append(replace(tail.finding(was), statistic="p95"))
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
    before: RoundStats, after: RoundStats, alignment: Alignment
) -> dict[str, tuple[float, float]]:
    old, new = (np.median(side.op_times.median, axis=1).round(3) for side in (before, after))
    pairs = ((i, j) for i, j in alignment.pairs if not np.isnan(old[i] + new[j]))
    return {after.ops[j].id: (float(old[i]), float(new[j])) for i, j in pairs}


def _total_effects(before: Series, after: Series, paired: bool) -> tuple[Effect, Effect]:
    """The effect that has to be sure for a change, and the one that has to be small for none."""
    old, new = log_times(before.low), log_times(after.low)
    if paired:
        return (
            interleaved_effect(old, new, risks.ALPHA_TOTAL),
            interleaved_effect(old, new, risks.ALPHA_CLEARING),
        )
    # Rounds whose median is far from their fastest times were taken on a busy board.
    unrest = max(
        np.median(log_times(side.median) - log_times(side.low)) for side in (before, after)
    )
    return (
        unpaired_effect(old, new, risks.FALSE_ALARMS, risks.DRIFT_OF_TOTAL),
        unpaired_effect(old, new, risks.FALSE_ALARMS, max(0.01, unrest / 2)),
    )
