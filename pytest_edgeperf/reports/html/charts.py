"""The figures that the page's scripts draw and sort."""

from typing import Any

from pytest_edgeperf.compare.comparison import IMPROVED, LATENCY, REGRESSED
from pytest_edgeperf.profile.summary import OpSummary, ProfileSummary
from pytest_edgeperf.reports.overview import Line
from pytest_edgeperf.reports.result import Result

_MOST_BARS = 8


def data(profile: ProfileSummary, result: Result) -> dict[str, Any]:
    trend, changes = result.trend, result.comparison.op_changes
    steps = {c.last.name for c in trend.changes if c.type == "step"} if trend else ()
    return {
        "unit": profile.unit,
        "waterfall": waterfall(profile, result),
        "distributions": result.comparison.distributions or [[], profile.quantiles or []],
        "trend": [
            {
                "label": run.name,
                "total": run.total,
                "marked": run.verdict == REGRESSED or run.name in steps,
            }
            for run in (trend.runs if trend else ())
        ],
        "ops": [_row(op, result, changes.get(op.id)) for op in profile.ops],
    }


def waterfall(profile: ProfileSummary, result: Result) -> list[tuple[str, float]]:
    """What each layer adds to the total. The last bar makes them sum to its change."""
    total = result.comparison.total
    if not total or result.verdict not in (REGRESSED, IMPROVED):
        return []
    if (result.comparison.decided_by or total).metric != LATENCY:
        return []
    bars = [(f.layer or f.op, f.explains) for f in result.comparison.findings if f.op]
    if not bars:
        times = result.comparison.op_times
        bars = [
            (f"{op.layer or op.op} (not sure)", times[op.id][1] - times[op.id][0])
            for op in profile.leaves
            if op.id in times
        ]
    bars = sorted((bar for bar in bars if bar[1]), key=lambda bar: -abs(bar[1]))[:_MOST_BARS]
    if not result.comparison.total_known or (result.comparison.decided_by or total).statistic:
        return bars
    return [*bars, ("everything else", total.explains - sum(delta for _, delta in bars))]


def _row(op: OpSummary, result: Result, change: float | None) -> list[Any]:
    """In the order of the columns of the op table."""
    line = Line.of(op.source, result)
    return [
        op.layer,
        op.op,
        op.kind,
        op.delegate or "CPU",
        None if op.mean is None else round(op.middle, 3),
        op.p95 and round(op.p95, 3),
        op.share and round(op.share, 2),
        None if change is None else round(100 * change, 1),
        line and line.where,
        op.basis,
    ]
