"""What a finished test leaves: a result for each of its profiles, and records in the history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.baselines.git import GitError
from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.baselines.levels import name_of, paired_change
from pytest_edgeperf.baselines.store import StoreError, StoreRefused
from pytest_edgeperf.baselines.trends import Trend, trend
from pytest_edgeperf.defaults import STORE
from pytest_edgeperf.errors import CheckFailed, EdgeperfError
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.entry import BaselineEntry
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
        #: What went wrong with the history. It is no test's fault, but a problem fails the run.
        self.warnings = project.history.damage
        self.problems: list[str] = []

    def results(self, profiler: Profiler, heads: Sequence[Result]) -> Iterator[Result]:
        """`heads` has, for each profile, what is known of the test itself."""
        entries = [(checks, checks.baseline) for checks in profiler.checks if checks.baseline]
        # Of several profiles under one name, the history follows the baseline's, or else the first.
        owners = {entry.path: checks.profile for checks, entry in reversed(entries)}
        owners |= profiler.baselines.owners
        for head, (checks, entry) in zip(heads, entries, strict=True):
            result, ops = head.with_checks(checks), checks.profile.ops
            if owners.get(entry.path) is checks.profile:
                del owners[entry.path]
                result = replace(result, trend=self._record(entry, result))
            if self._detailed:
                lines = [op.source for op in ops] + [node.source for op in ops for node in op.nodes]
                result = replace(result, sources=self._sources.describe(filter(None, lines)))
            yield result

    def _record(self, entry: BaselineEntry, result: Result) -> Trend | None:
        """Returns the trend, up to this run."""
        if not (self._reading or self._writing):
            return None
        project, seen = self._project, None
        try:
            against = project.settings.against
            now, paired = datetime.now(UTC), paired_change(result.comparison, entry.today.stats.ops)
            record = Record(
                now, project.checkout, result.verdict, entry.today, against, paired, project.origin
            )
        except CheckFailed:
            return None
        except GitError as error:
            self._reading = False
            self._not_recorded(error)
            return None
        try:
            if self._reading:
                names = next(project.history.series(entry.key), [])
                earlier = project.history.read(names[-TREND_RUNS:])
                slower = (f for f in result.comparison.findings if f.op and f.type == "slower")
                blamed = next(map(name_of, slower), None)
                seen = trend([*earlier, record], record.checkout.branch, blamed)
        except StoreError as error:
            self._reading = False
            self.warnings.append(f"reports show no trend: {error}")
        try:
            if self._writing:
                # Only a run of a commit can be compared with, so no other's files are kept.
                if record.checkout.commit and not record.checkout.dirty:
                    entry.keep_reference()
                project.history.add(record)
        except EdgeperfError as error:
            self._not_recorded(error)
        return seen

    def _not_recorded(self, error: EdgeperfError) -> None:
        """Later comparisons would silently take an older run, so this mostly fails the run."""
        settings = self._project.settings
        updating, shared = settings.update or settings.update_new, settings.store != STORE
        if isinstance(error, StoreError):
            fatal = updating or not isinstance(error, StoreRefused)
        else:
            fatal = shared and (updating or isinstance(error, GitError))
        text = (
            f"this run is not in the history: {str(error).rstrip('.')}. To run without adding to "
            "it, pass --edgeperf-no-history."
        )
        if self._writing and fatal:
            self.problems.append(f"Error: {text}")
        else:
            self.warnings.append(text if self._writing else f"reports show no trend: {error}")
        self._writing &= not isinstance(error, StoreRefused | GitError)
