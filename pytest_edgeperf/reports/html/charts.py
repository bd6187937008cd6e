"""The figures that the page's scripts draw and sort."""

from collections.abc import Iterator
from typing import Any

from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.baselines.trends import Trend
from pytest_edgeperf.compare.comparison import IMPROVED, REGRESSED
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports.html.breakdowns import share, traced
from pytest_edgeperf.reports.overview import Line
from pytest_edgeperf.reports.result import Result

_MOST_BARS = 8


def data(profile: ProfileSummary, result: Result) -> dict[str, Any]:
    return {
        "unit": profile.unit,
        "bars": _bars(result),
        "distributions": result.comparison.distributions or [[], profile.quantiles or []],
        "trend": _trend(result.trend) if result.trend and result.trend.runs[1:] else None,
        "timeline": [vars(window) for window in profile.timeline],
        "ops": list(_rows(profile, result)),
    }


def _bars(result: Result) -> list[tuple[str, float]]:
    """The time that each finding adds. A change that is not sure is noise, and is not drawn."""
    if result.verdict not in (REGRESSED, IMPROVED):
        return []
    bars = [
        (name_of(own), own.explains)
        for own in result.comparison.findings
        if own.op and own.explains
    ]
    return sorted(bars, key=lambda bar: -abs(bar[1]))[:_MOST_BARS] if bars[1:] else []


def _trend(trend: Trend) -> dict[str, Any]:
    paired = any(run.change is not None for run in trend.runs)
    return {
        "paired": paired,
        "layer": trend.layer if paired else None,
        "runs": [
            {
                "label": run.name,
                "total": run.change if paired else run.total,
                "layer": run.layer_change,
                "regressed": run.verdict == REGRESSED,
            }
            for run in trend.runs
        ],
    }


def _rows(profile: ProfileSummary, result: Result) -> Iterator[dict[str, Any]]:
    """Those of the op table. What no inner op accounts for has a row, so that the rows add up."""
    comparison, whole = result.comparison, traced(profile)
    changes, parents = comparison.op_changes, {op.parent for op in profile.ops}
    new = {
        (own.layer, own.phase): own.explains
        for own in comparison.findings
        if own.type in ("added", "fell_back")
    }
    for op in profile.ops:
        line, (before, after) = Line.of(op.source, result), comparison.op_times.get(op.id, (0, 0))
        added = None if op.id in changes or op.id in parents else new.get((op.layer, op.phase))
        row = {
            "layer": op.layer,
            "op": op.op,
            "phase": op.phase,
            "kind": op.kind,
            "place": op.delegate or "CPU",
            "time": None if op.mean is None else round(op.middle, 3),
            "p95": op.p95 and round(op.p95, 3),
            "share": None if op.mean is None else round(share([op], whole), 4),
            "change": "new"
            if added
            else round(100 * changes[op.id], 1)
            if op.id in changes
            else None,
            "gained": added or (round(after - before, 3) if op.id in changes else None),
            "source": line and line.where,
            "basis": op.basis,
            "inner": op.id not in parents,
        }
        yield {key: value for key, value in row.items() if value is not None}
        if op.rest:
            place = {key: row[key] for key in ("phase", "kind", "place") if row[key]}
            yield {
                **place,
                "op": f"the rest of {op.op}",
                "time": round(op.rest, 3),
                "share": round(100 * op.rest / whole, 4),
                "inner": True,
            }
