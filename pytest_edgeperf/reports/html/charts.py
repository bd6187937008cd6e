"""The JSON that each result on the page holds, from which the scripts draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.baselines.trends import Trend
from pytest_edgeperf.compare.comparison import IMPROVED, REGRESSED
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports.html.op_table import OpRow, op_rows
from pytest_edgeperf.reports.result import Result

_MOST_BARS = 8


class Bar(NamedTuple):
    """The time that one layer's change adds. JSON holds it as a pair."""

    layer: str
    added_time: float


class TrendPoint(TypedDict):
    """One run in the chart of the history."""

    label: str
    #: The total's change in a paired trend, and otherwise its time.
    total: float | None
    #: The change of the guilty layer.
    layer: float | None
    regressed: bool


class TrendChart(TypedDict):
    """The chart of the history."""

    #: Whether it shows the changes that paired comparisons measured, and not stored times.
    paired: bool
    #: The guilty layer, which has a line of its own.
    layer: str | None
    runs: list[TrendPoint]


class ResultData(TypedDict):
    """All that the scripts know of one result."""

    unit: str
    bars: list[Bar]
    #: The quantiles of the total, before and after.
    distributions: Sequence[Sequence[float]]
    trend: TrendChart | None
    #: The fields of each `Window` of a sustained run.
    timeline: list[dict[str, Any]]
    ops: list[OpRow]


def data(profile: ProfileSummary, result: Result) -> ResultData:
    """Gather the figures of a result's charts and of its table of ops."""
    return ResultData(
        unit=profile.unit,
        bars=_bars(result),
        distributions=result.comparison.distributions or [[], profile.quantiles or []],
        trend=_trend_chart(result.trend),
        timeline=[vars(window) for window in profile.timeline],
        ops=op_rows(profile, result),
    )


def _bars(result: Result) -> list[Bar]:
    """List the largest findings. A change that is not sure is noise, and is not drawn."""
    if result.verdict not in (REGRESSED, IMPROVED):
        return []
    bars = []
    for finding in result.comparison.findings:
        if finding.op and finding.added_time:
            bars.append(Bar(name_of(finding), finding.added_time))
    # One bar has nothing to be compared with.
    if len(bars) < 2:
        return []
    bars.sort(key=lambda bar: -abs(bar.added_time))
    return bars[:_MOST_BARS]


def _trend_chart(trend: Trend | None) -> TrendChart | None:
    if trend is None or len(trend.runs) < 2:
        return None
    paired = any(run.change is not None for run in trend.runs)
    points = []
    for run in trend.runs:
        point = TrendPoint(
            label=run.name,
            total=run.change if paired else run.total,
            layer=run.layer_change,
            regressed=run.verdict == REGRESSED,
        )
        points.append(point)
    return TrendChart(paired=paired, layer=trend.layer if paired else None, runs=points)
