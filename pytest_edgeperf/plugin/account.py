"""What a run has produced so far, and our section of the terminal, which shows it."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.defaults import ACCEPTANCES

if TYPE_CHECKING:
    from pytest_edgeperf.reports.result import Result


@dataclass
class Account:
    results: list[Result] = field(default_factory=list)
    #: How many were written, by folder.
    written_baselines: Counter[str] = field(default_factory=Counter)
    #: How many were not written, as their tests did not pass.
    withheld_baselines: int = 0
    unused_baselines: list[Path] = field(default_factory=list)
    written_reports: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: What fails the run though it is no test's fault, such as a file that cannot be written.
    problems: list[str] = field(default_factory=list)


def print_account(account: Account, terminal: pytest.TerminalReporter) -> None:
    if not (account.results or account.problems or account.unused_baselines):
        return
    from pytest_edgeperf.profile.table import printable
    from pytest_edgeperf.reports.github import annotations
    from pytest_edgeperf.reports.summary import summary

    terminal.section("edgeperf")
    for line, is_bad in summary(account.results, terminal.verbosity > 0):
        terminal.line(line, red=is_bad)
    _print_baselines(account, terminal)
    # Many tests may have met the same trouble, which is said once.
    for warning in dict.fromkeys(account.warnings):
        terminal.line(f"Warning: {printable(warning)}", yellow=True)
    for problem in dict.fromkeys(account.problems):
        terminal.line(printable(problem), red=True)
    for path in account.written_reports:
        terminal.line(f"Report: {path}")
    if os.getenv("GITHUB_ACTIONS"):
        for command in annotations(account.results):
            terminal.line(command)


def _print_baselines(account: Account, terminal: pytest.TerminalReporter) -> None:
    for folder, count in account.written_baselines.items():
        what = "Acceptances to commit were" if Path(folder).name == ACCEPTANCES else "Baselines"
        terminal.line(f"{what} written to {folder}: {count}")
    if account.withheld_baselines:
        terminal.line(
            f"Baselines not written, as their tests did not pass: {account.withheld_baselines}"
        )
    if account.unused_baselines:
        terminal.line("No test used these baselines; delete them if that is as intended:")
        for path in dict.fromkeys(account.unused_baselines):
            terminal.line(f"  {os.path.relpath(path)}")
