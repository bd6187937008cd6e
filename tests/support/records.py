"""History with chosen figures, and git repositories to go with it."""

import subprocess
from datetime import UTC, datetime, timedelta

from pytest_edgeperf.baselines.baseline import Baseline, Key
from pytest_edgeperf.baselines.git import Checkout
from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.compare.rounds import RoundStats
from tests.support.made import cpu, made, node
from tests.support.tools import tool

KEY = Key("t.py::test_net[pi4]", "pi4")


def record(day, times=(100, 200, 300, 400), slowdown=1.0, branch="main", verdict=None, commit=None):
    """A run of the commit that is named after its day, with one layer for each time."""
    rows = [cpu(node(f"layer{n}", size=n), us) for n, us in enumerate(times)]
    figures = RoundStats.of(made(rows, noise=0.02, seed=day, slowdown=slowdown))
    time = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=day)
    checkout = Checkout(commit or f"c{day:03}".ljust(40, "0"), branch, int(time.timestamp()))
    return Record(time, checkout, verdict, Baseline(KEY, "made", {}, figures, None, None))


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    argv = [tool("git"), *identity, "-c", "init.defaultBranch=main", *map(str, arguments)]
    return subprocess.check_output(argv, cwd=folder, text=True).strip()


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "change")
    return git(folder, "rev-parse", "HEAD")
