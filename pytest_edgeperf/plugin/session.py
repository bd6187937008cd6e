"""One pytest process's suites and boards, and what its tests attach to their reports."""

from __future__ import annotations

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.defaults import LOCAL
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.plugin.failures import mask, shorten, trouble_in
from pytest_edgeperf.plugin.options import is_configured, settings_folder
from pytest_edgeperf.plugin.results import ATTRIBUTE, Results
from pytest_edgeperf.plugin.suite import Suite, as_usage_error, board_globs
from pytest_edgeperf.pyproject import table_in

if TYPE_CHECKING:
    from pytest_edgeperf.api.profiler import Profiler
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.executors.base import Executor
    from pytest_edgeperf.plugin.attempt import Attempt

PLUGIN: pytest.StashKey[Plugin] = pytest.StashKey()
_ATTEMPT: pytest.StashKey[Attempt] = pytest.StashKey()
#: What a test's last attempt captured.
_CAPTURED: pytest.StashKey[list[Executor]] = pytest.StashKey()


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._suites: dict[Path, Suite] = {}
        self._folders: dict[Path, Path] = {}
        self._clashes: set[pytest.Item] = set()
        # Reading settings takes longer than a suite that does not use them should wait.
        with as_usage_error():
            self.configured = is_configured(config)
        if self.configured:
            _ = self.main.settings
            # Without a table of its own, the boards may be those of a project further down.
            _ = table_in(self.main.folder) is None or self.main.boards
        self._is_worker = hasattr(config, "workerinput")
        if not self._is_worker:
            config.pluginmanager.register(Results(config, self), "edgeperf-results")
        # Taken now, before capture redirects it, so that progress shows while a test runs.
        self._terminal = os.dup(2)
        config.add_cleanup(lambda: os.close(self._terminal))

    @functools.cached_property
    def main(self) -> Suite:
        """That of the root folder."""
        with as_usage_error():
            return self.suite_in(settings_folder(self._config))

    def suite_in(self, folder: Path) -> Suite:
        if folder not in self._suites:
            self._suites[folder] = Suite(self._config, folder, self._say)
        return self._suites[folder]

    def suite_of(self, node: pytest.Item) -> Suite:
        if (tests := node.path.parent) not in self._folders:
            with as_usage_error():
                self._folders[tests] = settings_folder(self._config, tests)
        return self.suite_in(self._folders[tests])

    def profiler(self, item: pytest.Item, board: Board) -> Profiler:
        from pytest_edgeperf.api.profiler import Profiler

        suite = self.suite_of(item)
        if item in self._clashes:
            raise UsageError(
                f"two projects have a test {suite.test_id(item)}, and would keep it in the same "
                "store or folder of baselines. Give each project its own, in its pyproject.toml."
            )
        # A test that is run again has to measure again.
        suite.project.forget(item.stash.get(_CAPTURED, []))
        profiler = Profiler(suite.project, board, suite.test_id(item), item.path.parent)
        item.stash[_CAPTURED] = profiler.executors
        self._attempt(item).profiler = profiler
        return profiler

    def _say(self, line: str) -> None:
        os.write(self._terminal, f"\n{line} ".encode(errors="backslashreplace"))

    def _attempt(self, item: pytest.Item) -> Attempt:
        if _ATTEMPT not in item.stash:
            from pytest_edgeperf.plugin.attempt import Attempt

            item.stash[_ATTEMPT] = Attempt(self.suite_of(item), item, self.main.test_id(item))
        return item.stash[_ATTEMPT]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: object) -> object:
        single: list[str] = []
        # Boards that only a project further down knows are left to the usual scheduler.
        with contextlib.suppress(pytest.UsageError):
            if self.configured and config.getoption("dist") == "load" and self.main.boards[1:]:
                # The tests of a pool are better spread, as each worker takes another of its boards.
                pooled = self.main.settings.kinds.pooled
                single = [board.name for board in self.main.boards if not pooled(board)]
        if len(single) < 2:
            return None
        from pytest_edgeperf.plugin.scheduling import ByBoard

        return ByBoard(config, log, single)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "edge_board" not in metafunc.fixturenames:
            return
        globs = board_globs(metafunc.definition)
        try:
            suite = self.suite_of(metafunc.definition)
            boards = suite.boards_for(globs)
        except pytest.UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if boards or suite.boards:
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
        suites = {item: self.suite_of(item) for item in filter(_on_a_board, session.items)}
        if len(set(suites.values())) > 1:
            places = {item: _places(item, suite) for item, suite in suites.items()}
            users = Counter(place for own in places.values() for place in own)
            self._clashes = {
                item for item, own in places.items() if max(map(users.__getitem__, own)) > 1
            }
        # An xdist worker cannot end the run with a message; its tests fail with this one instead.
        if self._is_worker or self._config.getoption("collectonly"):
            return
        for item, suite in suites.items():
            if board_globs(item) != [LOCAL] and not suite.boards:
                raise pytest.UsageError(f"edgeperf: {suite.no_board}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        attempt = item.stash.get(_ATTEMPT, None)
        try:
            if attempt:
                attempt.calling = True
            return (yield)
        finally:
            if attempt:
                attempt.calling = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if call.excinfo and report.failed:
            shorten(report, call.excinfo, self._config)
        if call.when == "setup":
            # Those of an earlier attempt.
            own = item.user_properties
            own[:] = [each for each in own if not str(each[0]).startswith("edgeperf_")]
        if (trouble := trouble_in(error)) and self.suite_of(item).settings.junit_properties:
            item.user_properties.append(("edgeperf_error", trouble))
        # A test may also ask for our fixtures as it runs.
        if _on_a_board(item) or _ATTEMPT in item.stash:
            attempt = self._attempt(item)
            attempt.note(report, error, trouble)
            if secrets := attempt.suite.project.secrets:
                mask(report, secrets)
            if call.when == "setup":
                setattr(report, ATTRIBUTE, attempt.opening())
            elif call.when == "teardown":
                del item.stash[_ATTEMPT]
                setattr(report, ATTRIBUTE, attempt.closing())
        report.user_properties = list(item.user_properties)
        return report


def _on_a_board(item: pytest.Item) -> bool:
    return "edge_board" in getattr(item, "fixturenames", ())


def _places(item: pytest.Item, suite: Suite) -> set[tuple[object, str]]:
    """Where a test's baseline and history are kept."""
    settings = suite.settings
    folders = (
        own if "://" in own else settings.root / own for own in (settings.baselines, settings.store)
    )
    return {(folder, suite.test_id(item)) for folder in folders}
