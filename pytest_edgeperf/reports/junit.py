"""A result's figures as JUnit properties."""

from collections.abc import Iterator

from pytest_edgeperf.reports.overview import Overview
from pytest_edgeperf.reports.result import Result


def properties(result: Result) -> Iterator[tuple[str, object]]:
    overview, profile = Overview.of(result), result.profile
    known: dict[str, object] = {
        "verdict": result.verdict,
        "change": overview.change and round(overview.change, 4),
        "layer": overview.culprit,
        "source": overview.line and overview.line.where,
    }
    if profile and profile.total:
        for name in ("mean", "median", "p95"):
            known[f"total_{name}_{profile.unit}"] = getattr(profile.total, name)
    if profile:
        for name, metric in profile.other_metrics.items():
            known[f"{name}_{metric.unit}"] = metric.middle
    yield from ((key, value) for key, value in known.items() if value is not None)
    for own in result.budgets:
        figures = f"{own.measured:g} of {own.limit:g} {own.unit}"
        yield f"budget({own.subject}, {own.statistic})", figures
