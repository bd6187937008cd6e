"""Verdicts. docs/verdicts.md gives the rules in words."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment, align
from pytest_edgeperf.compare.causes import SAME_GRAPH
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
    exact_effect,
    interleaved_effect,
    log_times,
    same_as_stored,
    typical,
    unpaired_effect,
)
from pytest_edgeperf.compare.findings import structural_findings
from pytest_edgeperf.compare.layers import LEAST_SHARE, op_findings
from pytest_edgeperf.compare.metrics import (
    metric_changes,
    with_metrics_judged,
)
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.compare.tails import stalling_op, stalls_more, tail_finding
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE, Tolerances
from pytest_edgeperf.errors import CheckFailed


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
    before: RoundStats, after: RoundStats, tolerances: Tolerances, paired: bool, turns: bool = False
) -> Comparison:
    """Compare round by round if `paired`, and otherwise allow for drift."""
    check_comparable(before, after)
    metric_limits = tolerances.metric_limits(before, after)
    alignment, limit = align(before.ops, after.ops), np.log1p(tolerances.total)
    drift = None if paired else tolerances.drift
    exact = before.exact and after.exact
    if not (exact or tolerances.total):
        raise CheckFailed("a tolerance of 0% can never be ruled out: timings always vary")
    sure, clearing = _total_effects(before.total, after.total, drift, exact)
    phases, changed_phases, phases_cleared = _phases(before, after, drift, tolerances.total)
    by_layer = tolerances.op is not None
    op_tolerance = OP_TOLERANCE if tolerances.op is None else tolerances.op
    layers, suspect = op_findings(before, after, alignment, op_tolerance, drift)
    layers += structural_findings(before, after, alignment)

    changed = bool(sure.surely_over(limit) or (-sure).surely_over(limit))
    total = (sure if changed else clearing).finding(before.total.median, after.total.median)
    whole, tail, hinted = changed_phases + [total] * changed, None, False
    if paired and not exact and not sure.surely_over(limit):
        # A tail is noisy: it can fail a comparison, but is not asked to clear one.
        tail, hinted = tail_finding(before.total, after.total, tolerances.total, turns)
    if tail:
        whole.append(tail)
        layers += stalling_op(before, after, alignment, tail)
    layers.sort(key=lambda finding: -abs(finding.explains))

    verdict, deciding = INCONCLUSIVE, layers if by_layer else []
    cleared = phases_cleared and _is_cleared(clearing, tolerances.total)
    if decided_by := _decisive(("slower", "fell_back"), deciding, whole):
        verdict = REGRESSED
    elif cleared and (decided_by := _decisive(("faster",), deciding, whole)):
        verdict = IMPROVED
    elif cleared and clearing.estimate >= -limit and (paired or not (suspect and by_layer)):
        verdict = UNCHANGED
    elif not changed:
        total = sure.finding(before.total.median, after.total.median)

    findings = layers + whole
    if verdict == REGRESSED:
        findings.sort(key=lambda finding: finding.type in ("faster", "removed"))
        settled = not suspect or _is_explained(layers, next(iter(changed_phases), total))
    else:
        settled = verdict != INCONCLUSIVE and not hinted and not (suspect and by_layer)
    notes = {
        SAME_GRAPH: verdict == REGRESSED and findings[0].same_graph,
        "Only the totals are compared, as a side has no ops.": not (before.ops and after.ops),
    }
    comparison = Comparison(
        verdict=verdict,
        paired=paired,
        turns=turns,
        decided_by=decided_by,
        findings=tuple(findings),
        total=total,
        total_known=changed or verdict == UNCHANGED or within(total, tolerances),
        unit=after.unit,
        rounds=after.rounds,
        detectable=max(float(np.expm1(sure.margin)), tolerances.total),
        settled=settled,
        stalls_suspected=bool(hinted or tail) and stalls_more(before.total, after.total),
        notes=tuple(text for text, applies in notes.items() if applies),
        distributions=(before.quantiles, after.quantiles),
        op_times=_op_times(before, after, alignment),
        phases=phases,
        metrics=metric_changes(before, after, drift, phases),
    )
    return with_metrics_judged(comparison, metric_limits)


def within(total: Finding | None, tolerances: Tolerances) -> bool:
    """Whether the change in the total is known to within the tolerance."""
    if total is None or total.interval is None or total.change is None:
        return False
    return (1 + total.interval[1]) / (1 + total.change) - 1 <= tolerances.total


def identical(stats: RoundStats) -> Comparison:
    """Both sides are the one thing that `stats` measured."""

    def same(series: Series, phase: str | None = None) -> Finding:
        median = typical(series.median)
        return Finding(
            type="faster", change=0.0, interval=(0.0, 0.0), before=median, after=median, phase=phase
        )

    twins = Alignment([(row, row) for row in range(len(stats.ops))], [], [], [])
    return Comparison(
        verdict=UNCHANGED,
        paired=True,
        identical=True,
        total=same(stats.total),
        phases={name: same(own, name) for name, own in stats.phases.items()},
        metrics=metric_changes(stats, stats, None, {}),
        unit=stats.unit,
        detectable=0.0,
        distributions=(stats.quantiles, stats.quantiles),
        op_times=_op_times(stats, stats, twins),
    )


def _is_explained(layers: list[Finding], total: Finding) -> bool:
    """A few small new ops do not explain a large slowdown."""
    added = [finding.explains for finding in layers if finding.type == "added"]
    slower = any(finding.op and finding.type in ("slower", "fell_back") for finding in layers)
    return slower or (bool(added) and sum(added) >= total.explains / 2)


def _decisive(
    types: tuple[str, ...], layers: list[Finding], whole: list[Finding]
) -> Finding | None:
    """The first layer, unless the whole model changed too and that layer is the lesser part."""
    layer, total = (next((f for f in own if f.type in types), None) for own in (layers, whole))
    if layer and total and layer.type != "fell_back":
        lesser = layer.statistic or abs(layer.explains) < abs(total.explains) / 2
        return total if lesser else layer
    return layer or total


def _op_times(
    before: RoundStats, after: RoundStats, alignment: Alignment
) -> dict[str, tuple[float, float]]:
    old, new = (
        np.median(side.op_times.median, axis=1).round(3).tolist() for side in (before, after)
    )
    pairs = ((i, j) for i, j in alignment.pairs if not np.isnan(old[i] + new[j]))
    return {after.ops[j].id: (old[i], new[j]) for i, j in pairs}


def _same_figures(before: Series, after: Series) -> bool:
    old, new = (np.concatenate([side.low, side.median, side.tail]) for side in (before, after))
    return same_as_stored(old, new)


def _phases(
    before: RoundStats, after: RoundStats, drift: float | None, tolerance: float
) -> tuple[dict[str, Finding], list[Finding], bool]:
    """Each phase's change, those that are sure, and whether no other can hide a slowdown."""
    names = [name for name in after.phases if name in before.phases]
    changes, changed, cleared, limit = {}, [], True, np.log1p(tolerance)
    for name in names:
        old, new = before.phases[name], after.phases[name]
        sure, clearing = _total_effects(old, new, drift, exact=False, tests=len(names))
        moved = sure.surely_over(limit) or (-sure).surely_over(limit)
        finding = (sure if moved else clearing).finding(old.median, new.median)
        changes[name] = replace(finding, phase=name)
        if max(typical(old.median), typical(new.median)) >= LEAST_SHARE * typical(
            after.total.median
        ):
            changed += [changes[name]] if moved else []
            cleared &= _is_cleared(clearing, tolerance)
    return changes, sorted(changed, key=lambda finding: -abs(finding.explains)), cleared


def _is_cleared(clearing: Effect, tolerance: float) -> bool:
    return bool(
        clearing.high <= np.log1p(2 * tolerance) and clearing.estimate <= np.log1p(tolerance)
    )


def _total_effects(
    before: Series, after: Series, drift: float | None, exact: bool, tests: int = 1
) -> tuple[Effect, Effect]:
    """The effect that has to be sure for a change, and the one that has to be small for none."""
    old, new = log_times(before.low), log_times(after.low)
    if exact:
        effect = exact_effect(old, new)
    elif drift is None:
        return (
            interleaved_effect(old, new, risks.ALPHA_TOTAL / tests),
            interleaved_effect(old, new, risks.ALPHA_CLEARING),
        )
    elif _same_figures(before, after):
        effect = exact_effect(old, old)
    else:
        effect = unpaired_effect(old, new, risks.FALSE_ALARMS / tests, drift)
    return effect, effect
