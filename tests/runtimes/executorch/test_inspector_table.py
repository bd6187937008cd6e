"""The tables that ExecuTorch's Inspector prints and saves."""

import pytest

from pytest_edgeperf import TraceError
from tests.support.samples import SAMPLES, TRACES

DRAWN = TRACES / "executorch" / "inspector_box_table.txt"


def test_an_inspector_table_with_no_unit_is_refused(read_quietly):
    with pytest.raises(TraceError, match="gives no unit: load the ETDump"):
        read_quietly(SAMPLES["drawn table"].data.decode().replace(" (ms)", "     "))


@pytest.mark.parametrize("markdown", [False, True])
def test_inspectors_printed_table(read_text, markdown):
    text = DRAWN.read_text()
    if markdown:
        header, *rows = [line.replace("│", "|") for line in text.splitlines() if "│" in line]
        text = "\n".join([header, "|:--" * 12 + "|", *rows])
    profile = read_text(text)
    assert profile.total.median == "3 ms"
    assert [(op.op, op.samples.held("mean")) for op in profile.ops] == [
        ("convolution", 2000),
        ("XnnpackBackend", 900),
    ]


@pytest.mark.parametrize("change", [str, str.upper])
def test_the_case_of_a_title_or_a_value_drops_no_op(read_text, change):
    header, rest = (TRACES / "executorch" / "inspector_value_case.tsv").read_text().split("\n", 1)
    assert read_text(f"{change(header)}\n{rest}").select(category="conv").count == 2
