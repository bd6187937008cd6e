"""Gathers every test's results and does all the writing. Under xdist only the controller has it."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.plugin.unused import Usage
from pytest_edgeperf.settings import Settings

#: The attribute of a test report that carries results, from a worker too.
ATTRIBUTE = "edgeperf_results"


class Results:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._results: list[dict[str, Any]] = []
        self._pending: dict[str, dict[str, str]] = {}
        self._spoilt: set[str] = set()
        self._written = self._withheld = 0
        self._problems: list[str] = []
        self._warnings: list[str] = []
        self._usage = Usage(settings)
        self._unused: list[Path] = []
        self._reports: list[Path] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._usage.excused.add(report.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if packed := getattr(report, ATTRIBUTE, None):
            from pytest_edgeperf.plugin.bridge import add_rows

            payload = json.loads(packed)
            add_rows(self._config, payload["test"], payload["series"])
            self._warnings += payload["warnings"]
            self._results += payload["results"]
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
        self._results.sort(key=lambda result: result["test"])
        self._unused = list(self._usage.unused(session))
        for path in self._settings.report:
            from pytest_edgeperf.reports.files import render

            if self._write(self._settings.root / path, render(path, self._results)):
                self._reports.append(self._settings.root / path)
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
                f"Baselines written to {self._settings.baselines}: {self._written}"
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
