"""Reads logs and JSON, as tools print them and as people pass them on."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pytest_edgeperf.errors import TraceError
from pytest_edgeperf.profile.table import printable

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")

# "10:01:02.345"
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
# "2026-12-26T10:01:02.345Z", where the date and the zone are optional.
_TIMESTAMP = rf"(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}(?:Z|[+-]\d\d:?\d\d)?"
# What a log may put before each line that a tool printed.
_PREFIXES = (
    # logcat, in its threadtime, time and brief forms:
    # "12-26 10:01:02.345  4711  4711 I tag  :" or "I/tag  ( 4711):"
    rf"(?:(?:\d{{4}}-)?\d\d-\d\d {_TIME} (?: {{0,5}}\d+ ){{0,2}})?"
    r"[VDIWEF][ /][\w.-]{1,40} {0,20}(?:\( {0,5}\d+\))?:",
    # GitHub Actions and GitLab: "2026-12-26T10:01:02.345Z", to which GitLab adds " 01O"
    rf"{_TIMESTAMP}(?: \d\d[OE]\+?)?(?= |$)",
    # Jenkins, the kernel and serial terminals: "[10:01:02]" or "[   12.345678]"
    rf"\[(?:{_TIMESTAMP}| {{0,8}}\d+\.\d{{3,6}})\]",
    # Docker Compose: "bench-1  |"
    r"[\w-]{1,40}[-_]\d {1,20}\|(?= |$)",
    # A quotation: ">"
    r">(?= |$)",
)
# A log that went through several of those has a prefix from each.
_LINE_PREFIX = re.compile(rf"^(?:(?:{'|'.join(_PREFIXES)}) ?){{1,4}}", re.MULTILINE)

# How much of a log a message shows.
_LONGEST_QUOTED_LINE = 300
_MOST_COMPLAINTS = 6
_JSON_EXCERPT_LENGTH = 160
_JSON_EXCERPT_AFTER_ERROR = 60


def without_colour(text: str) -> str:
    """Return the text without a terminal's escape codes."""
    return _COLOUR.sub("", text)


def cleaned(text: str) -> str:
    """Return a log as its tool printed it: no colour or prefixes, and plain spaces and newlines."""
    text = without_colour(text)
    text = text.replace("\r\n", "\n")
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    return _LINE_PREFIX.sub("", text)


def lines_with(pattern: str, text: str) -> list[str]:
    """Return the lines in which the regular expression `pattern` is found, stripped."""
    wanted = re.compile(pattern)
    return [line.strip() for line in text.split("\n") if wanted.search(line)]


def quoted(lines: Iterable[str]) -> str:
    """Return lines of a log as an indented block, to end a message with."""
    block = []
    for line in lines:
        shown = printable(line[:_LONGEST_QUOTED_LINE].expandtabs())
        block.append(f"\n  | {shown}")
    return "".join(block)


def failed_run(name: str, complaints: list[str]) -> TraceError:
    """Return the error for the log `name` of a failed run, quoting its first complaints."""
    distinct = list(dict.fromkeys(complaints))
    return TraceError(f"{name} is of a run that failed:{quoted(distinct[:_MOST_COMPLAINTS])}")


def documents(
    text: str, opening: str, name: str, hook: Callable[[dict[str, Any]], Any] | None = None
) -> Iterator[Any]:
    """Yield each JSON document in `text`, whatever stands around it.

    A document starts where the regular expression `opening` matches. `name` is what messages call
    the text, and `hook` is the decoder's `object_hook`.
    """
    opening_pattern = re.compile(opening)
    decoder = json.JSONDecoder(strict=False, object_hook=hook)
    start = opening_pattern.search(text)
    while start:
        try:
            document, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise _invalid_json(text, name, error) from error
        yield document
        start = opening_pattern.search(text, end)


def _invalid_json(text: str, name: str, error: json.JSONDecodeError) -> TraceError:
    """Return an error that says whether the JSON ends early, or else where it is wrong."""
    if "}" not in text[error.pos :] or error.msg.startswith("Unterminated"):
        return TraceError(f"{name} is cut short in the middle of its JSON")
    line_start = text.rfind("\n", 0, error.pos) + 1
    line = text[line_start : error.pos + _JSON_EXCERPT_AFTER_ERROR].partition("\n")[0]
    excerpt = line[-_JSON_EXCERPT_LENGTH:].strip()
    return TraceError(
        f"{name} is not valid JSON at line {error.lineno}: {excerpt}\n"
        "Some tools do not escape a quote in a layer's name: if so, rename the layer."
    )
