"""Which inconclusive comparisons are no verdict, and so fail a test."""

from pytest_edgeperf.compare.comparison import INCONCLUSIVE, Comparison
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.compare.tolerances import Tolerances


def is_no_verdict(comparison: Comparison, tolerances: Tolerances) -> bool:
    """Tell whether a comparison left open what it was there to decide.

    Stored figures can hardly ever rule a slowdown out. They pass if they show none, or if the
    drift that the test states explains it.
    """
    if comparison.verdict != INCONCLUSIVE:
        return False
    if comparison.paired:
        return True
    return not tolerances.is_drift_stated and _looks_worse(comparison, tolerances)


def _looks_worse(comparison: Comparison, tolerances: Tolerances) -> bool:
    total = comparison.total
    assert total
    for figures in (total, *comparison.phases.values()):
        is_weighty = (figures.after or 0) >= LEAST_SHARE * (total.after or 0)
        if is_weighty and (figures.change or 0) > tolerances.total:
            return True
    for name in comparison.undecided:
        metric = comparison.metrics[name]
        worsening = (metric.change or 0) * (1 if metric.better == "lower" else -1)
        if worsening > (tolerances.metrics.get(name) or 0):
            return True
    return False
