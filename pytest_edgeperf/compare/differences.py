"""Metrics that may be zero or less, such as a score or missed deadlines, and so have no ratio."""

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.comparison import MetricChange
from pytest_edgeperf.compare.effect import paired_effect
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.profile.metric import Metric, significant
from pytest_edgeperf.profile.samples import Floats


def difference_of(metric: Metric, before: float, after: float, margin: float = 0.0) -> MetricChange:
    """Describe two figures whose difference is known to within a margin."""
    assert metric.unit
    difference = significant(after - before)
    change = None
    interval = None
    if before > 0:
        change = after / before - 1
        interval = (change - margin / before, change + margin / before)
    return MetricChange(
        before=before,
        after=after,
        change=change,
        interval=interval,
        unit=metric.unit,
        better=metric.better,
        resolution=metric.resolution,
        difference=(difference - margin, difference + margin),
    )


def change_by_difference(
    metric: Metric, old: Floats, new: Floats, sitting: Sitting
) -> MetricChange:
    """Compare the figures that each side's rounds gave."""
    before = significant(float(old.mean()))
    after = significant(float(new.mean()))
    if metric.exact or old is new or (not sitting.pairs and np.array_equal(old, new)):
        return difference_of(metric, before, after)
    if not sitting.pairs or len(old) != len(new):
        # Nothing tells how far they would have differed by chance.
        return difference_of(metric, before, after, margin=2 * max(before, after))
    prior = sitting.prior(risks.SCATTER_OF_DIFFERENCE)
    effect = paired_effect(new - old, risks.ALPHA_METRIC, prior=prior)
    # That estimate leaves out the pairs that a burst of noise hit, and the means do not.
    margin = float(effect.margin + abs(after - before - effect.estimate))
    return difference_of(metric, before, after, min(margin, 100.0))


def with_after(figures: MetricChange, metric: Metric, after: float) -> MetricChange:
    """Restate a change for a new side that has had further rounds."""
    assert figures.difference
    low, high = figures.difference
    return difference_of(metric, figures.before, after, margin=(high - low) / 2)
