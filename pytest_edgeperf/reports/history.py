"""A trend as text."""

from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.trends import Change, Trend
from pytest_edgeperf.profile.metric import metric_title, report_order
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable, table

_CAUSES = {
    "hardware": " The hardware changed there.",
    "board": " The model and its runtime stayed the same, so suspect the board.",
}


def change_in_words(change: Change, unit: str) -> str:
    was, now = Quantity(change.before, unit), Quantity(change.after, unit)
    size = f"{change.change:+.0%} ({was} -> {now})"
    first, last = change.first.name, change.last.name
    subject = change.layer or "The total"
    text = f"{subject} stepped {size} at {last}; the run before was {first}."
    if change.type == "creep":
        text = f"{subject} crept {size} from {first} to {last}."
    return text + _CAUSES.get(change.cause or "", "")


def trend_as_text(key: Key, trend: Trend, last: int) -> str:
    title = key.test + (f" ({key.name})" if key.name else "")
    runs, unit = trend.runs, trend.unit
    peak = max(run.total for run in runs[-last:]) or 1
    metrics = sorted({name for run in runs[-last:] for name in run.metrics}, key=report_order)
    rows = [("run", "branch", "verdict", *map(metric_title, metrics), "total", "")]
    for run in runs[-last:]:
        figures = (
            str(Quantity(run.metrics[name], trend.units[name])) if name in run.metrics else "-"
            for name in metrics
        )
        total = str(Quantity(run.total, unit)), "#" * round(20 * run.total / peak)
        rows.append((run.name, run.branch or "", run.verdict or "", *figures, *total))
    said = [change_in_words(change, unit) for change in trend.changes]
    lines = (f"  {printable(text)}" for text in said or ["No step or creep was found."])
    return "\n".join([f"{printable(title)}: {len(runs)} runs", table(rows), *lines])
