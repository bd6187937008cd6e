import shutil

import pytest

from pytest_edgeperf import CheckFailed, RunnerError, TraceError, check_runtime, read_trace
from tests.support.samples import TRACES
from tests.support.tools import DATA, shared

U55 = {"runtime": "vela", "delegate": "ethos-u55-128"}


def test_vela_gates_a_model_with_no_board(project):
    shutil.copy(shared("models/mlperf-tiny/kws_ref_model.tflite"), project.path / "model.tflite")
    project.write(
        f"""
        def test_fits(edgeperf):
            profile = edgeperf.profile("model.tflite", **{U55})
            profile.assert_delegated()
            profile.total.assert_budget(max="1e5 cycles")
            profile.assert_no_regression()

        def test_too_slow(edgeperf):
            profile = edgeperf.profile("model.tflite", **{U55}, clock="500 MHz")
            profile.select(category="conv").each().assert_budget(max="40 us")
        """
    )
    result = project.run("--edgeperf-update")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*functional_1/activation/Relu*over its budget of 40 us*"])
    project.run("-k", "fits").stdout.fnmatch_lines(["*unchanged*cycles (+0.0%); 2 budgets met"])


def test_an_op_on_the_cpu_is_never_free(profiler):
    profile = profiler.profile(DATA / "litert" / "tinynet_plain.tflite", **U55)
    assert {(op.kind, op.samples) for op in profile.ops} == {("OPERATOR_CALL", None)}
    with pytest.raises(CheckFailed, match="on the CPU, at an unknown cost"):
        profile.total.assert_budget(max="1e9 cycles")
    with pytest.raises(CheckFailed, match="holds no time"):
        profile.select(category="conv").assert_budget(max="1e9 cycles")


@pytest.mark.parametrize("version", ["4.3", "5.2"])
def test_a_total_that_leaves_out_the_cpu_takes_a_budget_only_as_partial(version):
    profile = read_trace(TRACES / "vela" / version)
    assert profile.select("OPERATOR_CALL").count == 2
    with pytest.raises(CheckFailed, match="Pass partial=True"):
        profile.total.assert_budget(max="1e9 cycles")
    profile.total.assert_budget(max="202000 cycles", partial=True)


def test_reports_of_two_compilations_are_not_mixed(tmp_path):
    shutil.copytree(TRACES / "vela" / "5.2", tmp_path / "out")
    (table,) = tmp_path.glob("out/*per-layer.csv")
    rows = [line.split(",") for line in table.read_text().splitlines()]
    for row in rows[1:]:
        row[5] = str(2 * int(row[5]))
    table.write_text("".join(",".join(row) + "\n" for row in rows))
    with pytest.raises(TraceError, match="not from the same compilation"):
        read_trace(tmp_path / "out")


def test_estimates_for_different_npus_are_not_compared(profiler):
    model = shared("models/mlperf-tiny/ad01_int8.tflite")
    other = profiler.profile(model, runtime="vela", delegate="ethos-u65-256")
    with pytest.raises(CheckFailed, match="cannot be compared"):
        profiler.profile(model, **U55).compare(other)


def test_velas_complaint_is_quoted(profiler):
    with pytest.raises(RunnerError, match="ethos-u99"):
        profiler.profile(DATA / "litert/quantised.tflite", runtime="vela", delegate="ethos-u99")


def test_it_conforms(profiler):
    assert check_runtime(profiler, DATA / "litert/quantised.tflite", **U55).ops


def test_a_damaged_count_of_cpu_operators_does_not_exhaust_the_memory(tmp_path):
    log = (TRACES / "vela" / "4.3" / "stdout.txt").read_text()
    (tmp_path / "log").write_text(log.replace("CPU operators = 2", f"CPU operators = {10**18}"))
    assert read_trace(tmp_path / "log").select("OPERATOR_CALL").count == 10_000
