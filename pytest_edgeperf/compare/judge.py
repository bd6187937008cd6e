"""Verdicts. docs/verdicts.md gives the rules in words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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
from pytest_edgeperf.compare.effect import typical
from pytest_edgeperf.compare.findings import structural_findings
from pytest_edgeperf.compare.layers import op_changes
from pytest_edgeperf.compare.metrics import metric_changes, with_metrics_judged
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.compare.tails import TailChange, stalling_op, stalls_more, tail_change
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE, Tolerances
from pytest_edgeperf.compare.totals import PhaseChanges, TotalChange, phase_changes, total_change
from pytest_edgeperf.errors import CheckFailed

# The types of finding that fail a comparison.
_WORSE = ("slower", "fell_back")
_MOST_DIFFERENCES = 4


@dataclass(frozen=True, kw_only=True)
class _Evidence:
    """All that the rounds show about latency, before it is weighed."""

    #: How far the board may have drifted between the sides. None for paired rounds.
    drift: float | None
    alignment: Alignment
    total: TotalChange
    phases: PhaseChanges
    tail: TailChange
    #: The findings on ops, by the time that they explain.
    layer_findings: list[Finding]
    #: Whether some other op looks slower without being sure.
    has_suspect_op: bool
    #: Whether findings on ops can decide the verdict. If not, they are only reported.
    layers_decide: bool

    @property
    def overall_findings(self) -> list[Finding]:
        """The findings that are about no one op: on phases, on the total and on its tail."""
        findings = list(self.phases.changed)
        if self.total.has_changed:
            findings.append(self.total.finding)
        if self.tail.finding:
            findings.append(self.tail.finding)
        return findings

    @property
    def op_may_yet_fail(self) -> bool:
        """Whether more rounds could show an op that fails the comparison."""
        return self.has_suspect_op and self.layers_decide


class _Decision(NamedTuple):
    """A verdict, and the finding that made it `regressed` or `improved`."""

    verdict: str
    decided_by: Finding | None = None


def judge(
    before: RoundStats, after: RoundStats, tolerances: Tolerances, paired: bool, turns: bool = False
) -> Comparison:
    """Compare two sides, and give the verdict.

    Args:
        before: The figures of the other side.
        after: The figures of the side that is judged.
        tolerances: How much worse each figure may get.
        paired: Whether the rounds were run in pairs. If not, the board may have drifted.
        turns: Whether the sides took turns within each pair.
    """
    check_comparable(before, after)
    metric_limits = tolerances.metric_limits(before, after)

    evidence = _gather_evidence(before, after, tolerances, paired, turns)
    verdict, decided_by = _decide(evidence, paired)
    findings = _findings_in_order(evidence, verdict)
    total = evidence.total.sure_finding if verdict == INCONCLUSIVE else evidence.total.finding

    comparison = Comparison(
        verdict=verdict,
        paired=paired,
        turns=turns,
        decided_by=decided_by,
        findings=findings,
        total=total,
        total_known=evidence.total.has_changed or verdict == UNCHANGED or within(total, tolerances),
        unit=after.unit,
        rounds=after.rounds,
        detectable=evidence.total.detectable,
        settled=_is_settled(evidence, verdict),
        stalls_suspected=evidence.tail.may_be_slower and stalls_more(before.total, after.total),
        notes=_notes(before, after, verdict, findings),
        distributions=(before.quantiles, after.quantiles),
        op_times=_op_times(before, after, evidence.alignment.pairs),
        phases=evidence.phases.by_name,
        metrics=metric_changes(before, after, evidence.drift, evidence.phases.by_name),
    )
    return with_metrics_judged(comparison, metric_limits)


def _gather_evidence(
    before: RoundStats, after: RoundStats, tolerances: Tolerances, paired: bool, turns: bool
) -> _Evidence:
    """Estimate the change in the total, in its phases, in its tail and in each op."""
    exact = before.exact and after.exact
    if not exact and not tolerances.total:
        raise CheckFailed("a tolerance of 0% can never be ruled out: timings always vary")
    drift = None if paired else tolerances.drift

    total = total_change(before.total, after.total, tolerances.total, drift, exact)
    phases = phase_changes(before, after, tolerances.total, drift)
    tail = TailChange()
    if paired and not exact and not total.is_slower:
        tail = tail_change(before.total, after.total, tolerances.total, turns)

    alignment = align(before.ops, after.ops)
    op_tolerance = OP_TOLERANCE if tolerances.op is None else tolerances.op
    ops = op_changes(before, after, alignment, op_tolerance, drift)
    layer_findings = ops.findings + structural_findings(before, after, alignment)
    if tail.finding:
        layer_findings += stalling_op(before, after, alignment, tail.finding)
    layer_findings.sort(key=lambda finding: -abs(finding.added_time))

    return _Evidence(
        drift=drift,
        alignment=alignment,
        total=total,
        phases=phases,
        tail=tail,
        layer_findings=layer_findings,
        has_suspect_op=ops.has_suspect,
        layers_decide=tolerances.op is not None,
    )


def _decide(evidence: _Evidence, paired: bool) -> _Decision:
    """Weigh the evidence. Nothing passes until a slowdown is ruled out."""
    if slowdown := _deciding_finding(evidence, _WORSE):
        return _Decision(REGRESSED, slowdown)
    # A tail that is surely slower fails a comparison, but one too noisy to judge lets it pass.
    if not (evidence.total.is_cleared and evidence.phases.are_cleared):
        return _Decision(INCONCLUSIVE)
    if speedup := _deciding_finding(evidence, ("faster",)):
        return _Decision(IMPROVED, speedup)
    if evidence.total.looks_faster:
        return _Decision(INCONCLUSIVE)
    # An op that looks slower gets more pairs, through `settled`. Unpaired figures can get no more.
    if evidence.op_may_yet_fail and not paired:
        return _Decision(INCONCLUSIVE)
    return _Decision(UNCHANGED)


def _deciding_finding(evidence: _Evidence, types: tuple[str, ...]) -> Finding | None:
    """Pick the finding of these types that a verdict would rest on.

    That is the first layer, unless the whole model changed too and that layer is the lesser part.
    """
    overall = _first_of_type(evidence.overall_findings, types)
    layer = _first_of_type(evidence.layer_findings, types)
    if layer is None or not evidence.layers_decide:
        return overall
    if overall is None or layer.type == "fell_back":
        return layer
    if layer.statistic or abs(layer.added_time) < abs(overall.added_time) / 2:
        return overall
    return layer


def _first_of_type(findings: Iterable[Finding], types: tuple[str, ...]) -> Finding | None:
    for finding in findings:
        if finding.type in types:
            return finding
    return None


def _findings_in_order(evidence: _Evidence, verdict: str) -> tuple[Finding, ...]:
    """List the ops' findings and then the others. In a regression, good news comes last."""
    findings = evidence.layer_findings + evidence.overall_findings
    if verdict == REGRESSED:
        findings.sort(key=lambda finding: finding.type in ("faster", "removed"))
    return tuple(findings)


def _is_settled(evidence: _Evidence, verdict: str) -> bool:
    """Tell whether more rounds could neither change the verdict nor name a layer."""
    if verdict == INCONCLUSIVE:
        return False
    if verdict == REGRESSED:
        return not evidence.has_suspect_op or _is_explained(evidence)
    return not evidence.tail.may_be_slower and not evidence.op_may_yet_fail


def _is_explained(evidence: _Evidence) -> bool:
    """Tell whether layers account for a slowdown. A few small new ones do not, if it is large."""
    added_times = []
    for finding in evidence.layer_findings:
        if finding.op and finding.type in _WORSE:
            return True
        if finding.type == "added":
            added_times.append(finding.added_time)
    if not added_times:
        return False
    changed_phases = evidence.phases.changed
    slowdown = changed_phases[0] if changed_phases else evidence.total.finding
    return sum(added_times) >= slowdown.added_time / 2


def _notes(
    before: RoundStats, after: RoundStats, verdict: str, findings: tuple[Finding, ...]
) -> tuple[str, ...]:
    notes = []
    if verdict == REGRESSED and findings[0].same_graph:
        notes.append(SAME_GRAPH)
    if not before.ops or not after.ops:
        notes.append("Only the totals are compared, as a side has no ops.")
    return tuple(notes)


def _op_times(
    before: RoundStats, after: RoundStats, pairs: Iterable[tuple[int, int]]
) -> dict[str, tuple[float, float]]:
    """Return the medians before and after, by the id of each op that is timed on both sides."""
    old_times = np.median(before.op_times.median, axis=1).round(3).tolist()
    new_times = np.median(after.op_times.median, axis=1).round(3).tolist()
    times = {}
    for old_index, new_index in pairs:
        old_time = old_times[old_index]
        new_time = new_times[new_index]
        if not np.isnan(old_time + new_time):
            times[after.ops[new_index].id] = (old_time, new_time)
    return times


def identical(stats: RoundStats) -> Comparison:
    """Return the comparison of two sides that are both the one thing that `stats` measured."""
    each_with_itself = [(index, index) for index in range(len(stats.ops))]
    return Comparison(
        verdict=UNCHANGED,
        paired=True,
        identical=True,
        total=_no_change(stats.total),
        phases={name: _no_change(series, name) for name, series in stats.phases.items()},
        metrics=metric_changes(stats, stats, None, {}),
        unit=stats.unit,
        detectable=0.0,
        distributions=(stats.quantiles, stats.quantiles),
        op_times=_op_times(stats, stats, each_with_itself),
    )


def _no_change(series: Series, phase: str | None = None) -> Finding:
    median = typical(series.median)
    return Finding(
        type="faster", change=0.0, interval=(0.0, 0.0), before=median, after=median, phase=phase
    )


def within(total: Finding | None, tolerances: Tolerances) -> bool:
    """Tell whether the change in the total is known to within the tolerance."""
    if total is None or total.interval is None or total.change is None:
        return False
    _, high = total.interval
    return (1 + high) / (1 + total.change) - 1 <= tolerances.total


def check_comparable(before: RoundStats, after: RoundStats) -> None:
    """Raise CheckFailed if the sides have different units, or were given different inputs."""
    if before.unit != after.unit:
        raise CheckFailed(f"figures in {after.unit} cannot be compared with ones in {before.unit}")
    if before.inputs and after.inputs and before.inputs != after.inputs:
        old = "; ".join(before.inputs)
        new = "; ".join(after.inputs)
        raise CheckFailed(f"the inputs changed from {old} to {new}, so times cannot be compared")


def check_target(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """Raise CheckFailed if the `software` of two profiles says that their hardware differs."""
    old = before.get("target")
    new = after.get("target")
    if old and new and old != new:
        raise CheckFailed(f"figures for {new} cannot be compared with ones for {old}")


def differences(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    """Describe the first few keys whose values differ, as in "version 1.0 -> 1.1"."""
    phrases = []
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            phrases.append(f"{key} {before.get(key)} -> {after.get(key)}")
    return "; ".join(phrases[:_MOST_DIFFERENCES])
