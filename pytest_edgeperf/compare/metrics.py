"""The metrics beside the latency. All are compared, and those with a tolerance are judged."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Comparison,
    Finding,
    MetricChange,
)
from pytest_edgeperf.compare.differences import change_by_difference
from pytest_edgeperf.compare.effect import (
    Effect,
    exact_effect,
    interleaved_effect,
    unpaired_effect,
)
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.compare.tolerances import Limit
from pytest_edgeperf.profile.metric import (
    COLD_START,
    Metric,
    metric_title,
    report_order,
    significant,
)
from pytest_edgeperf.profile.samples import Floats
from pytest_edgeperf.profile.units import scale_of

# Zero has no logarithm, so it counts as this part of the largest value.
_NEARLY_NOTHING = 1e-9
# The kinds of unit in which a worse figure is called slower, and not larger or smaller.
_OF_SPEED = ("us", "cycles", "ticks", "tokens/s", "Hz")


def metric_changes(
    before: RoundStats, after: RoundStats, sitting: Sitting, phases: Mapping[str, Finding]
) -> dict[str, MetricChange]:
    """Work out the change of each metric that both sides hold."""
    changes = {}
    for metric in sorted(after.metrics, key=lambda metric: report_order(metric.name)):
        old = before.values_of(metric)
        new = after.metrics[metric]
        if old is None:
            continue
        if metric.by_difference:
            changes[metric.name] = change_by_difference(metric, old, new, sitting)
            continue
        old_median = significant(float(np.median(old)))
        new_median = significant(float(np.median(new)))
        phase = phases.get(metric.phase or "")
        if phase and phase.interval:
            # It is that phase by another name, so it must not get a second estimate.
            ratios = 1 + np.array([phase.change, *phase.interval])
            if metric.better == "higher":
                ratios = 1 / ratios
            ratio, *ends = ratios.tolist()
            figures = Finding(type="", interval=(min(ends) - 1, max(ends) - 1))
            figures = figures.with_figures(new_median / ratio, new_median)
        else:
            effect = _effect(metric, old, new, sitting)
            is_estimate = sitting.pairs and effect.margin > 0
            if old_median and new_median and (is_estimate or effect.estimate == 0):
                old_median = significant(new_median / float(np.exp(effect.estimate)))
            figures = effect.finding(old_median, new_median)
        changes[metric.name] = MetricChange(
            before=figures.before or 0.0,
            after=new_median,
            change=figures.change,
            interval=figures.interval,
            unit=metric.unit or after.unit,
            better=metric.better,
            resolution=metric.resolution,
        )
    return changes


def _effect(metric: Metric, old: Floats, new: Floats, sitting: Sitting) -> Effect:
    floor = _NEARLY_NOTHING * max(old.max(), new.max()) or 1.0
    old_logs = np.log(np.maximum(old, floor))
    new_logs = np.log(np.maximum(new, floor))
    if metric.exact or sitting.exact:
        return exact_effect(old_logs, new_logs)
    if _are_one_capture(metric, old, new):
        return exact_effect(old_logs, old_logs)
    if not sitting.pairs:
        drift = min(sitting.drift, risks.DRIFT_OF_MEMORY) if metric.steady else sitting.drift
        return unpaired_effect(old_logs, new_logs, risks.FALSE_ALARMS, drift)
    if len(old) != len(new) or len(old) < risks.PAIRS_TO_CONFIRM_A_CAUSE:
        return Effect(np.array(np.median(new_logs) - np.median(old_logs)), np.array(np.inf))
    scatter = risks.SCATTER_OF_STEADY_METRIC if metric.steady else risks.SCATTER_OF_METRIC
    prior = replace(sitting, pairs=len(old)).prior(scatter)
    return interleaved_effect(old_logs, new_logs, risks.ALPHA_METRIC, prior=prior)


def _are_one_capture(metric: Metric, old: Floats, new: Floats) -> bool:
    """Tell whether the values differ only by the rounding of a baseline."""
    rounding = 0.51 * metric.resolution
    return old.shape == new.shape and np.allclose(old, new, rtol=1e-10, atol=rounding)


def with_metrics_judged(comparison: Comparison, limits: Mapping[str, Limit]) -> Comparison:
    """Hold metrics against their tolerances by the same rules as the total, and set the verdict."""
    worse: list[Finding] = []
    better: list[Finding] = []
    undecided = []
    suspects = []
    for name, limit in limits.items():
        figures = comparison.metrics[name]
        if figures.change is None and figures.difference is None:
            # Nothing is a ratio of zero, so any difference that the metric can tell apart counts.
            if figures.after > 0 and figures.after >= limit.floor:
                is_worse = figures.better == "lower"
                findings = worse if is_worse else better
                findings.append(_finding(name, figures, is_worse))
            continue
        worsening, least, most = _worsening(figures)
        if figures.difference:
            tolerance = significant(max(limit.fraction * abs(figures.before), limit.floor))
            is_far_better = -worsening > tolerance
        else:
            tolerance = max(limit.fraction, limit.floor / figures.before)
            is_far_better = (1 + worsening) * (1 + tolerance) < 1
        looks_worse = worsening > tolerance
        may_be_far_worse = most > 2 * tolerance
        # Nobody gets a cold start without asking for it.
        is_asked_for = name == COLD_START.name
        if least > 0 and looks_worse:
            worse.append(_finding(name, figures, is_worse=True))
        elif most < 0 and is_far_better:
            better.append(_finding(name, figures, is_worse=False))
        elif (looks_worse and is_asked_for) or (
            limit.is_named and (looks_worse or may_be_far_worse)
        ):
            undecided.append(name)
        elif looks_worse or (is_asked_for and may_be_far_worse):
            # Like a layer that only looks slower, it gets more pairs, but cannot hold up a verdict.
            suspects.append(name)

    others = [finding for finding in comparison.findings if finding.metric not in limits]
    still_undecided = [name for name in comparison.undecided if name not in limits]
    judged = replace(
        comparison, findings=(*others, *worse, *better), undecided=(*still_undecided, *undecided)
    )
    if comparison.verdict == REGRESSED:
        return judged
    if worse:
        return replace(judged, verdict=REGRESSED, decided_by=worse[0], open_questions=())
    judged = replace(judged, open_questions=(*judged.open_questions, *map(question_on, suspects)))
    if undecided:
        titles = map(question_on, undecided)
        return replace(
            judged,
            verdict=INCONCLUSIVE,
            decided_by=None,
            open_questions=(*titles, *judged.open_questions),
            only_layers_open=False,
        )
    if better and comparison.verdict == UNCHANGED:
        return replace(judged, verdict=IMPROVED, decided_by=better[0])
    return judged


def question_on(metric: str) -> str:
    """Return what stands for a metric among a comparison's open questions."""
    return f"the {metric_title(metric)}"


def _worsening(figures: MetricChange) -> tuple[float, float, float]:
    """Return the change or the difference with its least and its most, so that more is worse."""
    if figures.difference:
        low, high = figures.difference
        change = (low + high) / 2
    else:
        assert figures.change is not None
        low, high = figures.interval or (-np.inf, np.inf)
        change = figures.change
    if figures.better == "higher":
        return -change, -high, -low
    return change, low, high


def _finding(name: str, figures: MetricChange, is_worse: bool) -> Finding:
    if scale_of(figures.unit).base in _OF_SPEED and not figures.difference:
        kind = "slower" if is_worse else "faster"
    else:
        kind = "larger" if figures.after > figures.before else "smaller"
    return Finding(
        type=kind,
        metric=name,
        before=figures.before,
        after=figures.after,
        change=figures.change,
        interval=figures.interval,
    )
