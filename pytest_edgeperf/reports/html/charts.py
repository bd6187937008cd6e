"""The figures that the page's scripts draw and sort."""

from typing import Any

from pytest_edgeperf.compare.comparison import IMPROVED, REGRESSED
from pytest_edgeperf.reports.document import Result
from pytest_edgeperf.reports.gist import Line, middle, run_name
from pytest_edgeperf.reports.html.breakdowns import leaves

_MOST_BARS = 8


def data(result: Result) -> dict[str, Any]:
    profile, trend = result["profile"], result["trend"]
    steps = {run_name(c["to"]) for c in trend["changes"] if c["type"] == "step"} if trend else ()
    return {
        "unit": profile["unit"],
        "waterfall": waterfall(result),
        "distributions": result["distributions"] or [[], profile["quantiles"] or []],
        "trend": [
            {
                "label": run_name(run),
                "total": run["total"],
                "marked": run["verdict"] == REGRESSED or run_name(run) in steps,
            }
            for run in (trend["runs"] if trend else ())
        ],
        "ops": [_row(op, result) for op in profile["ops"]],
    }


def waterfall(result: Result) -> list[tuple[str, float]]:
    """What each layer adds to the total. The last bar makes them sum to its change."""
    if result["verdict"] not in (REGRESSED, IMPROVED):
        return []
    bars = [
        (f["layer"] or f["op"], (f["after"] or 0) - (f["before"] or 0))
        for f in result["findings"]
        if f["op"]
    ]
    if not bars:
        times = result["op_times"]
        bars = [
            (f"{op['layer'] or op['op']} (not sure)", times[op["id"]][1] - times[op["id"]][0])
            for op in leaves(result["profile"])
            if op["id"] in times
        ]
    bars = sorted((bar for bar in bars if bar[1]), key=lambda bar: -abs(bar[1]))[:_MOST_BARS]
    whole = result["total"]["after"] - result["total"]["before"]
    return [*bars, ("everything else", whole - sum(delta for _, delta in bars))]


def _row(op: dict[str, Any], result: Result) -> list[Any]:
    """In the order of the columns of the op table."""
    line = Line.of(op["source"], result)
    before, after = result["op_times"].get(op["id"], (None, None))
    return [
        op["layer"],
        op["op"],
        op["kind"],
        op["delegate"] or "CPU",
        None if op["mean"] is None else round(middle(op), 3),
        op["p95"] and round(op["p95"], 3),
        op["share"] and round(op["share"], 2),
        round(100 * (after / before - 1), 1) if before else None,
        line and line.where,
        op["basis"],
    ]
