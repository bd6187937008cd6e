"""Gathers every test's results, and writes baselines and reports.

Under xdist only the controller has this plugin, so that no two processes write one file.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.interruption import interrupt_on_sigterm
from pytest_edgeperf.plugin.account import Account, print_account
from pytest_edgeperf.plugin.messages import (
    BaselineToWrite,
    Ended,
    Started,
    read_ended,
    read_started,
)
from pytest_edgeperf.plugin.repeats import Repeats
from pytest_edgeperf.plugin.suite import Suites
from pytest_edgeperf.plugin.unused import BaselineUsage
from pytest_edgeperf.reports.formats import render

if TYPE_CHECKING:
    from pytest_edgeperf.reports.result import Result
    from pytest_edgeperf.settings import Settings

# pytest's options with which it only lists things, as for an editor, and runs no test.
_LISTING_OPTIONS = (
    "collectonly",
    "showfixtures",
    "show_fixtures_per_test",
    "setuponly",
    "setupplan",
    "cacheshow",
)


class _Mishap(NamedTuple):
    """Why a test or a file did not get to its end."""

    type: str
    message: str
    counted_as: str


_NOT_COLLECTED = _Mishap("CollectionError", "it could not be collected", "error")
_INTERRUPTED = _Mishap("Interrupted", "the run was interrupted before it ended", "interrupted")
_CRASHED = _Mishap("WorkerCrashed", "its xdist worker crashed", "failed")


@dataclass
class _RunningTest:
    is_set_up: bool = False
    #: None before its setup has ended, and for a test that uses no board.
    started: Started | None = None
    reports: list[pytest.TestReport] = field(default_factory=list)

    @property
    def outcomes(self) -> set[str]:
        return {report.outcome for report in self.reports}

    def counted_as(self, config: pytest.Config) -> list[str]:
        """List the words under which pytest counts its reports, such as "failed"."""
        words = []
        for report in self.reports:
            # Without pytest's terminal plugin, nothing answers for a plain pass or failure.
            status = config.hook.pytest_report_teststatus(report=report, config=config)
            words.append(status[0] if status else report.outcome)
        return list(filter(None, words))


class Results:
    def __init__(self, config: pytest.Config, suites: Suites) -> None:
        self._config = config
        self._suites = suites
        self._account = Account()
        self._usage = BaselineUsage()
        self._running: dict[str, _RunningTest] = {}
        #: By the folder of their settings. A folder is here once one of its tests has started.
        self._results_by_folder: dict[Path, list[Result]] = {}
        self._folders_with_missed_runs: set[Path] = set()
        self._repeats = Repeats()
        config.pluginmanager.register(self._repeats, "edgeperf-repeats")

    def pytest_sessionstart(self) -> None:
        """Delete an earlier run's reports. If this one is killed, they must not pass for its."""
        if not self._suites.is_configured:
            return
        for path in self._report_paths():
            with contextlib.suppress(OSError):
                path.unlink()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._usage.excused.add(self._config.rootpath / report.nodeid)
        if report.failed:
            self._add_unfinished(report.nodeid, _NOT_COLLECTED)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running[nodeid] = _RunningTest()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = self._running.setdefault(report.nodeid, _RunningTest())
        test.reports.append(report)
        if report.when == "setup":
            test.is_set_up = True
            test.started = read_started(report)
            if test.started:
                # Under xdist, this is the first that the controller hears of a test of ours.
                self._config.add_cleanup(interrupt_on_sigterm())
                self._results_by_folder.setdefault(Path(test.started["folder"]), [])
        elif report.when != "call":
            self._end_test(report, test)
            del self._running[report.nodeid]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        account = self._account
        for nodeid in self._running:
            self._add_unfinished(nodeid, _INTERRUPTED)
        if not (account.results or self._suites.is_configured):
            return
        account.results.sort(key=lambda result: result.test)
        for settings in self._all_settings():
            account.unused_baselines += self._usage.unused(session, settings)
        self._log_boards()
        self._write_reports()
        if account.problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        print_account(self._account, terminalreporter)

    def _end_test(self, last_report: pytest.TestReport, test: _RunningTest) -> None:
        # pytest-rerunfailures says "rerun" of an attempt that does not count.
        if "rerun" in test.outcomes:
            return
        # xdist makes up a report, of no phase, for a test whose worker died.
        if last_report.when != "teardown":
            self._add_unfinished(last_report.nodeid, _CRASHED)
        elif ended := read_ended(last_report):
            self._add_results(last_report.nodeid, ended, test.counted_as(self._config))
            self._add_ended(ended, passed=test.outcomes == {"passed"})

    def _add_results(self, nodeid: str, ended: Ended, counted_as: list[str]) -> None:
        from pytest_edgeperf.reports.result import Result

        results = [replace(Result.from_json(data), counted_as=[]) for data in ended["results"]]
        results[0] = replace(results[0], counted_as=counted_as)
        self._account.results += results
        self._results_by_folder.setdefault(Path(ended["folder"]), []).extend(results)
        self._repeats.add(nodeid, results)

    def _add_ended(self, ended: Ended, passed: bool) -> None:
        from pytest_edgeperf.plugin.benchmark import add_rows

        folder = Path(ended["folder"])
        if ended["has_missed_a_run"]:
            self._folders_with_missed_runs.add(folder)
        settings = self._suites.in_folder(folder).settings
        add_rows(self._config, ended["title"], ended["benchmark_series"])
        self._account.warnings += ended["warnings"]
        self._account.problems += ended["problems"]
        self._usage.used.update(ended["used_baselines"])
        if ended["board"]:
            self._usage.boards.add(ended["board"])
        if passed:
            for baseline in ended["staged_baselines"]:
                self._write_baseline(baseline)
        else:
            self._usage.excused.add(settings.root / ended["test_id"])
            self._account.withheld_baselines += len(ended["staged_baselines"])

    def _add_unfinished(self, nodeid: str, mishap: _Mishap) -> None:
        """Add a failed result for a test or a file that did not get to its end, if it is ours."""
        self._usage.excused.add(self._config.rootpath / nodeid)
        test = self._running.get(nodeid, _RunningTest())
        if test.started:
            known = test.started["result"]
        elif not test.is_set_up and self._file_names_our_fixtures(nodeid):
            known = {"test": nodeid}
        else:
            return
        from pytest_edgeperf.reports.result import Result, Trouble

        result = Result.from_json(known)
        error = Trouble(mishap.type, mishap.message)
        self._account.results.append(
            replace(result, outcome="failed", counted_as=[mishap.counted_as], error=error)
        )

    def _file_names_our_fixtures(self, nodeid: str) -> bool:
        path = self._config.rootpath / nodeid.partition("::")[0]
        try:
            source = path.read_bytes()
        except OSError:
            return False
        return b"edgeperf" in source or b"edge_board" in source

    def _all_settings(self) -> list[Settings]:
        folders = sorted(self._results_by_folder.keys() | {self._suites.main.folder})
        return [self._suites.in_folder(folder).settings for folder in folders]

    def _report_paths(self) -> list[Path]:
        if any(self._config.getoption(option, None) for option in _LISTING_OPTIONS):
            return []
        paths = []
        for settings in self._all_settings():
            for name in settings.report:
                if settings.root / name not in paths:
                    paths.append(settings.root / name)
        return paths

    def _log_boards(self) -> None:
        from pytest_edgeperf.plugin.board_log import log_boards

        for folder, results in self._results_by_folder.items():
            suite = self._suites.in_folder(folder)
            trouble = log_boards(suite.project, results) if suite.settings.history else None
            # A store that took no record has been reported already.
            if trouble and folder not in self._folders_with_missed_runs:
                self._account.warnings.append(trouble)

    def _write_reports(self) -> None:
        account = self._account
        for path in self._report_paths():
            if self._write(path, render(path.name, account.results)):
                account.written_reports.append(path)
        if account.results and os.getenv("GITHUB_ACTIONS"):
            from pytest_edgeperf.reports.github import add_job_summary

            account.warnings += add_job_summary(account.results)

    def _write_baseline(self, baseline: BaselineToWrite) -> None:
        from pytest_edgeperf.baselines.key import Key

        folder = Path(baseline["folder"])
        # Only now is it known whether another test of this run has taken the usual name.
        path = Key(baseline["test"], baseline["board"], baseline["name"]).path(folder)
        if self._write(path, baseline["text"]):
            self._usage.used.add(str(path))
            shown_folder = os.path.relpath(folder, self._config.invocation_params.dir)
            self._account.written_baselines[shown_folder] += 1

    def _write(self, path: Path, text: str) -> bool:
        """Write a file, or else note the problem and return False."""
        from pytest_edgeperf.atomic import write_text

        try:
            write_text(path, text)
        except UsageError as error:
            self._account.problems.append(str(error))
            return False
        return True
