"""The rows of the panel of the metrics beside the total, be they built in or added."""

from dataclasses import dataclass

from pytest_edgeperf.compare.message import metric_in_words
from pytest_edgeperf.profile.metric import metric_title, report_order
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports.result import Result


@dataclass(frozen=True)
class MetricRow:
    """One metric, in words."""

    title: str
    figures: str
    #: Whether the figures are the comparison's, and not the capture's.
    compared: bool


def metric_rows(profile: ProfileSummary, result: Result) -> list[MetricRow]:
    """List every metric with its change, or with the capture's figure if it was not compared."""
    changes = result.comparison.metrics
    captured = profile.other_metrics
    rows = []
    for name in sorted({*changes, *captured}, key=report_order):
        if name in changes:
            figures = metric_in_words(changes[name])
        else:
            figures = str(Quantity(captured[name].middle, captured[name].unit))
        rows.append(MetricRow(metric_title(name), figures, compared=name in changes))
    return rows
