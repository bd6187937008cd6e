"""All that the rounds show about latency, before it is weighed."""

from dataclasses import dataclass, replace

from pytest_edgeperf.compare.align import Alignment, align
from pytest_edgeperf.compare.common_causes import causes_of_ops, common_causes, output_causes
from pytest_edgeperf.compare.comparison import Cause, CommonCause, Finding
from pytest_edgeperf.compare.findings import structural_findings
from pytest_edgeperf.compare.layers import LEAST_SHARE, op_changes
from pytest_edgeperf.compare.ledger import brought_alongside
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.samples import slower_samples
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.compare.tails import TailChange, needs_longer_traces, stalling_op, tail_change
from pytest_edgeperf.compare.tolerances import OP_TOLERANCE, Tolerances
from pytest_edgeperf.compare.totals import TotalChange, are_one_capture, total_changes


@dataclass(frozen=True, kw_only=True)
class Evidence:
    #: The old side, with its usual times brought alongside the new side's.
    before: RoundStats
    alignment: Alignment
    total: TotalChange
    total_finding: Finding
    #: By name, the figures of every phase that both sides have.
    phase_findings: dict[str, Finding]
    #: The changes of those that take enough time to decide anything.
    weighty_phases: dict[str, TotalChange]
    tail: TailChange
    #: The findings on ops, by the time that they add or save.
    layer_findings: list[Finding]
    #: The names of the other ops that look slower without being sure.
    suspects: list[str]
    #: Those of them that have visibly changed, and that noise keeps from being judged.
    unclear_layers: list[str]
    common_causes: tuple[CommonCause, ...]
    #: What differs in the models' outputs.
    output_causes: list[Cause]

    @property
    def overall_findings(self) -> list[Finding]:
        """The findings that are about no one op: on phases, on the total and on its tail."""
        findings = [
            self.phase_findings[name]
            for name, change in self.weighty_phases.items()
            if change.has_changed
        ]
        findings.sort(key=lambda finding: -abs(finding.added_time))
        if self.total.has_changed:
            in_phases = sum(finding.added_time for finding in findings)
            is_mostly_elsewhere = abs(in_phases) < abs(self.total_finding.added_time) / 2
            findings.insert(0 if is_mostly_elsewhere else len(findings), self.total_finding)
        if self.tail.finding:
            findings.append(self.tail.finding)
        return findings


def gather_evidence(
    before: RoundStats, after: RoundStats, tolerances: Tolerances, sitting: Sitting
) -> Evidence:
    """Estimate the change in the total, in its phases, in its tail and in each op."""
    alignment = align(before.ops, after.ops)
    causes_by_place = causes_of_ops(before, after, alignment.pairs)
    of_outputs = output_causes(before, after)
    has_cause = bool(causes_by_place or of_outputs or alignment.added or alignment.fell_back)
    changes = total_changes(before, after, tolerances.total, sitting, has_cause)
    total = changes.pop(None)
    phases = {str(name): change for name, change in changes.items()}
    before = _alongside(before, after, total, phases, sitting)

    total_finding = total.finding(before.usual.total or 0, after.usual.total or 0)
    if sitting.pairs and total.is_slower:
        samples = slower_samples(before, after, tolerances.total)
        total_finding = replace(total_finding, samples=samples)
    phase_findings = {}
    weighty_phases = {}
    for name, change in phases.items():
        times = before.usual.phases[name], after.usual.phases[name]
        phase_findings[name] = change.finding(*times, phase=name)
        if max(times) >= LEAST_SHARE * (after.usual.total or 0):
            weighty_phases[name] = change

    tail = TailChange()
    if sitting.pairs and not sitting.exact and not total.is_slower:
        usual_shift = float(total.sure.estimate)
        tail = tail_change(before, after, tolerances.total, sitting.turns, usual_shift)

    op_tolerance = OP_TOLERANCE if tolerances.op is None else tolerances.op
    ops = op_changes(before, after, alignment, op_tolerance, sitting)
    layer_findings = ops.findings + structural_findings(before, after, alignment)
    suspects = list(ops.suspects)
    if tail.finding:
        layer_findings += stalling_op(before, after, alignment, tail.finding)
        if needs_longer_traces(before, after, tail.finding):
            suspects.insert(0, "the layer that stalls")
    layer_findings.sort(key=lambda finding: -abs(finding.added_time))
    return Evidence(
        before=before,
        alignment=alignment,
        total=total,
        total_finding=total_finding,
        phase_findings=phase_findings,
        weighty_phases=weighty_phases,
        tail=tail,
        layer_findings=layer_findings,
        suspects=suspects,
        unclear_layers=ops.unclear,
        common_causes=common_causes(after, causes_by_place),
        output_causes=of_outputs,
    )


def _alongside(
    before: RoundStats,
    after: RoundStats,
    total: TotalChange,
    phases: dict[str, TotalChange],
    sitting: Sitting,
) -> RoundStats:
    """Give the old side the usual times that follow from the estimated changes."""
    if sitting.exact:
        return before
    if not sitting.pairs and not are_one_capture(before.total, after.total):
        return before
    phase_shifts = {name: float(change.shown.estimate) for name, change in phases.items()}
    usual = brought_alongside(before, after.usual, float(total.shown.estimate), phase_shifts)
    return replace(before, usual=usual)
