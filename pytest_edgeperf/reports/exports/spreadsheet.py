"""A profile as CSV."""

import csv
import io
import re

from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports.exports.fields import OP_FIELDS, Changes, change_of

_OP_COLUMNS = ("id", "parent", "kind", *OP_FIELDS)
_FORMULA_START = re.compile(r"\s*[=+@-]|[\t\r]")


def as_csv(profile: ProfileSummary, changes: Changes) -> str:
    """Return a table with one row for each op."""
    text = io.StringIO()
    columns = [*_OP_COLUMNS, "unit", "change", "file", "line", "usual"]
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for op in profile.ops:
        row = {column: getattr(op, column) for column in _OP_COLUMNS}
        row["unit"] = profile.unit
        row["change"] = change_of(op, changes)
        row["usual"] = op.usual
        if op.source:
            row["file"] = op.source.file
            row["line"] = op.source.line
        writer.writerow({column: _never_a_formula(cell) for column, cell in row.items()})
    return text.getvalue()


def _never_a_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would otherwise run."""
    if isinstance(cell, str) and _FORMULA_START.match(cell):
        return f"'{cell}"
    return cell
