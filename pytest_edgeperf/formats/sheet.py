"""Reads tables, as tools print them and as spreadsheets and people save them again."""

import csv
import functools
import io
import re
from collections.abc import Iterator

_BARS = "|\N{BOX DRAWINGS LIGHT VERTICAL}"
_SEPARATORS = f",;\t{_BARS}"
_SIGN_NAMES = {".": "point", ",": "comma"}
# How much of a text is searched for a title in any case.
_START_LENGTH = 2**20
# A cell of this length is not taken for a number.
_LONG_CELL = 40
# Such as "0.5", "26.185", "1.234,5" or "1,5e-3".
_NUMBER_WITH_SIGN = re.compile(r"[\d.,]*(?P<last_sign>[.,])\d+(e[+-]?\d+)?")
# Any letter but the "e" of an exponent.
_LETTER = re.compile(r"[^\W\deE]")
# What spreadsheets in several languages call a row of sums.
_SUM_TITLE = re.compile(r"(grand )?totale?|sum(me|ma|a)?|gesamt\w*|somme", re.IGNORECASE)


def has_columns(text: str, *titles: str) -> bool:
    """Return whether every title is in the text.

    Case is ignored only near the start, since such a search takes long in a large trace.
    """
    start = text[:_START_LENGTH].lower()
    return all(title.lower() in start or title in text for title in titles)


class Record(dict[str, str]):
    """A row's cells by their columns' titles, which are stored in lower case and match any case."""

    def __missing__(self, title: str) -> str:
        if title == title.lower():
            raise KeyError(title)
        return self[title.lower()]

    def __contains__(self, title: object) -> bool:
        return super().__contains__(str(title).lower())


class Sheet:
    """The table in `text` under the first header that has the title `column`, in any case.

    Cells are set apart by commas, semicolons or tabs, or by the bars of a drawn table.
    """

    def __init__(self, text: str, column: str) -> None:
        title_match = re.search(re.escape(column), text, re.IGNORECASE)
        if not title_match:
            raise ValueError(f"it has no column {column}")
        header_start = text.rfind("\n", 0, title_match.start()) + 1
        table = text[header_start:]
        header_line = table.partition("\n")[0]
        self._separator = max(_SEPARATORS, key=header_line.count)

        titles, *rows = _split_rows(table, self._separator)
        #: The columns' titles, in lower case.
        self.header = [title.lower() for title in titles]
        #: The cells of every line after the header, down to the end of the text.
        self.rows = rows

    def records(self) -> list[Record]:
        """Return the rows down to the first that is text of another kind, less any row of sums."""
        column_count = len(self.header)
        if self.header and not self.header[-1]:
            # The header ends with a separator, which the rows need not repeat.
            column_count -= 1

        records: list[Record] = []
        for row in self.rows:
            filled_cells = len(row) - row.count("")
            if filled_cells == 1 and records:
                break
            if filled_cells <= 1 or _is_sum(row):
                continue
            if len(row) < column_count:
                raise ValueError(f"its row {len(records) + 1} lacks some columns")
            titled_cells = list(zip(self.header, row, strict=False))
            # Of two columns with one name, the first is the one to read.
            records.append(Record(reversed(titled_cells)))
        return records

    def number(self, cell: str) -> float:
        """Return a cell's number, or raise ValueError if it is none or could be read two ways.

        The table's other numbers show whether a point or a comma is the decimal sign. The other
        sign may group thousands.
        """
        cell = re.sub(r"[\s'%]", "", cell)
        for sign, sign_name in _SIGN_NAMES.items():
            if sign == self._decimal_sign or sign not in cell:
                continue
            if not self._groups_thousands(sign, cell):
                raise ValueError(
                    f"the {sign_name} in {cell!r} could be a decimal sign or group thousands: "
                    "save the table with plain numbers"
                )
            cell = cell.replace(sign, "")
        return float(cell.replace(",", "."))

    def _groups_thousands(self, sign: str, cell: str) -> bool:
        """Return whether it is certain that `sign` groups the thousands of this number."""
        if self._decimal_sign is None:
            return False
        integer_part = cell.partition(self._decimal_sign)[0]
        return _is_grouped(integer_part, sign)

    @functools.cached_property
    def _decimal_sign(self) -> str | None:
        """The table's decimal sign, or None if its numbers leave that open."""
        signs = set()
        for row in self.rows:
            for cell in row:
                sign = _certain_decimal_sign(cell)
                if sign:
                    signs.add(sign)
        if len(signs) == 1:
            return signs.pop()
        # Tools write points, and it takes a spreadsheet to write semicolons.
        if not signs and self._separator != ";":
            return "."
        return None


def _certain_decimal_sign(cell: str) -> str | None:
    """Return the last point or comma of a number, unless it could also group thousands."""
    if len(cell) >= _LONG_CELL:
        return None
    number = _NUMBER_WITH_SIGN.fullmatch(cell.rstrip("% "))
    if not number or _is_grouped(number.group(), number["last_sign"]):
        return None
    return number["last_sign"]


def _is_grouped(number: str, sign: str) -> bool:
    """Return whether a number has the form of "12,345,678", with `sign` between its groups."""
    return re.fullmatch(rf"[1-9]\d{{0,2}}(\{sign}\d{{3}})+", number) is not None


def _is_sum(row: list[str]) -> bool:
    """Return whether a row holds only numbers, and at most a title such as "Total"."""
    words = list(filter(_LETTER.search, row))
    if not words:
        return True
    return len(words) == 1 and _SUM_TITLE.fullmatch(words[0].rstrip(":")) is not None


def _split_rows(table: str, separator: str) -> Iterator[list[str]]:
    """Yield the cells of each row, without the spaces around them."""
    if separator in _BARS:
        rows = _drawn_rows(table, separator)
    else:
        rows = csv.reader(io.StringIO(table), delimiter=separator)
    for row in rows:
        yield [cell.strip() for cell in row]


def _drawn_rows(table: str, bar: str) -> Iterator[list[str]]:
    """Yield the cells of a drawn table, without its rules and the further lines of a tall row."""
    for line in table.split("\n"):
        is_rule = re.search(r"\w", line) is None
        cells = line.strip().removeprefix(bar).removesuffix(bar).split(bar)
        continues_a_row = not "".join(cells[:2]).strip()
        if not is_rule and not continues_a_row:
            yield cells
