"""The plugin's state in one pytest process, and the hooks that follow each test as it runs."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.plugin.collection import Collection, is_xdist_worker, uses_a_board
from pytest_edgeperf.plugin.failures import mask, shorten, trouble_type
from pytest_edgeperf.plugin.messages import attach
from pytest_edgeperf.plugin.results import Results
from pytest_edgeperf.plugin.suite import Suites

if TYPE_CHECKING:
    from pytest_edgeperf.api.profiler import Profiler
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.executors.base import Executor
    from pytest_edgeperf.plugin.attempt import Attempt

PLUGIN: pytest.StashKey[Plugin] = pytest.StashKey()
_ATTEMPT: pytest.StashKey[Attempt] = pytest.StashKey()
#: What a test's last attempt captured.
_CAPTURED: pytest.StashKey[list[Executor]] = pytest.StashKey()
_STANDARD_ERROR = 2


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.suites = Suites(config, self._show_progress)
        self.suites.check_settings()
        self._collection = Collection(config, self.suites)
        config.pluginmanager.register(self._collection, "edgeperf-collection")
        if not is_xdist_worker(config):
            config.pluginmanager.register(Results(config, self.suites), "edgeperf-results")
        # Taken now, before capture redirects it, so that progress shows while a test runs.
        self._terminal = os.dup(_STANDARD_ERROR)
        config.add_cleanup(lambda: os.close(self._terminal))

    def profiler(self, item: pytest.Item, board: Board) -> Profiler:
        """Make the value of a test's `edgeperf` fixture."""
        from pytest_edgeperf.api.profiler import Profiler
        from pytest_edgeperf.plugin.cases import case_of

        suite = self.suites.of_test(item)
        if item in self._collection.clashing_tests:
            raise UsageError(
                f"two projects have a test {suite.test_id(item)}, and would keep it in the same "
                "store or folder of baselines. Give each project its own, in its pyproject.toml."
            )
        # A test that is run again has to measure again.
        suite.project.forget(item.stash.get(_CAPTURED, []))
        case = case_of(item, suite, board.settings, self._collection.cases_beside(item))
        profiler = Profiler(suite.project, board, suite.test_id(item), item.path.parent, case)
        item.stash[_CAPTURED] = profiler.executors
        self._attempt(item).profiler = profiler
        return profiler

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Mark the time in which a test's body runs."""
        attempt = item.stash.get(_ATTEMPT, None)
        if attempt is None:
            return (yield)
        attempt.in_body = True
        try:
            return (yield)
        finally:
            attempt.in_body = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Shorten and mask a report, and add our properties and messages to it."""
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if call.excinfo and report.failed:
            shorten(report, call.excinfo, self._config)
        if call.when == "setup":
            _drop_properties_of_earlier_attempt(item)
        trouble = trouble_type(error)
        if trouble and self.suites.of_test(item).settings.junit_properties:
            item.user_properties.append(("edgeperf_error", trouble))
        # A test may also ask for our fixtures as it runs, and then has an attempt already.
        if uses_a_board(item) or _ATTEMPT in item.stash:
            self._add_to_attempt(item, report, error)
        report.user_properties = list(item.user_properties)
        return report

    def _add_to_attempt(
        self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        attempt = self._attempt(item)
        attempt.add_report(report, error)
        if secrets := attempt.suite.project.secrets:
            mask(report, error, secrets)
        if report.when == "setup":
            attach(report, attempt.start())
        elif report.when == "teardown":
            del item.stash[_ATTEMPT]
            attach(report, attempt.end())

    def _attempt(self, item: pytest.Item) -> Attempt:
        """Return the test's current attempt, or begin one."""
        if _ATTEMPT not in item.stash:
            from pytest_edgeperf.plugin.attempt import Attempt

            title = self.suites.main.test_id(item)
            item.stash[_ATTEMPT] = Attempt(self.suites.of_test(item), item, title)
        return item.stash[_ATTEMPT]

    def _show_progress(self, line: str) -> None:
        os.write(self._terminal, f"\n{line} ".encode(errors="backslashreplace"))


def _drop_properties_of_earlier_attempt(item: pytest.Item) -> None:
    item.user_properties[:] = [
        name_and_value
        for name_and_value in item.user_properties
        if not str(name_and_value[0]).startswith("edgeperf_")
    ]
