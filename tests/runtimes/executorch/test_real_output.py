"""Real tables of ExecuTorch's Inspector, against the ETDumps that they were made from."""

import pytest

from pytest_edgeperf import read_trace
from tests.support.tools import shared

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")


def test_inspectors_tables_agree_with_their_etdumps():
    tables = list(shared("traces/executorch").glob("*_*.inspector*.tsv"))
    assert len(tables) == 19
    for table in (table for table in tables if "multimethod" not in table.name):
        etdump = read_trace(table.with_name(table.name.partition(".")[0] + ".etdp"))
        profile = read_trace(table)
        assert profile.total.mean.us == pytest.approx(etdump.total.mean.us)
        assert len(profile.select("DELEGATE_OP")) == len(etdump.select("DELEGATE_OP"))
