"""A trend as text."""

from typing import Any

from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable, table
from pytest_edgeperf.reports.gist import run_name

_CAUSES = {
    "hardware": " The hardware changed there.",
    "board": " The model and its runtime stayed the same, so suspect the board.",
}


def change_in_words(change: dict[str, Any], unit: str) -> str:
    was, now = (Quantity(change[key], unit) for key in ("before", "after"))
    size = f"{change['change']:+.0%} ({was} -> {now})"
    first, last = run_name(change["from"]), run_name(change["to"])
    subject = change["layer"] or "The total"
    text = f"{subject} stepped {size} at {last}; the run before was {first}."
    if change["type"] == "creep":
        text = f"{subject} crept {size} from {first} to {last}."
    return text + _CAUSES.get(change["cause"], "")


def trend_as_text(series: dict[str, Any], last: int) -> str:
    title = series["test"] + (f" ({series['name']})" if series["name"] else "")
    runs, unit = series["runs"], series["unit"]
    peak = max(run["total"] for run in runs[-last:]) or 1
    rows = [
        (
            run_name(run),
            run["branch"] or "",
            run["verdict"] or "",
            str(Quantity(run["total"], unit)),
            "#" * round(30 * run["total"] / peak),
        )
        for run in runs[-last:]
    ]
    said = [change_in_words(change, unit) for change in series["changes"]]
    lines = (f"  {printable(text)}" for text in said or ["No step or creep was found."])
    return "\n".join([f"{printable(title)}: {len(runs)} runs", table(rows), *lines])
