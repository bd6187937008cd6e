import re
import secrets
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import RunnerError, UsageError
from pytest_edgeperf.executors.lengths import exactly
from pytest_edgeperf.executors.program.facts import round_facts
from pytest_edgeperf.executors.program.figures import Process, Rubbish
from pytest_edgeperf.executors.program.orders import Order, Purpose
from tests.support.programs import build_work
from tests.support.server import eventually, processes_with
from tests.support.tools import DATA

FAULTS = {
    "fault=never": r"work on unit ended without calling edgeperf_next\(\)",
    "fault=no-model": "exited with status 2 before its loop\n  . loading with no token",
    "fault=hang-in-load": r"did not call edgeperf_next\(\) within 2 s, and was killed",
    "fault=crash": r"work on unit crashed \(SIGSEGV\) in its loop",
    "fault=hang": "was still in its loop after 2 s, and was killed",
    "fault=leave": r"left its loop before edgeperf_next\(\) returned 0",
    "fault=wrong-result": "exited with status 4 past the end of its loop",
    "fault=rubbish": "wrote '.. total: fast' to descriptor 4",
    "fault=false-ready": "wrote something else than `ready` to descriptor 5",
    "fault=nan": "gave the op 'head GEMM' a time that is negative or no number",
    "fault=phases": "edgeperf.h takes 32 phases, and p30 is one more",
    "fault=empty": "takes under 1 us for an iteration, so nothing was measured",
    "fault=early-profile": r"called edgeperf_profile\(\) before its loop had ended",
    "profile=absent.json": "absent.json: No such file",
    "profile=./work": r"called edgeperf_profile\(\), but its profile is not a trace in a known",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_a_program_is_named(profiler, work, fault):
    mark = f"mark={secrets.token_hex(8)}"
    with pytest.raises(RunnerError, match=FAULTS[fault]):
        profiler.program(work, args=[fault, mark], timeout=2 if "hang" in fault else 60)
    eventually(lambda: not processes_with(mark), "the program is gone")


def test_a_profile_of_other_inferences_than_the_traced_ones_is_refused(profiler, work):
    trace = sorted((DATA / "traces" / "onnxruntime").glob("*.json"))[0]
    with pytest.raises(RunnerError, match=r"with \d+ inferences, after 102 traced iterations"):
        profiler.program(work, args=[f"profile={trace}"], files=[trace], iterations=100)


def test_a_secret_on_the_command_line_is_masked(profiler, work):
    token = secrets.token_hex(12)
    with pytest.raises(RunnerError, match="loading with") as caught:
        profiler.program(work, args=["fault=no-model", f"token={token}"])
    assert token not in str(caught.value)


def test_a_program_for_another_system_says_what_it_needs(make_profiler, phone, work):
    with pytest.raises(RunnerError, match=r"cannot run work\. It has to be built for that system"):
        make_profiler(**phone.settings()).program(work)


def test_arguments_are_a_list(profiler, work):
    with pytest.raises(UsageError, match="args takes a list"):
        profiler.program(work, args="--threads 2")


def test_a_script_can_speak_the_protocol_as_the_manual_gives_it(profiler, tmp_path):
    script = tmp_path / "app.sh"
    script.write_text(
        """#!/bin/sh
        echo "edgeperf $1 7000000" >&4
        while echo "ready $$" >&5; read order fewest rest <&3; [ "$order" = run ]; do
          for _ in $(seq $fewest); do
            echo "phase 2000000 0 infer"
            echo "iteration 3000000 0 2500000 3000000"
          done >&4
          echo "memory 8000000 6000000" >&4
        done
        """
    )
    app = profiler.program(script, args=[1])
    assert (app.total.median.ms, app.phase("infer").total.median.ms) == (3, 2)
    assert (app.load_time.median.ms, app.cpu_time.median.ms) == (7, 2.5)
    assert app.peak_memory.median.value == 8e6
    with pytest.raises(RunnerError, match="speaks protocol 2, and this release speaks 1"):
        profiler.program(script, args=[2])


def test_a_reference_that_crashes_in_its_turn_is_told_from_todays(project, tmp_path):
    weights = tmp_path / "weights"
    weights.write_text("400")
    build_work(project.path)
    test = "def test_app(edgeperf): edgeperf.program('work', args={}).assert_no_regression()"
    project.write(test.format([f"weights=board:{weights}"]))
    project.run_here("--edgeperf-update").assert_outcomes(passed=1)
    weights.write_text("damaged")
    project.write(test.format([]))
    project.run().stdout.fnmatch_lines(["E*baseline's model no longer runs*", "E*status 3*"])


@pytest.mark.parametrize("board", [pytest.param("dropbear", marks=pytest.mark.slow), "phone"])
def test_a_host_that_is_killed_leaves_no_program_and_no_lock(request, project, make_board, board):
    keys = request.getfixturevalue(board).settings()
    mark = f"mark={secrets.token_hex(8)}"
    build_work(project.path, "-static")
    project.configure(remote=keys)
    project.write(f"""
        def test_it(edgeperf):
            old = edgeperf.program("work", args=["{mark}"], iterations=3, rounds=1)
            new = edgeperf.program("work", args=["{mark}", "conv=300000"], iterations=3, rounds=1)
            new.compare(old)
    """)
    argv = [sys.executable, "-m", "pytest", "--edgeperf-board=remote"]
    with subprocess.Popen(argv, cwd=project.path, stdout=subprocess.DEVNULL) as host:
        eventually(lambda: len(processes_with(f"./work {mark}")) == 2, "both take turns")
        host.send_signal(signal.SIGKILL)
    eventually(lambda: not processes_with(mark), "the programs are gone")
    assert (
        "sleep 1000000" not in make_board(**keys, lock_timeout=30).run(["ps", "-o", "args"]).stdout
    )


NUMBERS = st.integers(0, 10**12)
LINES = st.one_of(
    st.builds("phase {} {} {}".format, NUMBERS, NUMBERS, st.sampled_from("ab")),
    st.builds("iteration {} {} {} {}".format, NUMBERS, NUMBERS, NUMBERS, NUMBERS),
    st.builds("memory {} {}".format, NUMBERS, NUMBERS),
    st.text(max_size=8),
)


@given(st.lists(LINES, max_size=4), NUMBERS, NUMBERS, NUMBERS)
def test_any_lines_give_times_within_the_clock_or_are_called_rubbish(lines, wall, waited, cpu):
    process = Process("edgeperf 1 5")
    text = "\n".join([*lines, f"iteration {wall} {waited} {cpu} {wall}", "memory 1 1"])
    try:
        for purpose in (Purpose.FIRST, Purpose.TOTAL):
            process.add_turn(Order(0, purpose, exactly(1)), text)
        timings = round_facts(process, cores=2)["untraced"]
    except Rubbish as rubbish:
        refusal = str(rubbish)
    else:
        for laps in (timings["total"], *timings["phases"].values()):
            assert 0 <= laps["lost"][0] <= laps["wall"][0]
        return
    assert re.match("wrote|told of|takes under", refusal)
