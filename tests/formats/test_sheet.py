"""Numbers in tables that spreadsheets saved."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf.formats.sheet import Sheet


@given(
    st.integers(0, 10**9),
    st.sampled_from([(";", ",", "."), (";", ".", ","), ("\t", ",", " "), (",", ".", ",")]),
)
def test_a_number_is_read_by_the_signs_that_its_table_uses(value, style):
    separator, decimal, group = style
    saved = io.StringIO()
    rows = [["name", "a", "b"], ["x", f"{value:_}".replace("_", group), f"0{decimal}5"]]
    csv.writer(saved, delimiter=separator).writerows(rows)
    sheet = Sheet(saved.getvalue(), "name")
    assert list(map(sheet.number, sheet.rows[0][1:])) == [value, 0.5]


def test_a_sign_that_nothing_explains_is_refused():
    with pytest.raises(ValueError, match=re.escape("point in '26.185' could be a decimal sign")):
        Sheet("name;a\nx;26.185\n", "name").number("26.185")
