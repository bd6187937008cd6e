"""A report for a pull-request comment."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.reports.document import Result
from pytest_edgeperf.reports.gist import Gist, tally, worst_first

#: GitHub refuses a comment of over 65,536 characters.
MAX_BYTES = 60_000
_LONGEST_NAME, _LONGEST_MESSAGE = 200, 3000
# An underscore inside a word is the one sign that Markdown leaves alone.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(results: Sequence[Result]) -> str:
    gists = worst_first(results)
    head = f"### edgeperf: {tally(gists)}\n"
    if not gists:
        return head
    head += "\n| Result | Test | Board | Model | Total | Layer |\n|---|---|---|---|---|---|\n"
    rows = _fitting(map(_row, gists), MAX_BYTES // 2)
    text = head + "".join(rows)
    if hidden := gists[len(rows) :]:
        text += f"\nNot shown: {tally(hidden)}. The HTML and JSON reports have them all.\n"
    return text + "".join(_fitting(_details(gists), MAX_BYTES - len(text.encode())))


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


def _row(gist: Gist) -> str:
    status = f"{gist.sign} **{gist.status}**" if gist.bad else f"{gist.sign} {gist.status}"
    about = (gist.culprit, gist.line and gist.line.where, gist.happened, gist.since)
    names = gist.title, gist.result["board"], gist.result["model"], gist.total
    cells = [status, *map(_code, names), "<br>".join(_code(text) for text in about if text)]
    return f"| {' | '.join(cells)} |\n"


def _details(gists: Sequence[Gist]) -> Iterator[str]:
    # A test with several profiles has one message for them all.
    for test, message in dict.fromkeys((gist.result["test"], gist.message) for gist in gists):
        if message:
            text = "\n".join(map(printable, message[:_LONGEST_MESSAGE].split("\n")))
            yield (
                f"\n<details><summary>{_code(test)}</summary>\n\n"
                f"<pre>{html.escape(text, quote=False)}</pre>\n\n</details>\n"
            )
