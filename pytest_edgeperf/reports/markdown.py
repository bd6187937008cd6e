"""A report for a pull-request comment."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_edgeperf.compare.message import metric_in_words
from pytest_edgeperf.compare.ranking_table import ranking_rows
from pytest_edgeperf.profile.metric import metric_title, report_order
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.reports.overview import Overview, counts, worst_first
from pytest_edgeperf.reports.result import Result

#: GitHub refuses a comment of over 65,536 characters.
MAX_BYTES = 60_000
_LONGEST_NAME, _LONGEST_MESSAGE = 200, 3000
# An underscore inside a word is the one sign that Markdown leaves alone.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(results: Sequence[Result]) -> str:
    overviews = worst_first(results)
    head = f"### edgeperf: {counts(overviews)}\n"
    if not overviews:
        return head
    head += "\n| Result | Test | Board | Model | Total | Layer |\n|---|---|---|---|---|---|\n"
    rows = _fitting(map(_row, overviews), MAX_BYTES // 2)
    text = head + "".join(rows)
    if hidden := overviews[len(rows) :]:
        text += f"\nNot shown: {counts(hidden)}. The HTML and JSON reports have them all.\n"
    return text + "".join(_fitting(_details(overviews), MAX_BYTES - len(text.encode())))


def _fitting(parts: Iterable[str], room: int) -> list[str]:
    taken = []
    for part in parts:
        if (room := room - len(part.encode())) < 0:
            break
        taken.append(part)
    return taken


def _code(text: str | None) -> str:
    """Inside this element GitHub also makes no mentions, issue links or emoji."""
    if not text:
        return ""
    short = printable(text)[:_LONGEST_NAME]
    return f"<code>{_MARKUP.sub(lambda sign: f'&#{ord(sign[0])};', short)}</code>"


def _row(overview: Overview) -> str:
    status = (
        f"{overview.sign} **{overview.status}**"
        if overview.bad
        else f"{overview.sign} {overview.status}"
    ) + ", over budget" * overview.also_over_budget
    about = (
        overview.culprit,
        overview.line and overview.line.where,
        overview.happened,
        overview.cause,
        overview.since,
    )
    result = overview.result
    other = result.comparison.compared_with
    against = other and " at ".join(filter(None, [other.model, (other.commit or "")[:10]]))
    cells = [
        status,
        *map(_code, (overview.title, result.board)),
        _code(result.model) + (f"<br>against {_code(against)}" if against else ""),
        _code(overview.total),
        "<br>".join(_code(text) for text in about if text),
    ]
    return f"| {' | '.join(cells)} |\n"


def _has_metrics(overview: Overview) -> bool:
    return bool(overview.result.comparison.metrics)


def _metrics_row(overview: Overview, names: Sequence[str]) -> str:
    metrics = overview.result.comparison.metrics
    figures = (metric_in_words(metrics[name]) if name in metrics else "" for name in names)
    return f"| {' | '.join(map(_code, (overview.title, overview.result.board, *figures)))} |\n"


def _details(overviews: Sequence[Overview]) -> Iterator[str]:
    # A test with several profiles has one message for them all.
    for test, message in dict.fromkeys(
        (overview.result.test, overview.message) for overview in overviews
    ):
        if message:
            text = "\n".join(map(printable, message[:_LONGEST_MESSAGE].split("\n")))
            yield (
                f"\n<details><summary>{_code(test)}</summary>\n\n"
                f"<pre>{html.escape(text, quote=False)}</pre>\n\n</details>\n"
            )
    for overview in (own for own in overviews if own.result.ranking):
        head, *cells = ranking_rows(overview.result.ranking)
        lines = [head, ["---"] * len(head), *(list(map(_code, row)) for row in cells)]
        yield f"\nRanking of {_code(overview.title)}:\n\n" + "".join(
            f"| {' | '.join(row)} |\n" for row in lines
        )
    compared = list(filter(_has_metrics, overviews))
    names = sorted({n for own in compared for n in own.result.comparison.metrics}, key=report_order)
    if rows := _fitting((_metrics_row(own, names) for own in compared), MAX_BYTES // 6):
        titles = " | ".join(metric_title(name).capitalize() for name in names)
        yield (
            "\n<details><summary>Other metrics</summary>\n\n"
            f"| Test | Board | {titles} |\n|{'---|' * (2 + len(names))}\n"
            f"{''.join(rows)}\n</details>\n"
        )
