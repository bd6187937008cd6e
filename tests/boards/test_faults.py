"""Every kind of fault in every phase of a run. `make test-all` runs them all, five times over."""

import contextlib
import hashlib
import itertools
import random
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from pytest_edgeperf.baselines.baseline import read_baseline
from pytest_edgeperf.baselines.details import with_details
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.defaults import STORE
from tests.support.server import eventually, need_root, processes_with
from tests.support.sshd import Sshd
from tests.support.tools import MODELS
from tests.support.wire import Wire

FAULTS = ("server killed", "link cut", "client killed")
PHASES = ("upload", "measurement", "download", "baseline")
QUICK = {("server killed", "download"), ("client killed", "baseline")}
SIZE = 6_000_000
TEST = """
import pathlib

def test_it(edgeperf, edge_board):
    with edge_board.hold():
        profile = edgeperf.profile("model.tflite", files=["extra"], rounds=2, iterations=300)
        edge_board.pull(edge_board.deploy("extra"), "pulled")
    profile.assert_no_regression()
"""
# Stops in the middle of writing a baseline, until the fault has been dealt.
CONFTEST = """
import os, pathlib, time

def fsync(descriptor, real=os.fsync):
    pathlib.Path("writing").touch()
    while pathlib.Path("pause").exists():
        time.sleep(0.02)
    real(descriptor)

os.fsync = fsync
"""


def every_case():
    """Return each fault in each phase with five seeds. All but two of those are slow."""
    cases = []
    for fault, phase, seed in itertools.product(FAULTS, PHASES, range(5)):
        is_quick = (fault, phase) in QUICK and seed == 0
        marks = () if is_quick else pytest.mark.slow
        cases.append(pytest.param(fault, phase, seed, marks=marks))
    return cases


@pytest.fixture
def rig(tmp_path):
    need_root("a board that reboots")
    with Sshd(tmp_path / "server") as server, contextlib.closing(Wire(server.port)) as wire:
        yield server, wire


@pytest.mark.parametrize(("fault", "phase", "seed"), every_case())
def test_a_fault_leaves_nothing_wrong_behind(
    project, rig, make_board, workdir, tmp_path, fault, phase, seed
):
    server, wire = rig
    chance = random.Random(f"{fault} {phase} {seed}")
    # The runtime is installed beforehand, so that the fault meets the phase that it is meant for.
    project.configure(b=wire.through(server) | {"link_timeout": 4})
    shutil.copy(MODELS / "mobilenet.tflite", project.path / "model.tflite")
    (project.path / "conftest.py").write_text(CONFTEST)
    (project.path / "extra").write_bytes(b"")
    project.write(TEST)
    options = ["--edgeperf-board=b", "--edgeperf-update", "--edgeperf-report=report.json"]
    project.run(*options).assert_outcomes(passed=1)
    (baseline,) = project.path.glob("edgeperf-baselines/**/*.json")
    old = baseline.read_text()

    name = f"{tmp_path} {time.time()}".encode()
    extra = name + chance.randbytes(SIZE)
    (project.path / "extra").write_bytes(extra)
    (project.path / "writing").unlink()
    (project.path / "pause").touch()
    wire.moved = {"up": 0, "down": 0}
    point = chance.uniform(0.15, 0.85)
    due = threading.Event()
    dealt = threading.Event()

    def watch():
        way = {"upload": "up", "download": "down"}.get(phase)
        if way and wire.moved[way] > point * SIZE:
            due.set()
            dealt.wait()

    wire.watch = watch
    agent = f"{tmp_path}/marked"
    reached = {
        "measurement": lambda: any(line.startswith(agent) for line in processes_with(agent)),
        "baseline": (project.path / "writing").exists,
    }.get(phase, due.is_set)
    Path(agent).symlink_to(Path(sys.executable).resolve())
    project.configure(b=wire.through(server) | {"link_timeout": 4, "python": agent})
    argv = [sys.executable, "-m", "pytest", *options]
    with subprocess.Popen(argv, cwd=project.path, stdout=subprocess.PIPE, text=True) as client:
        try:
            eventually(reached, f"the {phase} is under way", 200)
            deal = {
                "server killed": server.stop,
                "link cut": wire.cut,
                "client killed": client.kill,
            }
            deal[fault]()
            dealt.set()
            (project.path / "pause").unlink()
            if fault == "server killed":
                time.sleep(point)
                server.start()
            output = client.communicate(timeout=200)[0]
        finally:
            client.kill()

    if fault == "client killed":
        assert baseline.read_text() == old
    else:
        assert client.returncode == 0, output
        (result,) = project.results()
        assert result["profile"]["total"]["n"] == 300 * (2 + result["rounds"])
        assert (project.path / "pulled").read_bytes() == extra
        assert hashlib.sha256(extra).hexdigest() in baseline.read_text()
    store = Store(STORE, project.path)
    assert with_details(read_baseline(baseline), store).stats.rounds == 2
    assert project.baselines() == [
        baseline.relative_to(project.path / "edgeperf-baselines").as_posix()
    ]
    assert make_board(**server.settings(), lock_timeout=30).run(["true"]).returncode == 0
    for trace in agent, str(tmp_path / "lock"):
        eventually(lambda trace=trace: not processes_with(trace), "no process is left")
    blob = Path(workdir, "blobs", hashlib.sha256(extra).hexdigest())
    assert not blob.exists() or blob.read_bytes() == extra
