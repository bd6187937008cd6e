"""Scores that a test has recorded. They are exact, so they are compared without any pairs."""

from dataclasses import replace

from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.metrics import metric_changes, with_metrics_judged
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed


def with_scores(
    comparison: Comparison, before: RoundStats, after: RoundStats, has_same_samples: bool
) -> Comparison:
    """Add the change of each score that both sides have, unless their samples differ."""
    names = [metric.name for metric in after.metrics if metric.is_score]
    metrics = {name: change for name, change in comparison.metrics.items() if name not in names}
    if names and has_same_samples:
        changes = metric_changes(before, after, Sitting(), {})
        metrics |= {name: changes[name] for name in names if name in changes}
    return replace(comparison, metrics=metrics)


def check_scores_comparable(
    before: RoundStats, after: RoundStats, tolerances: Tolerances, has_same_samples: bool
) -> None:
    """Raise CheckFailed if a score is to be judged, and cannot be."""
    for metric in after.metrics:
        limit = tolerances.limit_of(metric)
        if not (metric.is_score and limit):
            continue
        if metric not in before.metrics:
            if limit.is_named:
                raise CheckFailed(
                    f"metrics= names {metric.name}, which the other side does not hold"
                )
        elif before.values_of(metric) is None:
            raise CheckFailed(f"the other side has the {metric.title} in another unit")
        elif not has_same_samples:
            raise CheckFailed(
                f"the other side's {metric.title} is of other samples, so it cannot be compared"
            )


def with_scores_judged(
    comparison: Comparison, after: RoundStats, tolerances: Tolerances
) -> Comparison:
    limits = {}
    for metric in after.metrics:
        limit = tolerances.limit_of(metric)
        if metric.is_score and limit and metric.name in comparison.metrics:
            limits[metric.name] = limit
    return with_metrics_judged(comparison, limits) if limits else comparison
