"""A result's figures as JUnit properties."""

from collections.abc import Iterator

from pytest_edgeperf.reports.document import Result
from pytest_edgeperf.reports.gist import Gist


def properties(result: Result) -> Iterator[tuple[str, object]]:
    gist, profile = Gist.of(result), result["profile"] or {"total": None}
    known = {
        "verdict": result["verdict"],
        "change": gist.change and round(gist.change, 4),
        "layer": gist.culprit,
        "source": gist.line and gist.line.where,
    }
    for name in ("mean", "median", "p95") if profile["total"] else ():
        known[f"total_{name}_{profile['unit']}"] = profile["total"][name]
    yield from ((key, value) for key, value in known.items() if value is not None)
    for own in result["budgets"]:
        figures = f"{own['measured']:g} of {own['limit']:g} {own['unit']}"
        yield f"budget({own['subject']}, {own['statistic']})", figures
