"""Pairs that take turns, and rounds that are forked."""

import itertools
import re
import signal
import subprocess
import sys

import pytest

from pytest_edgeperf import CheckFailed, RunnerError
from pytest_edgeperf.agent import machine, rounds
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.schedule.comparison import LOOKS_BY_STYLE
from pytest_edgeperf.schedule.schedules import Style
from tests.support import spinning
from tests.support.server import eventually, hear_interrupts, processes_with
from tests.support.spinning import model
from tests.support.tools import DATA, ROOT

LENIENT = {"tolerance": "300%", "op_tolerance": "900%"}


@pytest.fixture
def spin(make_profiler, tmp_path):
    def spin(**keys):
        profiler = make_profiler({"plugins": [spinning]}, **keys)

        def profile(name, arguments=None, **details):
            return profiler.profile(model(tmp_path, name, **details), **arguments or {"rounds": 1})

        return profile

    return spin


@pytest.mark.parametrize("env", [{}, {"SIDE": "new"}], ids=["one parent", "two parents"])
def test_fresh_pairs_of_processes_take_turns_and_name_the_layer(spin, tmp_path, env):
    profile, log = spin(), tmp_path / "log"
    before = profile("old", log=log)
    after = profile("new", {"rounds": 1, "env": env}, b=1200, log=log)
    log.unlink()
    comparison = after.compare(before)
    assert (comparison.verdict, comparison.turns) == ("regressed", True)
    assert comparison.decided_by.layer == "b"
    rows = [tuple(line.split()) for line in log.read_text().splitlines()]
    assert len(set(rows)) == 2 * comparison.rounds
    assert len(list(itertools.groupby(rows))) >= 6 * comparison.rounds
    assert {row[::2] for row in rows} == {("old", "None"), ("new", env.get("SIDE", "None"))}


@pytest.mark.parametrize(
    ("details", "env", "why"),
    [
        ({}, {"THREAD": "1"}, "starts a thread"),
        pytest.param({"no_fork": True}, {}, "context is of another", marks=pytest.mark.slow),
        ({"device": True, "waits": False}, {}, "BlockingIOError"),
        pytest.param(
            {"device": True, "waits": True},
            {},
            "does not load while another is loaded",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_models_that_cannot_share_a_board_run_in_whole_rounds(spin, tmp_path, details, env, why):
    details = details | ({"device": tmp_path / "npu"} if "device" in details else {})
    profile, arguments = spin(), {"rounds": 2, "env": env}
    before, after = (
        profile("old", arguments, **details),
        profile("new", arguments, b=8000, **details),
    )
    comparison = after.compare(before, tolerance="100%")
    assert (comparison.verdict, comparison.paired, comparison.turns) == ("regressed", True, False)
    assert "whole rounds, not in turns" in comparison.notes[0]
    assert why in comparison.notes[0]
    assert len(after.total.samples) == len(after.health) == 2 + comparison.rounds


def test_a_board_with_room_for_one_model_loads_no_second(monkeypatch):
    class Side:
        job = {"identify": False}  # noqa: RUF012

        def start_loading(self, timed_start, order):
            started.append(self)

        def await_load(self):
            self.loaded = {"peak_kb": 900_000}

    started = []
    monkeypatch.setattr(machine, "_read", lambda path: "MemFree: 1 kB\nMemAvailable:  800000 kB")
    task = {"workload": None, "forced": False}
    plan = {"timed_start": False, "untraced": None}
    with pytest.raises(rounds.NoTurns, match="too little memory"):
        rounds._load([Side(), Side()], task, plan, is_first=True, peak_kb=None)
    assert len(started) == 1


@pytest.mark.slow
def test_the_setting_forces_either_way(spin, tmp_path):
    profile = spin(turns=False)
    comparison = profile("new").compare(profile("old"), **LENIENT)
    assert (comparison.turns, "turns = false" in comparison.notes[0]) == (False, True)

    profile, threaded = spin(turns=True), {"rounds": 1, "env": {"THREAD": "1"}}
    assert profile("new", threaded).compare(profile("old", threaded), **LENIENT).turns
    device = {"device": tmp_path / "npu", "waits": False}
    with pytest.raises(RunnerError, match=r"turns = true, but .*BlockingIOError"):
        profile("new", **device).compare(profile("old", **device))


@pytest.mark.slow
def test_a_stall_in_every_fortieth_inference_is_found_with_its_layer(spin):
    profile = spin()
    with pytest.raises(CheckFailed, match=r"(?s)regressed on unit: some inferences stall.*\n  b "):
        profile("new", stalls="b").assert_no_regression(profile("old"), tolerance="20%")


@pytest.mark.slow
def test_every_second_inference_being_slow_is_a_regression(spin):
    profile = spin()
    layers = {"a": 6000, "b": 6000}
    comparison = profile("new", **layers, period=[1, 3]).compare(profile("old", **layers))
    assert comparison.verdict == "regressed"


@pytest.mark.parametrize("us", [100, 10_000], ids=["quick", "20 ms"])
def test_a_crash_in_the_fortieth_inference_is_an_error(spin, us):
    profile = spin()
    old = profile("old", a=us, b=us)
    with pytest.raises(RunnerError, match="SIGABRT"):
        profile("new", a=us, b=us, crashes_at=40).compare(old)


def test_a_forked_round_has_the_memory_of_a_new_process_and_no_more_page_faults(spin):
    forked, anew = (spin(turns=way)("net", {"rounds": 3}) for way in (None, False))
    assert forked.peak_memory.median.mb == pytest.approx(anew.peak_memory.median.mb, rel=0.05)
    # The model writes to 4,900 pages that its driver's module made.
    assert forked.outputs[0] < anew.outputs[0] + 50


@pytest.mark.slow
def test_each_forked_round_has_its_own_deadline(spin):
    arguments = {"rounds": 8, "iterations": 1, "warmup": 0, "timeout": 6}
    assert len(spin()("net", arguments, a=220_000).total.samples) == 8


@pytest.mark.parametrize(("threads", "ending"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
def test_an_interrupt_says_what_is_known_writes_reports_and_leaves_no_process(
    project, tmp_path, threads, ending
):
    log, python = tmp_path / "log", tmp_path / "marked"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -X marked={python} "$@"\n')
    python.chmod(0o755)
    log.touch()
    project.configure(local={"python": python})
    for name in ("old", "new"):
        model(project.path, name, log=log)
    project.write(f"""
        def test_it(edgeperf):
            old = edgeperf.profile("old.spin", threads={threads}, rounds=1)
            new = edgeperf.profile("new.spin", threads={threads}, rounds=1)
            new.compare(old, tolerance="0.00001%", time_limit="15 min")
    """)
    argv = [sys.executable, "-m", "pytest", "-p", "tests.support.spinning", f"-opythonpath={ROOT}"]
    argv.append("--edgeperf-report=report.json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(argv, cwd=project.path, preexec_fn=hear_interrupts, **pipes) as client:
        try:
            eventually(lambda: len(set(log.read_text().splitlines())) > 18, "pair 9 runs", 200)
            client.send_signal(ending)
            output = client.communicate(timeout=200)[0]
        finally:
            client.kill()
    assert client.returncode == pytest.ExitCode.INTERRUPTED
    assert "interrupted. This is no verdict yet" in output
    assert "paired rounds" in output
    assert {result["test"].partition("[")[0] for result in project.results()} == {
        "test_it.py::test_it"
    }
    eventually(lambda: not processes_with(f"marked={python}"), "no process is left")


def test_progress_says_what_is_open_and_how_long_it_may_take(spin, monkeypatch):
    seen, doing = [], Progress.doing
    monkeypatch.setattr(Progress, "doing", lambda own, text: seen.append(text) or doing(own, text))
    monkeypatch.setitem(LOOKS_BY_STYLE, Style.TURNS, (8, 9))
    profile = spin()
    profile("new").compare(profile("old"), tolerance="0.00001%", time_limit="10 min")
    assert re.fullmatch(
        "8 pairs done, total so far .*; still open: the total.*; it stops by 600 s", seen[-1]
    )


def test_an_identical_model_takes_no_pairs_whatever_its_etrecord(record, make_profiler, tmp_path):
    affine = DATA / "executorch" / "affine.pte"
    record(affine)
    (renamed := tmp_path / "renamed.pte").write_bytes(affine.read_bytes())
    # A model of microseconds can seem to have drifted, which would bring a second capture.
    profiler = make_profiler({"allow": ["drift"]})
    profile = profiler.profile(renamed, rounds=1, iterations=3)
    holds, comparison = profiler._board.shell.link.holds, profile.compare()
    assert (comparison.verdict, comparison.identical, comparison.paired) == (
        "unchanged",
        True,
        True,
    )
    assert (comparison.rounds, profiler._board.shell.link.holds) == (0, holds)
    assert comparison.drift is not None
    assert not make_profiler().profile(affine, rounds=1, threads=2).compare(**LENIENT).identical
