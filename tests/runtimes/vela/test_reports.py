"""Vela's reports, as it writes them and as spreadsheets save them again."""

import csv
import io
import shutil

import pytest

from pytest_edgeperf import CheckFailed, read_trace
from tests.support.samples import TRACES

VELA = TRACES / "vela" / "5.2" / "model_ToyCar_quant_fullint_per-layer.csv"


def test_velas_thousands_are_no_fractions():
    assert read_trace(TRACES / "vela" / "vela_thousands_points.csv").total.mean.cycles == 89_900


@pytest.mark.parametrize("title", ["Total", "Summe", ""])
def test_a_spreadsheets_row_of_sums_is_no_op(read_text, title):
    rows = list(csv.reader(io.StringIO(VELA.read_text())))
    sums = [title, *("201184" if own == "Op Cycles" else "" for own in rows[0][1:-2]), "1", ""]
    with_sums = read_text(f"{VELA.read_text()}{','.join(sums)}\n")
    assert (
        with_sums.select("DELEGATE_OP").mean
        == read_text(VELA.read_text()).select("DELEGATE_OP").mean
    )


def test_velas_default_folder_and_plain_log_give_the_total(tmp_path, read_text):
    shutil.copy(next(VELA.parent.glob("*summary*")), tmp_path)
    assert read_trace(tmp_path).total.mean.cycles == 201_184
    text = (TRACES / "vela" / "vela_plain_log.txt").read_text()
    read_text(text).total.assert_budget(mean="125000 cycles")
    with pytest.raises(CheckFailed, match=r"leaves out the operators on the CPU \(2\)"):
        read_text(text.replace("CPU operators = 0", "CPU operators = 2")).total.assert_budget(
            mean="1e9 cycles"
        )
