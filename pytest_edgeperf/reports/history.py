"""A trend as text."""

from collections.abc import Sequence

from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.trends import Change, Point, Trend
from pytest_edgeperf.profile.metric import metric_title, report_order
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable, table

_CAUSES = {
    "hardware": "The hardware changed there.",
    "board": "The model and its runtime stayed the same, so suspect the board.",
}
_LONGEST_BAR = 20


def change_in_words(change: Change, unit: str) -> str:
    """Describe a step or a creep, with its cause if that is known."""
    subject = change.layer or "The total"
    before = Quantity(change.before, unit)
    after = Quantity(change.after, unit)
    size = f"{change.change:+.0%} ({before} -> {after})"
    first_run = change.first.name
    last_run = change.last.name
    if change.type == "creep":
        text = f"{subject} crept {size} from {first_run} to {last_run}."
    else:
        text = f"{subject} stepped {size} at {last_run}; the run before was {first_run}."
    if change.cause in _CAUSES:
        text += f" {_CAUSES[change.cause]}"
    return text


def trend_as_text(key: Key, trend: Trend, last: int) -> str:
    """Return a table of the `last` latest runs, followed by the changes among all the runs."""
    title = key.test
    if key.name:
        title += f" ({key.name})"
    lines = [f"{printable(title)}: {len(trend.runs)} runs", _table_of(trend.runs[-last:], trend)]
    for change in trend.changes:
        lines.append(f"  {printable(change_in_words(change, trend.unit))}")
    if not trend.changes:
        lines.append("  No step or creep was found.")
    return "\n".join(lines)


def _table_of(runs: Sequence[Point], trend: Trend) -> str:
    measured: set[str] = set()
    for run in runs:
        measured.update(run.metrics)
    metric_names = sorted(measured, key=report_order)
    longest_total = max(run.total for run in runs) or 1

    rows = [["run", "branch", "verdict", *map(metric_title, metric_names), "total", ""]]
    for run in runs:
        metrics = [_metric_cell(run, name, trend) for name in metric_names]
        total = str(Quantity(run.total, trend.unit))
        bar = "#" * round(_LONGEST_BAR * run.total / longest_total)
        rows.append([run.name, run.branch or "", run.verdict or "", *metrics, total, bar])
    return table(rows)


def _metric_cell(run: Point, name: str, trend: Trend) -> str:
    if name not in run.metrics:
        return "-"
    return str(Quantity(run.metrics[name], trend.units[name]))
