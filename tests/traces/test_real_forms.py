"""The forms in which tools really print their tables, with the right values."""

import base64
import csv
import io
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, EdgeperfWarning, TraceError, read_trace
from pytest_edgeperf.formats.sheet import Sheet
from tests.support.samples import ETDUMP, TRACES
from tests.support.tools import DATA

NEW_LITERT = TRACES / "litert" / "litert_2.2_tinynet_fallback.log"
NO_OPS = TRACES / "litert" / "bm_no_op_table.log"
TWICE = TRACES / "litert" / "bm_plain_then_profiled.log"
DRAWN = TRACES / "executorch" / "inspector_box_table.txt"
VELA = TRACES / "vela" / "5.2" / "model_ToyCar_quant_fullint_per-layer.csv"


@pytest.fixture
def read(tmp_path):
    def read(text, **arguments):
        (tmp_path / "trace").write_text(text)
        return read_trace(tmp_path / "trace", **arguments)

    return read


@pytest.mark.parametrize("start", ["INFO: STARTING", "=========="])
def test_litert_2_2_counts_the_calls_of_all_its_runs(read, start):
    text = NEW_LITERT.read_text()
    profile = read(text[text.index(start) :], model=DATA / "litert" / "tinynet_fallback.tflite")
    (stray,) = profile.select("OPERATOR_CALL")
    assert (stray.layer, stray.calls) == ("block2/lrn", 1)
    assert profile.select("OPERATOR_CALL").mean.ms == pytest.approx(20.569)
    assert [op.calls for op in profile.select("DELEGATE_OP")][:5] == [1, 1, 1, 2, 2]
    assert not [op for op in profile.ops if op.kind == "DELEGATE_CALL"]


def test_a_table_that_disagrees_with_its_own_total_is_refused(read):
    with pytest.raises(TraceError, match=r"add up to 91\d+ us, and its own total is 716638"):
        read(NEW_LITERT.read_text().replace("curr=916638", "curr=716638"))


def test_a_table_that_mixes_a_loop_with_its_body_leaves_only_the_total(read):
    profile = read(NEW_LITERT.read_text().replace("LOCAL_RESPONSE_NORMALIZATION", "WHILE"))
    assert (profile.ops, profile.total.mean) == ((), "27.79 ms")


def test_a_total_with_no_ops_takes_budgets_and_comparisons_but_no_selection(read):
    profile = read_trace(NO_OPS)
    assert (profile.load_time.mean, profile.first_inference.mean) == ("5200 us", "3150 us")
    profile.total.assert_budget(mean="2750 us")
    slower = read(NO_OPS.read_text().replace("2750", "9750"))
    assert slower.compare(profile).verdict == "regressed"
    assert [f.type for f in profile.compare(read_trace(TWICE)).findings] == ["slower"]
    for check in profile.select, profile.assert_delegated:
        with pytest.raises(CheckFailed, match=r"holds no ops.*--enable_op_profiling"):
            check()


def test_a_total_with_no_ops_has_a_baseline_a_history_and_reports(project):
    shutil.copy(NO_OPS, project.path / "run.log")
    project.write("def test_it(edgeperf): edgeperf.load('run.log').assert_no_regression()")
    project.run_here("--edgeperf-update").assert_outcomes(passed=1)
    reports = (f"--edgeperf-report=report.{kind}" for kind in ("json", "html", "md"))
    project.run_here(*reports).assert_outcomes(passed=1)
    (result,) = project.results()
    assert (result["verdict"], len(result["trend"]["runs"])) == ("unchanged", 2)


def test_a_log_that_was_asked_for_ops_and_has_none_is_cut_short(read):
    with pytest.raises(TraceError, match="cut short"):
        read(NO_OPS.read_text().replace("Loaded model", "Enable op profiling: [1]\nLoaded"))
    with pytest.raises(TraceError, match="holds 2 runs"):
        read(2 * NO_OPS.read_text())


def test_a_plain_run_gives_the_total_only_for_the_same_benchmark(read):
    text = TWICE.read_text()
    for profile, total in (read(text), 800), (read(text.replace("kettle", "other", 1)), 1000):
        shares = [profile.select(layer=op.layer).share.percent for op in profile.ops]
        assert (profile.total.mean.us, shares) == (total, [60, 30, 5])


def test_rows_that_outlast_the_inference_warn(read):
    with pytest.warns(EdgeperfWarning, match="add up to 2.95 ms, yet it takes 1 ms"):
        read(TWICE.read_text().replace("0.600\t 63", "2.600\t 63"))


@pytest.mark.parametrize("markdown", [False, True])
def test_inspectors_printed_table(read, markdown):
    text = DRAWN.read_text()
    if markdown:
        header, *rows = [line.replace("│", "|") for line in text.splitlines() if "│" in line]
        text = "\n".join([header, "|:--" * 12 + "|", *rows])
    profile = read(text)
    assert profile.total.median == "3 ms"
    assert [(op.op, op.samples.held("mean")) for op in profile.ops] == [
        ("convolution", 2000),
        ("XnnpackBackend", 900),
    ]


@pytest.mark.parametrize("change", [str, str.upper])
def test_the_case_of_a_title_or_a_value_drops_no_op(read, change):
    header, rest = (TRACES / "executorch" / "inspector_value_case.tsv").read_text().split("\n", 1)
    assert read(f"{change(header)}\n{rest}").select(category="conv").count == 2


@pytest.mark.parametrize(
    "before", ["#---", '#[RUN THIS]\necho "QUJDRA==" | base64 -d >debug_buffer.bin\n# Writing']
)
def test_a_serial_log_of_any_release(read, before):
    command = f'echo "{base64.b64encode(ETDUMP).decode()}" | base64 -d >etdump.bin'
    assert len(read(f"{before}\n{command}\n").ops) == 14
    assert read_trace(TRACES / "executorch" / "executorch_serial_1.x.log").unit == "cycles"


def test_velas_thousands_are_no_fractions():
    assert read_trace(TRACES / "vela" / "vela_thousands_points.csv").total.mean.cycles == 89_900


@pytest.mark.parametrize("title", ["Total", "Summe", ""])
def test_a_spreadsheets_row_of_sums_is_no_op(read, title):
    rows = list(csv.reader(io.StringIO(VELA.read_text())))
    sums = [title, *("201184" if own == "Op Cycles" else "" for own in rows[0][1:-2]), "1", ""]
    with_sums = read(f"{VELA.read_text()}{','.join(sums)}\n")
    assert with_sums.select("DELEGATE_OP").mean == read(VELA.read_text()).select("DELEGATE_OP").mean


def test_velas_default_folder_and_plain_log_give_the_total(tmp_path, read):
    shutil.copy(next(VELA.parent.glob("*summary*")), tmp_path)
    assert read_trace(tmp_path).total.mean.cycles == 201_184
    text = (TRACES / "vela" / "vela_plain_log.txt").read_text()
    read(text).total.assert_budget(mean="125000 cycles")
    with pytest.raises(CheckFailed, match=r"leaves out the operators on the CPU \(2\)"):
        read(text.replace("CPU operators = 0", "CPU operators = 2")).total.assert_budget(
            mean="1e9 cycles"
        )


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
