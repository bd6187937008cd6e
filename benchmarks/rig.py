"""The local board with the example suite's runtimes, as the benchmarks use it."""

import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

from pytest_edgeperf.api.project import Project
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.settings import load_settings

ROOT = Path(__file__).parents[1]


@contextlib.contextmanager
def capturing(own_lock=False):
    """Yields a function from a model and arguments of profile() to an executor and its profile."""
    settings = load_settings(ROOT / "example_suite")
    with (
        contextlib.closing(Project(settings, Progress())) as project,
        tempfile.TemporaryDirectory() as lock,
    ):
        local = settings.boards["local"]
        board = project.board(replace(local, lock=lock) if own_lock else local)
        yield lambda model, **arguments: project.capture(board, model, arguments, ROOT)


def over(board, keys):
    """The same board's settings, reached through an SSH server's."""
    return replace(board, url=keys["url"], own={k: v for k, v in keys.items() if k != "url"})
