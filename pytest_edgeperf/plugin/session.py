"""One pytest process's boards, and the results that its tests attach to their reports."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edgeperf.defaults import LOCAL
from pytest_edgeperf.errors import CheckFailed, EdgeperfError, UsageError
from pytest_edgeperf.hookspecs import PROJECT
from pytest_edgeperf.plugin.options import is_configured, read_settings
from pytest_edgeperf.plugin.results import ATTRIBUTE, Results

if TYPE_CHECKING:
    from pytest_edgeperf.api.profiler import Profiler
    from pytest_edgeperf.api.project import Project
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.boards.settings import BoardSettings
    from pytest_edgeperf.plugin.payload import Packer
    from pytest_edgeperf.settings import Settings

PLUGIN: pytest.StashKey[Plugin] = pytest.StashKey()
PROFILER: pytest.StashKey[Profiler] = pytest.StashKey()
_PACKAGE = Path(__file__).parents[1]


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Reading settings takes longer than a suite that does not use them should wait.
        if is_configured(config):
            _ = self._boards
        self._is_worker = hasattr(config, "workerinput")
        if not self._is_worker:
            config.pluginmanager.register(Results(config, self), "edgeperf-results")
        # Taken now, before capture redirects it, so that progress shows while a test runs.
        self._terminal = os.dup(2)
        config.add_cleanup(lambda: os.close(self._terminal))

    @functools.cached_property
    def settings(self) -> Settings:
        with _as_usage_error():
            return read_settings(self._config, self._extensions())

    @functools.cached_property
    def _boards(self) -> list[BoardSettings]:
        with _as_usage_error():
            return self.settings.choose(())

    def _extensions(self) -> list[object]:
        return [
            plugin
            for _, plugin in self._config.pluginmanager.list_name_plugin()
            if isinstance(plugin, ModuleType)
            and any(name.startswith(f"{PROJECT}_") for name in vars(plugin))
        ]

    @functools.cached_property
    def project(self) -> Project:
        from pytest_edgeperf.api.project import Project
        from pytest_edgeperf.progress import Progress

        progress = Progress(lambda line: os.write(self._terminal, f"\n{line} ".encode()))
        # Collection has loaded every conftest.py by now.
        project = Project(replace(self.settings, plugins=self._extensions()), progress)
        self._config.add_cleanup(project.close)
        return project

    @functools.cached_property
    def _packer(self) -> Packer:
        from pytest_edgeperf.plugin.payload import Packer

        return Packer(self.project)

    def board(self, settings: BoardSettings | None) -> Board:
        if settings is None and len(self._boards) != 1:
            raise UsageError(self._no_board())
        return self.project.board(settings or self._boards[0])

    def test_id(self, item: pytest.Item) -> str:
        """The node id, as it is however pytest was started and whatever xdist appends."""
        names = [n.name for n in item.listchain() if isinstance(n, pytest.Class | pytest.Item)]
        file = Path(os.path.relpath(item.path, self.settings.root))
        return "::".join([file.as_posix(), *names])

    def _no_board(self) -> str:
        if self._boards:
            return (
                "to run on several boards, a test must name edgeperf or edge_board as an argument"
            )
        return f"choose a board with --edgeperf-board: {', '.join(self.settings.boards)}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: object) -> object:
        # The tests of a pool are better spread, as each worker takes another of its boards.
        if not is_configured(config) or config.getoption("dist") != "load" or not self._boards[1:]:
            return None
        single = [board.name for board in self._boards if not self.settings.kinds.pooled(board)]
        if len(single) < 2:
            return None
        from pytest_edgeperf.plugin.scheduling import ByBoard

        return ByBoard(config, log, single)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "edge_board" not in metafunc.fixturenames:
            return
        globs = _board_globs(metafunc.definition)
        if globs == [LOCAL]:
            boards = [self.settings.boards[LOCAL]]
        elif self._boards:
            boards = [
                board
                for board in self._boards
                if any(fnmatch.fnmatchcase(board.name.lower(), glob.lower()) for glob in globs)
            ]
        else:
            return
        unmatched = pytest.mark.skip(reason=f"no chosen board fits {' or '.join(globs)}")
        params = [pytest.param(board, id=board.name) for board in boards]
        params = params or [pytest.param(None, id="no-board", marks=unmatched)]
        metafunc.parametrize("edge_board", params, indirect=True)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # pytest-benchmark takes only tests with its own fixture for benchmarks.
        for item in items if self._config.getoption("benchmark_only", False) else ():
            if "edgeperf" in getattr(item, "fixturenames", ()):
                item.own_markers = [
                    mark
                    for mark in item.own_markers
                    if "--benchmark-only" not in str(mark.kwargs.get("reason"))
                ]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # An xdist worker cannot end the run with a message; its tests fail with this one instead.
        if self._is_worker or self._config.getoption("collectonly"):
            return
        for item in session.items:
            on_a_board = "edge_board" in getattr(item, "fixturenames", ())
            if on_a_board and not self._boards and _board_globs(item) != [LOCAL]:
                raise pytest.UsageError(f"edgeperf: {self._no_board()}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if call.excinfo and isinstance(error, EdgeperfError | CheckFailed) and report.failed:
            report.longrepr = self._brief(call.excinfo) or report.longrepr
        trouble = None
        if isinstance(error, EdgeperfError):
            kind = next(
                cls for cls in type(error).__mro__ if cls.__module__ == EdgeperfError.__module__
            )
            trouble = kind.__name__
            item.user_properties.append(("edgeperf_error", trouble))
        if "edge_board" in getattr(item, "fixturenames", ()) and (call.when == "call" or error):
            about = self.test_id(item), item.stash.get(PROFILER, None), error, trouble
            setattr(report, ATTRIBUTE, self._packer.pack(item, report, *about))
        report.user_properties = list(item.user_properties)
        return report

    def _brief(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
        """The user's own line and our message, without the frames that led to it."""
        if self._config.getoption("fulltrace"):
            return None
        theirs = (_PACKAGE, Path(pytest.__file__).parents[1], Path(os.__file__).parent)
        frames = excinfo.traceback.filter(
            lambda entry: not any(Path(entry.path).is_relative_to(folder) for folder in theirs)
        )
        excinfo.traceback = frames or excinfo.traceback[-1:]
        style = self._config.getoption("tbstyle")
        return excinfo.getrepr(style=style if style in ("no", "line") else "short", chain=False)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(f"edgeperf: {error}") from error


def _board_globs(node: pytest.Item) -> list[str]:
    marker = node.get_closest_marker("edgeperf")
    if marker is None:
        return ["*"]
    globs = marker.kwargs.get("boards", "*")
    globs = [globs] if isinstance(globs, str) else globs
    if marker.args or set(marker.kwargs) - {"boards"} or not isinstance(globs, list | tuple):
        pytest.fail(
            'the edgeperf marker takes only boards="glob" or a list of globs', pytrace=False
        )
    return list(globs)
