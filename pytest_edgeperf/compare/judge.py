"""Verdicts. docs/verdicts.md and docs/method.md give the rules in words."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from pytest_edgeperf.compare.causes import SAME_GRAPH, with_setup
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Cause,
    Comparison,
    Finding,
)
from pytest_edgeperf.compare.evidence import Evidence, gather_evidence
from pytest_edgeperf.compare.metrics import metric_changes, with_metrics_judged
from pytest_edgeperf.compare.rounds import RoundStats, condensed_inputs
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.compare.tails import stalls_more
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.op import OPERATOR_CALL
from pytest_edgeperf.profile.settings import changed_settings

_MOST_DIFFERENCES = 4
_MOST_SUSPECTS_NAMED = 2
# A total whose interval reaches further than this is called unknown.
_WIDEST_TELLING = 0.25
# The rows of a trace need not add up to its total. They do if they miss it by no more than this.
_SUMS_AGREE = 0.02


class _Decision(NamedTuple):
    """A verdict, and the finding that made it `regressed` or `improved`."""

    verdict: str
    decided_by: Finding | None = None
    #: The layers that alone keep an `inconclusive` comparison from passing.
    unclear_layers: tuple[str, ...] = ()


def judge(
    before: RoundStats,
    after: RoundStats,
    tolerances: Tolerances,
    paired: bool,
    turns: bool = False,
    foreseen: frozenset[str] = frozenset(),
) -> Comparison:
    """Compare two sides, and give the verdict.

    Args:
        before: The figures of the other side.
        after: The figures of the side that is judged.
        tolerances: How much worse each figure may get.
        paired: Whether the rounds were run in pairs. If not, the board may have drifted.
        turns: Whether the sides took turns within each pair.
        foreseen: The ids of the ops that earlier captures of both sides showed to have more work.
    """
    check_comparable(before, after)
    metric_limits = tolerances.metric_limits(before, after)

    sitting = Sitting(
        pairs=after.rounds if paired else None,
        turns=turns,
        drift=tolerances.drift,
        exact=before.exact and after.exact,
        foreseen=foreseen,
    )
    if not sitting.exact and not tolerances.total:
        raise CheckFailed("a tolerance of 0% can never be ruled out: timings always vary")
    evidence = gather_evidence(before, after, tolerances, sitting)
    layers_decide = tolerances.op is not None
    verdict, decided_by, unclear_layers = _decide(evidence, layers_decide, paired)
    findings = _findings_in_order(evidence, verdict)
    if verdict != REGRESSED:
        _check_no_hidden_fallback(after, findings)
    total = evidence.total_finding
    overall_questions = _overall_questions(evidence, verdict)
    layer_questions = _layer_questions(evidence, verdict, layers_decide)
    if unclear_layers:
        layer_questions = list(unclear_layers[:_MOST_SUSPECTS_NAMED])

    comparison = Comparison(
        verdict=verdict,
        paired=paired,
        turns=turns,
        decided_by=decided_by,
        findings=findings,
        total=total,
        total_known=evidence.total.has_changed or verdict == UNCHANGED or _is_telling(total),
        unit=after.unit,
        statistic=after.usual_statistic,
        rounds=after.rounds,
        detectable=evidence.total.detectable,
        longest_period=_longest_period(after) if paired and not sitting.exact else None,
        common_causes=evidence.common_causes,
        open_questions=(*overall_questions, *layer_questions),
        only_layers_open=not (overall_questions or unclear_layers),
        unclear_layers=unclear_layers,
        stalls_suspected=evidence.tail.may_be_slower and stalls_more(before.total, after.total),
        notes=_notes(before, after, verdict, findings),
        distributions=(before.quantiles, after.quantiles),
        op_times=_op_times(evidence.before, after, evidence.alignment.pairs),
        outside_ops=_outside_ops(evidence.before, after),
        phases=evidence.phase_findings,
        metrics=metric_changes(before, after, sitting, evidence.phase_findings),
    )
    causes = [*_setting_causes(before, after), *evidence.output_causes]
    return with_setup(with_metrics_judged(comparison, metric_limits), causes)


def _check_no_hidden_fallback(after: RoundStats, findings: Iterable[Finding]) -> None:
    """Raise CheckFailed if a layer is gone from a trace that would not show it on the CPU."""
    if not after.left_out or any(op.kind == OPERATOR_CALL for op in after.ops):
        return
    for finding in findings:
        if finding.type == "removed":
            raise CheckFailed(
                f"{finding.layer or finding.op} was removed or fell back, and the trace cannot "
                f"tell which. It leaves out {after.left_out}."
            )


def _setting_causes(before: RoundStats, after: RoundStats) -> list[Cause]:
    causes = []
    for name, (old, new) in changed_settings(before.settings, after.settings).items():
        causes.append(Cause("option", f"{name}={old}", f"{name}={new}"))
    return causes


def fails_a_comparison(finding: Finding) -> bool:
    return finding.type in ("slower", "fell_back") or finding.splits_partition


def _is_faster(finding: Finding) -> bool:
    return finding.type == "faster"


def _decide(evidence: Evidence, layers_decide: bool, paired: bool) -> _Decision:
    """Weigh the evidence. Nothing passes until a slowdown is ruled out."""
    if slowdown := _deciding_finding(evidence, layers_decide, fails_a_comparison):
        return _Decision(REGRESSED, slowdown)
    # A tail that is surely slower fails a comparison, but one too noisy to judge lets it pass.
    changes = [evidence.total, *evidence.weighty_phases.values()]
    if not all(change.is_cleared for change in changes):
        return _Decision(INCONCLUSIVE)
    if paired and layers_decide and evidence.unclear_layers:
        return _Decision(INCONCLUSIVE, unclear_layers=tuple(evidence.unclear_layers))
    if speedup := _deciding_finding(evidence, layers_decide, _is_faster):
        return _Decision(IMPROVED, speedup)
    # A layer that looks slower gets more pairs. Unpaired figures can get no more.
    has_open_layer = layers_decide and bool(evidence.suspects)
    if not paired and (has_open_layer or evidence.total.looks_faster):
        return _Decision(INCONCLUSIVE)
    return _Decision(UNCHANGED)


def _deciding_finding(
    evidence: Evidence, layers_decide: bool, counts: Callable[[Finding], bool]
) -> Finding | None:
    """Pick the finding that a verdict would rest on, of those that count.

    That is the first layer, unless the whole model changed too and that layer is the lesser part.
    """
    overall = next(filter(counts, evidence.overall_findings), None)
    layer = next(filter(counts, evidence.layer_findings), None)
    if layer is None or not layers_decide:
        return overall
    if overall is None or layer.type == "fell_back" or layer.splits_partition:
        return layer
    if layer.statistic or abs(layer.added_time) < abs(overall.added_time) / 2:
        return overall
    return layer


def _findings_in_order(evidence: Evidence, verdict: str) -> tuple[Finding, ...]:
    """List the ops' findings and then the others. In a regression, good news comes last."""
    findings = evidence.layer_findings + evidence.overall_findings
    if verdict == REGRESSED:
        findings.sort(key=lambda finding: finding.type in ("faster", "removed"))
    return tuple(findings)


def _overall_questions(evidence: Evidence, verdict: str) -> list[str]:
    """Name what more rounds could still change the verdict by, other than single layers."""
    if verdict == REGRESSED:
        return []
    questions = []
    total = evidence.total
    if not total.is_cleared or (total.looks_faster and verdict == UNCHANGED):
        questions.append("the total")
    for name, change in evidence.weighty_phases.items():
        if not change.is_cleared:
            questions.append(f"the phase {name}")
    if evidence.tail.may_be_slower:
        questions.append("the slowest inferences")
    return questions


def _layer_questions(evidence: Evidence, verdict: str, layers_decide: bool) -> list[str]:
    """Name the layers that more rounds could show to fail the comparison, or to be its cause."""
    matters = not _is_explained(evidence) if verdict == REGRESSED else layers_decide
    return evidence.suspects[:_MOST_SUSPECTS_NAMED] if matters else []


def _is_explained(evidence: Evidence) -> bool:
    """Tell whether layers account for a slowdown. A few small new ones do not, if it is large."""
    if evidence.common_causes or evidence.output_causes:
        return True
    added_times = []
    for finding in evidence.layer_findings:
        if finding.op and fails_a_comparison(finding):
            return True
        if finding.type == "added":
            added_times.append(finding.added_time)
    if not added_times:
        return False
    slowdown = next(iter(evidence.overall_findings), evidence.total_finding)
    return sum(added_times) >= slowdown.added_time / 2


def _longest_period(stats: RoundStats) -> int | None:
    samples = stats.total_samples
    if samples is None or samples.stated is not None:
        return None
    return max(samples.round_sizes)


def _outside_ops(before: RoundStats, after: RoundStats) -> tuple[float, float] | None:
    """Return the time that is in no op, if with the ops it makes up the total on both sides."""
    for stats in (before, after):
        usual = stats.usual
        if None not in usual.outside_ops or not usual.total:
            return None
        in_ops = sum(usual.ops.get(op.id, 0) for op in stats.ops if op.parent is None)
        if abs((in_ops + usual.outside_ops[None]) / usual.total - 1) > _SUMS_AGREE:
            return None
    return before.usual.outside_ops[None], after.usual.outside_ops[None]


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
    """Return the usual times before and after, by the id of each op that both sides timed."""
    times = {}
    for old_index, new_index in pairs:
        old_id = before.ops[old_index].id
        new_id = after.ops[new_index].id
        if old_id in before.usual.ops and new_id in after.usual.ops:
            times[new_id] = (before.usual.ops[old_id], after.usual.ops[new_id])
    return times


def identical(stats: RoundStats) -> Comparison:
    """Return the comparison of two sides that are both the one thing that `stats` measured."""
    usual = stats.usual
    phases = {name: _no_change(time, name) for name, time in usual.phases.items()}
    return Comparison(
        verdict=UNCHANGED,
        paired=True,
        identical=True,
        total=_no_change(usual.total),
        phases=phases,
        metrics=metric_changes(stats, stats, Sitting(), phases),
        unit=stats.unit,
        statistic=stats.usual_statistic,
        detectable=0.0,
        distributions=(stats.quantiles, stats.quantiles),
        op_times={op_id: (time, time) for op_id, time in usual.ops.items()},
        outside_ops=_outside_ops(stats, stats),
    )


def _no_change(time: float | None, phase: str | None = None) -> Finding:
    return Finding(type="faster", interval=(0.0, 0.0), phase=phase).with_figures(time, time)


def _is_telling(total: Finding) -> bool:
    """Tell whether the total's interval is narrow enough to be worth giving."""
    if total.interval is None or total.change is None:
        return False
    _, high = total.interval
    return (1 + high) / (1 + total.change) - 1 <= _WIDEST_TELLING


def check_comparable(before: RoundStats, after: RoundStats) -> None:
    """Raise CheckFailed if the sides have different units, or were given different inputs."""
    if before.unit != after.unit:
        raise CheckFailed(f"figures in {after.unit} cannot be compared with ones in {before.unit}")
    old = "; ".join(condensed_inputs(before.inputs) or ())
    new = "; ".join(condensed_inputs(after.inputs) or ())
    if old and new and old != new:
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
