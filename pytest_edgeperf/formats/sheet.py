"""Tables, as tools print them and as spreadsheets and people save them again."""

import csv
import functools
import io
import re
from collections.abc import Iterator

_BARS = "|\N{BOX DRAWINGS LIGHT VERTICAL}"
_SIGNS = {".": "point", ",": "comma"}
_TOTAL = re.compile(r"(grand )?totale?|sum(me|ma|a)?|gesamt\w*|somme", re.IGNORECASE)


def has_columns(text: str, *titles: str) -> bool:
    """In any case near the start, since that takes long to search for in a large trace."""
    start = text[: 2**20].lower()
    return all(title.lower() in start or title in text for title in titles)


class Record(dict[str, str]):
    """A row, by its columns' titles in any case."""

    def __missing__(self, title: str) -> str:
        if title == title.lower():
            raise KeyError(title)
        return self[title.lower()]

    def __contains__(self, title: object) -> bool:
        return super().__contains__(str(title).lower())


class Sheet:
    """The rows under the first header that has `column`, in any case.

    Cells are set apart by commas, semicolons or tabs, or by the bars of a drawn table.
    """

    def __init__(self, text: str, column: str) -> None:
        found = re.search(re.escape(column), text, re.IGNORECASE)
        if not found:
            raise ValueError(f"it has no column {column}")
        text = text[text.rfind("\n", 0, found.start()) + 1 :]
        self._separator = max(f",;\t{_BARS}", key=text.partition("\n")[0].count)
        if self._separator in _BARS:
            rows = _drawn_rows(text, self._separator)
        else:
            rows = csv.reader(io.StringIO(text), delimiter=self._separator)
        header, *self.rows = ([cell.strip() for cell in row] for row in rows)
        self.header = [title.lower() for title in header]

    def records(self) -> list[Record]:
        """The rows down to the first that is text of another kind, less a row of their sums."""
        records: list[Record] = []
        columns = len(self.header) - self.header[-1:].count("")
        for row in self.rows:
            if sum(map(bool, row)) > 1:
                if _is_sum(row):
                    continue
                if len(row) < columns:
                    raise ValueError(f"its row {len(records) + 1} lacks some columns")
                # Of two columns with one name, the first is the one to read.
                records.append(Record(reversed(list(zip(self.header, row, strict=False)))))
            elif records and any(row):
                break
        return records

    def number(self, cell: str) -> float:
        """With a decimal point or comma, and any grouping, as the table's other numbers show."""
        cell = re.sub(r"[\s'%]", "", cell)
        decimal = self._decimal_sign
        for sign in _SIGNS.keys() - {decimal}:
            if sign in cell and not (decimal and _is_grouped(cell.partition(decimal)[0], sign)):
                raise ValueError(
                    f"the {_SIGNS[sign]} in {cell!r} could be a decimal sign or group thousands: "
                    "save the table with plain numbers"
                )
            cell = cell.replace(sign, "")
        return float(cell.replace(",", "."))

    @functools.cached_property
    def _decimal_sign(self) -> str | None:
        cells = (cell.rstrip("% ") for row in self.rows for cell in row if len(cell) < 40)
        numbers = (re.fullmatch(r"[\d.,]*([.,])\d+(e[+-]?\d+)?", cell) for cell in cells)
        signs = {own[1] for own in numbers if own and not _is_grouped(own[0], own[1])}
        if len(signs) == 1:
            return signs.pop()
        # Tools write points, and it takes a spreadsheet to write semicolons.
        return None if signs or self._separator == ";" else "."


def _is_grouped(number: str, sign: str) -> bool:
    return re.fullmatch(rf"[1-9]\d{{0,2}}(\{sign}\d{{3}})+", number) is not None


def _is_sum(row: list[str]) -> bool:
    words = [cell for cell in row if re.search(r"[^\W\deE]", cell)]
    return not words or (len(words) == 1 and _TOTAL.fullmatch(words[0].rstrip(":")) is not None)


def _drawn_rows(text: str, bar: str) -> Iterator[list[str]]:
    """Without the rules, and the further lines of a tall row."""
    for line in map(str.strip, text.split("\n")):
        cells = line.removeprefix(bar).removesuffix(bar).split(bar)
        if re.search(r"\w", line) and "".join(cells[:2]).strip():
            yield cells
