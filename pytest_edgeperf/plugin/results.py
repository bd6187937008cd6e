"""Gathers every test's results and does all the writing. Under xdist only the controller has it."""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.plugin.unused import Usage

if TYPE_CHECKING:
    from pytest_edgeperf.plugin.session import Plugin
    from pytest_edgeperf.reports.result import Result

#: The attribute of a test report that carries results, from a worker too.
ATTRIBUTE = "edgeperf_results"
# pytest's options with which it only lists things, as for an editor, and runs no test.
_LISTING_OPTIONS = (
    "collectonly",
    "showfixtures",
    "show_fixtures_per_test",
    "setuponly",
    "setupplan",
    "cacheshow",
)


@dataclass
class _Running:
    """A test that has started and not ended."""

    #: Its result as JSON, from the end of its setup; None for a test that uses no board.
    started: dict[str, Any] | None = None
    set_up: bool = False
    outcomes: set[str] = field(default_factory=set)


class Results:
    def __init__(self, config: pytest.Config, plugin: Plugin) -> None:
        self._config = config
        self._plugin = plugin
        self._results: list[Result] = []
        self._running: dict[str, _Running] = {}
        self._folders: set[Path] = set()
        self._written: dict[str, int] = {}
        self._withheld = 0
        self._problems: list[str] = []
        self._warnings: list[str] = []
        self._usage = Usage()
        self._unused: list[Path] = []
        self._reports: list[Path] = []

    def pytest_sessionstart(self) -> None:
        # If this process is killed, an earlier run's report must not pass for its own.
        for path in self._report_paths() if self._plugin.configured else ():
            with contextlib.suppress(OSError):
                path.unlink()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._usage.excused.add(self._config.rootpath / report.nodeid)
        if report.failed:
            self._add_unfinished(report.nodeid, "CollectionError", "it could not be collected")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running[nodeid] = _Running()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        payload = json.loads(getattr(report, ATTRIBUTE, "{}"))
        running = self._running.setdefault(report.nodeid, _Running())
        running.outcomes.add(report.outcome)
        if payload:
            self._folders.add(Path(payload["folder"]))
        if report.when == "setup":
            running.set_up, running.started = True, payload.get("started")
        elif report.when != "call":
            # pytest-rerunfailures says "rerun" of an attempt that does not count.
            if "rerun" in running.outcomes:
                pass
            elif report.when != "teardown":
                self._add_unfinished(report.nodeid, "WorkerCrashed", "its xdist worker crashed")
            elif payload:
                self._add(payload, passed=running.outcomes == {"passed"})
            del self._running[report.nodeid]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for test in self._running:
            self._add_unfinished(test, "Interrupted", "the run was interrupted before it ended")
        if not (self._results or self._plugin.configured):
            return
        self._results.sort(key=lambda result: result.test)
        for folder in sorted(self._folders | {self._plugin.main.folder}):
            self._unused += self._usage.unused(session, self._plugin.suite_in(folder).settings)
        for path in self._report_paths():
            from pytest_edgeperf.reports.formats import render

            if self._write(path, render(path.name, self._results)):
                self._reports.append(path)
        if self._results and os.getenv("GITHUB_ACTIONS"):
            from pytest_edgeperf.reports.github import add_job_summary

            self._warnings += add_job_summary(self._results)
        if self._problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not (self._results or self._problems or self._unused):
            return
        from pytest_edgeperf.profile.table import printable
        from pytest_edgeperf.reports.github import annotations
        from pytest_edgeperf.reports.summary import summary

        terminalreporter.section("edgeperf")
        for line, bad in summary(self._results, terminalreporter.verbosity > 0):
            terminalreporter.line(line, red=bad)
        for folder, count in self._written.items():
            terminalreporter.line(f"Baselines written to {folder}: {count}")
        if self._withheld:
            terminalreporter.line(
                f"Baselines not written, as their tests did not pass: {self._withheld}"
            )
        if self._unused:
            terminalreporter.line(
                "No test used these baselines; delete them if that is as intended:"
            )
            for path in dict.fromkeys(self._unused):
                terminalreporter.line(f"  {os.path.relpath(path)}")
        for warning in dict.fromkeys(self._warnings):
            terminalreporter.line(f"Warning: {printable(warning)}", yellow=True)
        for problem in dict.fromkeys(self._problems):
            terminalreporter.line(printable(problem), red=True)
        for path in self._reports:
            terminalreporter.line(f"Report: {path}")
        for command in annotations(self._results) if os.getenv("GITHUB_ACTIONS") else ():
            terminalreporter.line(command)

    def _add(self, payload: dict[str, Any], passed: bool) -> None:
        from pytest_edgeperf.baselines.key import Key
        from pytest_edgeperf.plugin.benchmark import add_rows
        from pytest_edgeperf.reports.result import Result

        settings = self._plugin.suite_in(Path(payload["folder"])).settings
        add_rows(self._config, payload["test"], payload["series"])
        self._warnings += payload["warnings"]
        self._problems += payload["problems"]
        self._results += map(Result.from_json, payload["results"])
        self._usage.used.update(payload["used"])
        self._usage.boards.add(payload["board"])
        if not passed:
            self._usage.excused.add(settings.root / payload["key"])
            self._withheld += len(payload["baselines"])
            return
        for text in payload["baselines"]:
            key, folder = Key.in_text(text), settings.root / settings.baselines
            assert key
            # Only now is it known whether another test of this run has taken the usual name.
            if self._write(path := key.path(folder), text):
                self._usage.used.add(str(path))
                name = os.path.relpath(folder, self._config.invocation_params.dir)
                self._written[name] = self._written.get(name, 0) + 1

    def _add_unfinished(self, test: str, kind: str, why: str) -> None:
        running = self._running.get(test, _Running())
        self._usage.excused.add(self._config.rootpath / test)
        if running.started or (not running.set_up and self._may_be_ours(test)):
            from pytest_edgeperf.reports.result import Result, Trouble

            head = Result.from_json(running.started or {"test": test})
            self._results.append(replace(head, outcome="failed", error=Trouble(kind, why)))

    def _may_be_ours(self, test: str) -> bool:
        """For a test that did not get as far as its fixtures, its file is all there is to go by."""
        with contextlib.suppress(OSError):
            source = (self._config.rootpath / test.partition("::")[0]).read_bytes()
            return b"edgeperf" in source or b"edge_board" in source
        return False

    def _report_paths(self) -> list[Path]:
        if any(self._config.getoption(option, None) for option in _LISTING_OPTIONS):
            return []
        folders = sorted(self._folders | {self._plugin.main.folder})
        settings = (self._plugin.suite_in(folder).settings for folder in folders)
        return list(dict.fromkeys(own.root / path for own in settings for path in own.report))

    def _write(self, path: Path, text: str) -> bool:
        from pytest_edgeperf.atomic import write_text

        try:
            write_text(path, text)
        except UsageError as error:
            self._problems.append(str(error))
            return False
        return True
