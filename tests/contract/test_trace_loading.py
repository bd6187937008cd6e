"""What loading does with a trace, whichever reader takes it."""

import shutil

import pytest

from pytest_edgeperf import CheckFailed, EdgeperfWarning, TraceError, UsageError, read_trace
from tests.support.samples import ETDUMP, SAMPLES, TRACES, serial_log

NO_OPS = TRACES / "litert" / "bm_no_op_table.log"


def test_a_trace_that_is_cut_short_warns(tmp_path):
    (tmp_path / "log").write_bytes(SAMPLES["benchmark_model"].data.partition(b"Convolution")[0])
    with pytest.warns(EdgeperfWarning, match="cut short"):
        assert len(read_trace(tmp_path / "log").ops) == 2


def test_averages_take_no_percentile_budget(read_quietly):
    profile = read_quietly(SAMPLES["benchmark_model"].data)
    assert "This trace holds averages, not the time of each inference." in profile.notes
    profile.select("DELEGATE_CALL").assert_budget(mean="2.5 ms")
    for subject in profile.total, profile.select("DELEGATE_CALL"):
        with pytest.raises(CheckFailed, match=r"only averages.*no p95: use mean"):
            subject.assert_budget(p95="1 s")


def test_cycles_become_time_only_at_a_given_clock(read_quietly):
    for profile in read_quietly(serial_log(ETDUMP)), read_quietly(ETDUMP, unit="cycles"):
        profile.total.assert_budget(mean="2e5 cycles")
        with pytest.raises(CheckFailed, match="figure in cycles"):
            profile.total.assert_budget(mean="1 s")
    assert read_quietly(serial_log(ETDUMP), clock="500 MHz").total.mean.us == pytest.approx(
        350.04, 1e-4
    )


def test_several_traces_are_the_rounds_of_one_profile():
    rounds = [TRACES / "tvm" / "graph_report.json"] * 3
    assert [len(values) for values in read_trace(rounds).total.samples] == [1, 1, 1]
    with pytest.raises(TraceError, match="do not hold the same ops"):
        read_trace([*rounds, TRACES / "mlia" / "mlia_output_g2.json"])


def test_an_argument_that_a_format_has_no_use_for_is_refused(read_quietly):
    with pytest.raises(UsageError, match="a TVM report, to which warmup does not apply"):
        read_quietly(SAMPLES["tvm json"].data, warmup=1)


def test_a_total_with_no_ops_has_a_baseline_a_history_and_reports(project):
    shutil.copy(NO_OPS, project.path / "run.log")
    project.write("def test_it(edgeperf): edgeperf.load('run.log').assert_no_regression()")
    project.run_here("--edgeperf-update").assert_outcomes(passed=1)
    reports = (f"--edgeperf-report=report.{kind}" for kind in ("json", "html", "md"))
    project.run_here(*reports).assert_outcomes(passed=1)
    (result,) = project.results()
    assert (result["verdict"], len(result["trend"]["runs"])) == ("unchanged", 2)
