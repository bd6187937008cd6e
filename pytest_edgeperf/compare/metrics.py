"""The metrics beside the latency. All are compared, and those that a test names are judged."""

from collections.abc import Collection, Mapping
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
from pytest_edgeperf.compare.effect import (
    Effect,
    exact_effect,
    interleaved_effect,
    log_times,
    same_as_stored,
    typical,
    unpaired_effect,
)
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.errors import CheckFailed, suggest
from pytest_edgeperf.profile.profile import OTHER_METRICS, Metric
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats


def read_limits(given: object) -> dict[str, float]:
    """The argument `metrics`, as fractions."""
    if not isinstance(given, Mapping):
        raise CheckFailed('metrics= takes a tolerance for each, as in {"peak_memory": "10%"}')
    limits = {}
    for name, text in given.items():
        if name not in OTHER_METRICS:
            raise CheckFailed(f"{name!r} is no metric. {suggest(str(name), OTHER_METRICS)}")
        limits[name] = Quantity.parse(text, "%").value / 100
        if not limits[name] and not OTHER_METRICS[name].exact:
            raise CheckFailed(f"a tolerance of 0% can never be ruled out: {name} always varies")
    return limits


def check_measured(names: Collection[str], stats: RoundStats, side: str) -> None:
    for name in names:
        if name not in stats.metrics:
            raise CheckFailed(f"metrics= names {name}, which {side} does not hold")


def metric_changes(
    before: RoundStats, after: RoundStats, drift: float | None, phases: Mapping[str, Finding]
) -> dict[str, MetricChange]:
    """`drift` is None for paired rounds."""
    changes = {}
    for name, metric in OTHER_METRICS.items():
        if name in before.metrics and name in after.metrics:
            old, new = before.metrics[name], after.metrics[name]
            effect = _effect(metric, old, new, drift, before.exact and after.exact)
            change, low, high = np.expm1([effect.estimate, effect.low, effect.high]).tolist()
            if (phase := phases.get(metric.phase or "")) and phase.interval:
                # It is that phase by another name, so it must not get a second estimate.
                ratios = 1 + np.array([phase.change, *phase.interval])
                change, *ends = (ratios ** (-1 if metric.more_is_better else 1) - 1).tolist()
                low, high = sorted(ends)
            changes[name] = MetricChange(
                before=typical(old),
                after=typical(new),
                change=change,
                interval=(low, high) if np.isfinite(high) else None,
                unit=metric.unit or after.unit,
            )
    return changes


def _effect(metric: Metric, old: Floats, new: Floats, drift: float | None, exact: bool) -> Effect:
    same = same_as_stored(old, new)
    old, new = log_times(old), log_times(new)
    if metric.exact or exact:
        return exact_effect(old, new)
    if same:
        return exact_effect(old, old)
    if drift is not None:
        own = drift if metric.unit is None else min(drift, risks.DRIFT_OF_MEMORY)
        return unpaired_effect(old, new, risks.FALSE_ALARMS, own)
    if len(old) != len(new) or len(old) < 3:
        return Effect(np.array(np.median(new) - np.median(old)), np.array(np.inf))
    return interleaved_effect(old, new, risks.ALPHA_METRIC)


def with_metrics_judged(comparison: Comparison, limits: Mapping[str, float]) -> Comparison:
    """By the same rules as the total."""
    worse, better, undecided = [], [], []
    for name, limit in limits.items():
        own = comparison.metrics[name]
        change, (low, high) = own.change, own.interval or (-1, np.inf)
        if OTHER_METRICS[name].more_is_better:
            change, low, high = -change, -high, -low
        words = ("larger", "smaller") if own.unit == "bytes" else ("slower", "faster")
        figures = {key: value for key, value in vars(own).items() if key != "unit"}
        if low > 0 and change > limit:
            worse.append(Finding(type=words[0], metric=name, **figures))
        elif high < 0 and (1 + change) * (1 + limit) < 1:
            better.append(Finding(type=words[1], metric=name, **figures))
        elif change > limit or high > 2 * limit:
            undecided.append(name)
    verdict, decided_by, settled = comparison.verdict, comparison.decided_by, comparison.settled
    if verdict != REGRESSED:
        if worse:
            verdict, decided_by, settled = REGRESSED, worse[0], True
        elif undecided:
            verdict, decided_by, settled = INCONCLUSIVE, None, False
        elif better and verdict == UNCHANGED:
            verdict, decided_by = IMPROVED, better[0]
    return replace(
        comparison,
        verdict=verdict,
        decided_by=decided_by,
        settled=settled,
        findings=(*(f for f in comparison.findings if f.metric not in limits), *worse, *better),
        undecided=tuple(undecided),
    )
