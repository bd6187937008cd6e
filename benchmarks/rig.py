"""The local board with the example suite's runtimes, as the benchmarks use it."""

import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.settings import load_settings

ROOT = Path(__file__).parents[1]


@contextlib.contextmanager
def capturing(own_lock=False):
    """Yields a function from a model and arguments of profile() to a job and its profile."""
    settings = load_settings(ROOT / "example_suite")
    with (
        contextlib.closing(Lab(settings, Progress())) as lab,
        tempfile.TemporaryDirectory() as lock,
    ):
        local = settings.boards["local"]
        board = lab.board(replace(local, lock=lock) if own_lock else local)
        yield lambda model, **arguments: lab.capture(board, model, arguments, ROOT)
