"""Logs, tables and JSON, as tools print them and as people pass them on."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pytest_edgeperf.errors import TraceError
from pytest_edgeperf.profile.table import printable

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = rf"(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}(?:Z|[+-]\d\d:?\d\d)?"
_PREFIXES = (
    # logcat, in its threadtime, time and brief forms
    rf"(?:(?:\d{{4}}-)?\d\d-\d\d {_TIME} (?: {{0,5}}\d+ ){{0,2}})?"
    r"[VDIWEF][ /][\w.-]{1,40} {0,20}(?:\( {0,5}\d+\))?:",
    # GitHub Actions, GitLab and Jenkins; the kernel and serial terminals; Compose; a quotation
    rf"{_STAMP}(?: \d\d[OE]\+?)?(?= |$)",
    rf"\[(?:{_STAMP}| {{0,8}}\d+\.\d{{3,6}})\]",
    r"[\w-]{1,40}[-_]\d {1,20}\|(?= |$)",
    r">(?= |$)",
)
_PREFIX = re.compile(rf"^(?:(?:{'|'.join(_PREFIXES)}) ?){{1,4}}", re.MULTILINE)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def cleaned(text: str) -> str:
    return _PREFIX.sub("", without_colour(text).replace("\r\n", "\n").replace("\xa0", " "))


def lines_with(pattern: str, text: str) -> list[str]:
    wanted = re.compile(pattern)
    return [line.strip() for line in text.split("\n") if wanted.search(line)]


def quoted(lines: Iterable[str]) -> str:
    """Lines of a log, to end a message with."""
    return "".join(f"\n  | {printable(line[:300].expandtabs())}" for line in lines)


def failed_run(name: str, complaints: list[str]) -> TraceError:
    first = list(dict.fromkeys(complaints))[:6]
    return TraceError(f"{name} is of a run that failed:{quoted(first)}")


def documents(
    text: str, opening: str, name: str, hook: Callable[[dict[str, Any]], Any] | None = None
) -> Iterator[Any]:
    """Each JSON document that starts like `opening`, whatever stands around it."""
    start, position = re.compile(opening), 0
    decoder = json.JSONDecoder(strict=False, object_hook=hook)
    while found := start.search(text, position):
        try:
            document, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            line = text[text.rfind("\n", 0, error.pos) + 1 : error.pos + 60].partition("\n")[0]
            if "}" not in text[error.pos :] or error.msg.startswith("Unterminated"):
                raise TraceError(f"{name} is cut short in the middle of its JSON") from error
            raise TraceError(
                f"{name} is not valid JSON at line {error.lineno}: {line[-160:].strip()}\n"
                "Some tools do not escape a quote in a layer's name: if so, rename the layer."
            ) from error
        yield document
