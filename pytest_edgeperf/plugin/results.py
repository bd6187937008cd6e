"""Gathers every test's results and does all the writing. Under xdist only the controller has it."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.plugin.options import is_configured
from pytest_edgeperf.plugin.unused import Usage

if TYPE_CHECKING:
    from pytest_edgeperf.plugin.session import Plugin
    from pytest_edgeperf.reports.result import Result

#: The attribute of a test report that carries results, from a worker too.
ATTRIBUTE = "edgeperf_results"


class Results:
    def __init__(self, config: pytest.Config, plugin: Plugin) -> None:
        self._config = config
        self._plugin = plugin
        self._results: list[Result] = []
        self._pending: dict[str, dict[str, str]] = {}
        self._spoilt: set[str] = set()
        self._written = self._withheld = 0
        self._problems: list[str] = []
        self._warnings: list[str] = []
        self._usage = Usage()
        self._unused: list[Path] = []
        self._reports: list[Path] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._usage.excused.add(report.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if packed := getattr(report, ATTRIBUTE, None):
            from pytest_edgeperf.plugin.benchmark import add_rows
            from pytest_edgeperf.reports.result import Result

            payload = json.loads(packed)
            add_rows(self._config, payload["test"], payload["series"])
            self._warnings += payload["warnings"]
            self._results += map(Result.from_json, payload["results"])
            self._pending.setdefault(report.nodeid, {}).update(payload["baselines"])
            self._usage.used.update(payload["used"])
            self._usage.boards.add(payload["board"])
            if not report.passed:
                self._usage.excused.add(payload["test"])
        if not report.passed:
            self._spoilt.add(report.nodeid)
        if report.when == "teardown":
            baselines = self._pending.pop(report.nodeid, {})
            if report.nodeid in self._spoilt:
                self._spoilt.remove(report.nodeid)
                self._withheld += len(baselines)
            else:
                self._written += sum(self._write(Path(p), text) for p, text in baselines.items())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not (self._results or is_configured(self._config)):
            return
        self._results.sort(key=lambda result: result.test)
        self._unused = list(self._usage.unused(session, self._plugin.settings))
        for path in self._plugin.settings.report:
            from pytest_edgeperf.reports.files import render

            if self._write(self._plugin.settings.root / path, render(path, self._results)):
                self._reports.append(self._plugin.settings.root / path)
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
        for line, bad in summary(self._results):
            terminalreporter.line(line, red=bad)
        if self._written:
            terminalreporter.line(
                f"Baselines written to {self._plugin.settings.baselines}: {self._written}"
            )
        if self._withheld:
            terminalreporter.line(
                f"Baselines not written, as their tests did not pass: {self._withheld}"
            )
        if self._unused:
            terminalreporter.line(
                "No test used these baselines; delete them if that is as intended:"
            )
            for path in self._unused:
                terminalreporter.line(f"  {os.path.relpath(path)}")
        for warning in dict.fromkeys(self._warnings):
            terminalreporter.line(f"Warning: {printable(warning)}", yellow=True)
        for problem in self._problems:
            terminalreporter.line(problem, red=True)
        for path in self._reports:
            terminalreporter.line(f"Report: {path}")
        for command in annotations(self._results) if os.getenv("GITHUB_ACTIONS") else ():
            terminalreporter.line(command)

    def _write(self, path: Path, text: str) -> bool:
        from pytest_edgeperf.atomic import write_text

        try:
            write_text(path, text)
        except UsageError as error:
            self._problems.append(str(error))
            return False
        return True
