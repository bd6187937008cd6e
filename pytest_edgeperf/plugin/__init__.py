"""The pytest front: options, fixtures, and the board parameter of each test.

This is imported at every start of pytest, so it loads the rest only when a test asks for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.plugin.options import add_options
from pytest_edgeperf.plugin.run import BENCH, RUN, Run

if TYPE_CHECKING:
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.experiment.bench import Bench


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        'edgeperf(boards): run only on boards whose name fits these globs; "local" always runs',
    )
    config.stash[RUN] = Run(config)
    config.pluginmanager.register(config.stash[RUN], "edgeperf-run")


@pytest.fixture
def edge_board(request: pytest.FixtureRequest) -> Board:
    """The board that this test runs on: name, info, deploy(), run() and pull()."""
    return request.config.stash[RUN].board(getattr(request, "param", None))


@pytest.fixture
def edgeperf(request: pytest.FixtureRequest, edge_board: Board) -> Iterator[Bench]:
    """Profiles models on the board, with profile(), and reads traces, with load()."""
    from pytest_edgeperf.experiment.bench import Bench

    run = request.config.stash[RUN]
    bench = Bench(run.lab, edge_board, run.test_id(request.node), request.path.parent)
    request.node.stash[BENCH] = bench
    yield bench
    del request.node.stash[BENCH]
