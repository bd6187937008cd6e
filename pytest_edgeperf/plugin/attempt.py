"""One run of one test, from its setup to its teardown, and what it sends to the controller."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pytest

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.masking import masked
from pytest_edgeperf.plugin.benchmark import series_of
from pytest_edgeperf.plugin.suite import Suite
from pytest_edgeperf.regression.entry import BaselineFiles
from pytest_edgeperf.reports.junit import properties
from pytest_edgeperf.reports.result import Result, Trouble

# These hold words of our own, which a secret such as "us" or "failed" must not spoil.
_OUR_WORDS = {"verdict", "accepted", "outcome", "type", "unit", "kind", "statistic", "basis"}


class Attempt:
    def __init__(self, suite: Suite, item: pytest.Item, title: str) -> None:
        """`title` is the test's id in reports."""
        self.suite = suite
        self.profiler: Profiler | None = None
        #: Whether the test's body is running. A report made meanwhile is of a subtest.
        self.calling = False
        self._item = item
        param = getattr(item, "callspec", None)
        board = param.params.get("edge_board") if param else None
        case = _without_board(title, board.name) if board else title
        #: What is known of the test as a whole, and of each profile that a subtest has checked.
        self._whole = Result(test=title, case=case, board=board and board.name, outcome="passed")
        self._parts: dict[Checks, Result] = {}
        #: Failures that belong to no profile, in a test that may have some.
        self._others: list[Result] = []
        self._counts: dict[Checks, int] = {}

    def note(
        self, report: pytest.TestReport, error: BaseException | None, kind: str | None
    ) -> None:
        """`kind` is the type of the error, if it is trouble and no verdict."""
        if board := getattr(self._item, "funcargs", {}).get("edge_board"):
            self._whole = replace(self._whole, board=board.name)
        own = replace(
            self._whole,
            outcome=report.outcome,
            # Another assertion's text may show any value that the test had at hand.
            failure=str(error) if isinstance(error, CheckFailed) else None,
            error=Trouble(kind, str(error)) if kind else None,
        )
        used = self._used_lately()
        if self.calling:
            self._parts |= {checks: _worse(self._parts.get(checks), own) for checks in used}
            self._others += [own] if report.failed and not used else []
        elif not report.passed:
            self._whole = _worse(self._whole, own)
            self._parts |= {c: _worse(self._parts[c], own) for c in used if c in self._parts}
            if report.failed and not used and self._parts.keys() == set(self._checks):
                self._others.append(own)

    def opening(self) -> str:
        """What the controller can report, should the test never end."""
        return json.dumps(self._about() | {"started": self._whole.to_json()})

    def closing(self) -> str:
        """Plain data, as xdist can send no other. This also records the run in the history."""
        settings, recorder = self.suite.settings, self.suite.recorder
        heads = [self._parts.get(checks, self._whole) for checks in self._checks]
        results = list(self._results(self.profiler, heads)) if self.profiler else []
        results += self._others
        files = self.profiler.baselines if self.profiler else BaselineFiles()
        data: dict[str, Any] = {
            "results": [own.to_json() | {"slowest": own.slowest} for own in results],
            "series": [s for c in self._checks for s in series_of(c, settings.benchmark_layers)],
            "warnings": recorder.warnings,
            "problems": recorder.problems,
            "properties": list(_properties(results)) if settings.junit_properties else [],
        }
        data = self._masked(data) if self.suite.project.secrets else data
        self._item.user_properties += map(tuple, data.pop("properties"))
        data |= {
            "used": list(map(str, files.owners)),
            "baselines": [s.text for s in files.staged.values()],
        }
        text = json.dumps(self._about() | data)
        recorder.warnings.clear()
        recorder.problems.clear()
        return text

    def _results(self, profiler: Profiler, heads: list[Result]) -> Iterator[Result]:
        """`heads` has, for each profile, what is known of the test itself."""
        entries = [(checks, checks.baseline) for checks in profiler.checks if checks.baseline]
        # Of several profiles under one name, the history follows the baseline's, or else the first.
        owners = {entry.path: checks.profile for checks, entry in reversed(entries)}
        owners |= profiler.baselines.owners
        for head, (checks, entry) in zip(heads, entries, strict=True):
            result, ops = head.with_checks(checks), checks.profile.ops
            if owners.get(entry.path) is checks.profile:
                del owners[entry.path]
                result = replace(result, trend=self.suite.recorder.record(entry, result.comparison))
            if self.suite.is_reported:
                lines = [op.source for op in ops] + [node.source for op in ops for node in op.nodes]
                result = replace(result, sources=self.suite.sources.describe(filter(None, lines)))
            yield result

    @property
    def _checks(self) -> list[Checks]:
        return self.profiler.checks if self.profiler else []

    def _about(self) -> dict[str, Any]:
        suite, whole = self.suite, self._whole
        key = suite.test_id(self._item)
        return {"folder": str(suite.folder), "key": key, "test": whole.test, "board": whole.board}

    def _used_lately(self) -> list[Checks]:
        """The profiles that were checked since the last report, or else those that were made."""
        before, self._counts = self._counts, {checks: checks.count for checks in self._checks}
        checked = [checks for checks in self._checks if checks.count > before.get(checks, 0)]
        return checked or [checks for checks in self._checks if checks not in before]

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: own if k in _OUR_WORDS else self._masked(own) for k, own in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._masked, value))
        return masked(value, self.suite.project.secrets) if isinstance(value, str) else value


def _worse(old: Result | None, new: Result) -> Result:
    if old is None or old.outcome == "passed" or (new.outcome == "failed" != old.outcome):
        return new
    failures = "\n\n".join(dict.fromkeys(filter(None, [old.failure, new.failure])))
    return replace(old, failure=failures or None, error=old.error or new.error)


def _without_board(test: str, board: str) -> str:
    function, _, ids = test.removesuffix("]").partition("[")
    rest = f"-{ids}-".replace(f"-{board}-", "-", 1)[1:-1]
    return f"{function}[{rest}]" if rest else function


def _properties(results: list[Result]) -> Iterator[tuple[str, object]]:
    for place, result in enumerate(results, 1):
        label = result.name or (place if results[1:] else None)
        for key, value in properties(result):
            yield f"edgeperf_{key}" + (f"[{label}]" if label else ""), value
