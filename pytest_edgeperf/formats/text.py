"""Logs, tables and JSON, as tools print them and as people pass them on."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from pytest_edgeperf.errors import TraceError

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


def cleaned(text: str) -> str:
    return _PREFIX.sub("", _COLOUR.sub("", text).replace("\r\n", "\n").replace("\xa0", " "))


def lines_with(pattern: str, text: str) -> list[str]:
    wanted = re.compile(pattern)
    return [line.strip() for line in text.split("\n") if wanted.search(line)]


def failed_run(name: str, complaints: list[str]) -> TraceError:
    quoted = "".join(f"\n  | {line[:300]}" for line in list(dict.fromkeys(complaints))[:6])
    return TraceError(f"{name} is of a run that failed:{quoted}")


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


class Sheet:
    """The rows under the first header that has `column`, with commas, semicolons or tabs."""

    def __init__(self, text: str, column: str) -> None:
        start = text.rfind("\n", 0, text.index(column)) + 1
        header = text[start:].partition("\n")[0]
        self._separator = max(",;\t", key=header.count)
        rows = csv.reader(io.StringIO(text[start:]), delimiter=self._separator)
        self.header, *self.rows = ([cell.strip() for cell in row] for row in rows)

    def records(self) -> list[dict[str, str]]:
        """The rows by column, down to the first that is blank or is text of another kind."""
        records: list[dict[str, str]] = []
        columns = len(self.header) - self.header[-1:].count("")
        for row in self.rows:
            if sum(map(bool, row)) > 1:
                if len(row) < columns:
                    raise ValueError(f"its row {len(records) + 1} lacks some columns")
                # Of two columns with one name, the first is the one to read.
                records.append(dict(reversed(list(zip(self.header, row, strict=False)))))
            elif records and any(row):
                break
        return records

    def number(self, cell: str) -> float:
        """Spreadsheets that separate with semicolons write a decimal comma."""
        if "," in cell and (self._separator != ";" or "." in cell):
            raise ValueError(f"the comma in {cell!r} could be a decimal point or a separator")
        return float(cell.replace(",", ".").removesuffix("%"))
