"""Has pytest print each message once, even if many tests met it. It still counts them all."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_edgeperf.reports.result import Result, Trouble

_SECTIONS = ("failed", "error")


class Repeats:
    def __init__(self) -> None:
        self._errors: set[Trouble] = set()
        #: The tests that failed with nothing but an error which an earlier one had.
        self._repeating: set[str] = set()
        #: The tests that failed with a message of ours.
        self._explained: set[str] = set()

    def add(self, nodeid: str, results: Sequence[Result]) -> None:
        """Take note of the results of a test that has ended."""
        failures = [result for result in results if result.outcome == "failed"]
        has_one_report = len(results[0].counted_as or ()) == 1
        if failures and has_one_report and all(map(self._is_repeat, failures)):
            self._repeating.add(nodeid)
        if any(result.failure or result.error for result in failures):
            self._explained.add(nodeid)
        self._errors.update(result.error for result in failures if result.error)

    def _is_repeat(self, result: Result) -> bool:
        return result.error in self._errors and not result.failure

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        """Hide the repeats while pytest lists failures, and put them back before it counts."""
        reports_by_word = terminalreporter.stats
        whole = {word: reports_by_word[word] for word in _SECTIONS if word in reports_by_word}
        for word, reports in whole.items():
            reports_by_word[word] = [
                report for report in reports if report.nodeid not in self._repeating
            ]
            if terminalreporter.config.getoption("tbstyle") not in ("no", "line"):
                self._shorten_summaries(reports)
        try:
            return (yield)
        finally:
            reports_by_word.update(whole)

    def _shorten_summaries(self, reports: Sequence[pytest.TestReport]) -> None:
        """Keep the first line for the short summary, where pytest repeats whole messages in CI."""
        for report in reports:
            crash = getattr(report.longrepr, "reprcrash", None)
            if crash and report.nodeid in self._explained:
                crash.message = crash.message.partition("\n")[0]
