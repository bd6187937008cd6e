"""What a finished test leaves: a result for each of its profiles, and records in the history."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from pytest_edgeperf.api.baseline import BaselineEntry
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.api.project import Project
from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.baselines.store import StoreError
from pytest_edgeperf.baselines.trends import Trend, trend
from pytest_edgeperf.errors import CheckFailed, UsageError
from pytest_edgeperf.reports.result import Result
from pytest_edgeperf.reports.sources import Sources

#: How many earlier runs a report shows.
TREND_RUNS = 60


class Recorder:
    def __init__(self, project: Project, detailed: bool) -> None:
        """Only `detailed` results have source lines and a trend, which take time to find."""
        self._project = project
        self._detailed = detailed
        self._sources = Sources(project.settings.root)
        self._reading, self._writing = detailed, project.settings.history
        #: What went wrong with the history. None of it is the test's fault.
        self.warnings = project.history.damage

    def results(self, profiler: Profiler, head: Result) -> Iterator[Result]:
        """`head` has what is known of the test itself."""
        entries = [(checks, checks.baseline) for checks in profiler.checks if checks.baseline]
        # Of several profiles under one name, the history follows the baseline's, or else the first.
        owners = {entry.path: checks.profile for checks, entry in reversed(entries)}
        owners |= profiler.baselines.owners
        for checks, entry in entries:
            result, ops = head.with_checks(checks), checks.profile.ops
            if owners.get(entry.path) is checks.profile:
                del owners[entry.path]
                result = replace(result, trend=self._record(entry, result.verdict))
            if self._detailed:
                lines = [op.source for op in ops] + [node.source for op in ops for node in op.nodes]
                result = replace(result, sources=self._sources.describe(filter(None, lines)))
            yield result

    def _record(self, entry: BaselineEntry, verdict: str | None) -> Trend | None:
        """Returns the trend, up to this run."""
        if not (self._reading or self._writing):
            return None
        history, checkout, seen = self._project.history, self._project.checkout, None
        try:
            record = Record(datetime.now(UTC), checkout, verdict, entry.today)
        except CheckFailed:
            return None
        try:
            for names in (history.series(entry.key) or [[]]) if self._reading else ():
                earlier = history.read(names[-TREND_RUNS:])
                seen = trend([*earlier, record], record.checkout.branch)
        except StoreError as error:
            self._reading = False
            self.warnings.append(f"reports show no trend: {error}")
        try:
            if self._writing:
                # Only a run of a commit can be compared with, so no other's files are kept.
                if checkout.commit and not checkout.dirty:
                    entry.keep_reference()
                history.add(record)
        except UsageError as error:
            self._writing = False
            self.warnings.append(
                f"this run is not in the history: {error}. Where the store is read-only, pass "
                "--edgeperf-no-history"
            )
        return seen
