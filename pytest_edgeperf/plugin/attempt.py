"""One run of one test, from its setup to its teardown, and the messages that tell of it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.masking import masked
from pytest_edgeperf.plugin.benchmark import is_asked_for, series_of
from pytest_edgeperf.plugin.marker import owner_of
from pytest_edgeperf.plugin.messages import BaselineToWrite, BenchmarkSeries, Ended, Started
from pytest_edgeperf.plugin.outcomes import Outcomes
from pytest_edgeperf.plugin.suite import Suite
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.regression.case import SecretInName
from pytest_edgeperf.regression.files import BaselineFiles
from pytest_edgeperf.reports.junit import properties
from pytest_edgeperf.reports.result import Result


class Attempt:
    """Follows one test through pytest's reports, and makes its results at the end."""

    def __init__(self, suite: Suite, item: pytest.Item, title: str) -> None:
        """`title` is the test's id in reports."""
        self.suite = suite
        #: Set when the test gets its `edgeperf` fixture.
        self.profiler: Profiler | None = None
        #: Whether the test's body is running. A report made meanwhile is of a subtest.
        self.in_body = False
        self._item = item
        board = _board_parameter(item)
        case = _without_board(title, board) if board else title
        self._outcomes = Outcomes(
            Result(test=title, case=case, board=board, outcome="passed", owner=owner_of(item))
        )

    def add_report(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """Take note of how a phase of the test, or a subtest, went."""
        outcomes = self._outcomes
        if board := getattr(self._item, "funcargs", {}).get("edge_board"):
            outcomes.of_test = replace(outcomes.of_test, board=board.name)
        if isinstance(error, SecretInName):
            function = outcomes.of_test.test.partition("[")[0]
            outcomes.of_test = replace(outcomes.of_test, test=function, case=function)
        if self.in_body:
            outcomes.add_subtest(report, error, self._all_checks)
        else:
            outcomes.add_phase(report, error, self._all_checks)

    def start(self) -> Started:
        """Return the message for the end of the test's setup."""
        return Started(folder=str(self.suite.folder), result=self._outcomes.of_test.to_json())

    def end(self) -> Ended:
        """Record the run in the history and the JUnit properties, and return its last message."""
        secrets = self.suite.project.secrets
        results = self._record_profiles() + self._outcomes.without_profile
        properties = _users_properties(self._item)
        results = [
            replace(result, properties=properties).without_secrets(secrets)
            for result in results or [self._outcomes.of_test]
        ]
        if self.suite.settings.junit_properties:
            self._item.user_properties += _junit_properties(results)

        results_as_json = [result.to_json() | {"slowest": result.slowest} for result in results]
        files = self.profiler.baselines if self.profiler else BaselineFiles()
        recorder = self.suite.recorder
        message = Ended(
            folder=str(self.suite.folder),
            test_id=self.suite.test_id(self._item),
            title=self._outcomes.of_test.test,
            board=self._outcomes.of_test.board,
            results=results_as_json,
            benchmark_series=self._benchmark_series(),
            warnings=[masked(warning, secrets) for warning in recorder.warnings],
            problems=[masked(problem, secrets) for problem in recorder.problems],
            has_missed_a_run=recorder.has_missed_a_run,
            used_baselines=[str(path) for path in files.owners],
            staged_baselines=[
                BaselineToWrite(
                    test=key.test, board=key.board, name=key.name, folder=str(folder), text=text
                )
                for key, folder, text in files.staged.values()
            ],
        )
        recorder.warnings.clear()
        recorder.problems.clear()
        return message

    @property
    def _all_checks(self) -> list[Checks]:
        """What was checked of each of the test's profiles."""
        return self.profiler.checks if self.profiler else []

    def _record_profiles(self) -> list[Result]:
        """Add the test's profiles to the history, and return a result for each."""
        for_history = self._checks_for_history()
        results = []
        for checks in self._all_checks:
            result = self._outcomes.of_profile(checks).with_checks(checks)
            if checks.baseline and checks in for_history:
                has_failed = result.outcome != "passed"
                trend = self.suite.recorder.record(
                    checks.baseline, result.comparison, has_failed, result.owner
                )
                result = replace(result, trend=trend)
            if self.suite.is_reported:
                sources = self.suite.sources.describe(_source_lines(checks.profile))
                result = replace(result, sources=sources)
            results.append(result)
        return results

    def _checks_for_history(self) -> list[Checks]:
        """Choose the profiles to record, as the history takes only one for each name.

        That is the profile that owns the name's baseline, or else the first with that name.
        """
        owners = self.profiler.baselines.owners if self.profiler else {}
        chosen: dict[Path, Checks] = {}
        for checks in self._all_checks:
            if checks.baseline is None:
                continue
            owner = owners.get(checks.baseline.path)
            if owner is None or owner.is_same_measurement(checks.candidate):
                chosen.setdefault(checks.baseline.path, checks)
        return list(chosen.values())

    def _benchmark_series(self) -> list[BenchmarkSeries]:
        all_series: list[BenchmarkSeries] = []
        if not is_asked_for(self._item.config, self.suite.settings.benchmark_layers):
            return all_series
        for checks in self._all_checks:
            all_series += series_of(checks, with_layers=self.suite.settings.benchmark_layers)
        return all_series


def _board_parameter(item: pytest.Item) -> str | None:
    """Return the name of the board that a test is parametrized with."""
    callspec = getattr(item, "callspec", None)
    board = callspec.params.get("edge_board") if callspec else None
    return board.name if board else None


def _without_board(test: str, board: str) -> str:
    """Turn test_net[pi4-int8] into test_net[int8], and test_net[pi4] into test_net."""
    function, _, ids = test.removesuffix("]").partition("[")
    # With a dash at each end, the board's name is not found inside a longer word.
    between_dashes = f"-{ids}-".replace(f"-{board}-", "-", 1)
    other_ids = between_dashes[1:-1]
    return f"{function}[{other_ids}]" if other_ids else function


def _users_properties(item: pytest.Item) -> dict[str, str]:
    properties = {}
    for name, value in item.user_properties:
        if not str(name).startswith("edgeperf_"):
            properties[str(name)] = str(value)
    return properties


def _source_lines(profile: Profile) -> Iterator[Source]:
    for op in profile.ops:
        if op.source:
            yield op.source
        for node in op.nodes:
            if node.source:
                yield node.source


def _junit_properties(results: list[Result]) -> Iterator[tuple[str, object]]:
    """Yield names such as edgeperf_verdict, with a label where a test has several profiles."""
    for number, result in enumerate(results, start=1):
        if result.name:
            label = f"[{result.name}]"
        elif len(results) > 1:
            label = f"[{number}]"
        else:
            label = ""
        for key, value in properties(result):
            # pytest escapes what XML forbids in a property's value, but not in its name.
            yield printable(f"edgeperf_{key}{label}"), value
