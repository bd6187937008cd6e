"""Adds each finished run to the history, and reads the trend that it continues."""

from datetime import UTC, datetime

from pytest_edgeperf.baselines.git import GitError
from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.baselines.levels import paired_change
from pytest_edgeperf.baselines.runs import Run
from pytest_edgeperf.baselines.steps import found_by, subject_of
from pytest_edgeperf.baselines.store import StoreError, StoreRefused
from pytest_edgeperf.baselines.trends import Trend, trend
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.defaults import STORE
from pytest_edgeperf.errors import CheckFailed, EdgeperfError
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.entry import BaselineEntry

#: How many earlier runs a report shows.
TREND_RUNS = 60


class Recorder:
    def __init__(self, project: Project, with_trends: bool) -> None:
        """Trends take time to read, so without `with_trends` only a regression gets one."""
        self._project = project
        self._with_trends = with_trends
        self._can_read = True
        self._is_writing = project.settings.history
        #: What went wrong with the history. It is no test's fault, but a problem fails the run.
        self.warnings = project.history.damage
        self.problems: list[str] = []
        #: Whether those tell of a run that could not be added.
        self.has_missed_a_run = False

    def record(
        self,
        entry: BaselineEntry,
        comparison: Comparison,
        has_failed: bool,
        owner: str | None = None,
    ) -> Trend | None:
        """Add a profile's run, and return the trend up to it. An empty verdict means none."""
        is_reading = self._can_read and (self._with_trends or comparison.verdict == REGRESSED)
        if not (is_reading or self._is_writing):
            return None
        try:
            record = self._record_of(entry, comparison, has_failed, owner)
        except CheckFailed:
            # A trace that is cut short, or has no total, has no figures to keep.
            return None
        except GitError as error:
            self._can_read = False
            self._note_failure(error)
            return None
        trend_so_far = self._read_trend(record) if is_reading else None
        if self._is_writing:
            self._write(record, entry)
        return trend_so_far

    def _record_of(
        self, entry: BaselineEntry, comparison: Comparison, has_failed: bool, owner: str | None
    ) -> Record:
        run = entry.subject.today
        update = entry.update
        other_side = entry.other_side_of(comparison)
        other_subject = subject_of(other_side) if other_side else None
        return Record(
            time=datetime.now(UTC),
            checkout=self._project.checkout,
            verdict=comparison.verdict or None,
            baseline=run,
            against=self._project.settings.against,
            paired=paired_change(comparison, run.stats.ops, other_subject),
            origin=self._project.origin,
            failed=has_failed,
            is_update=update is not None,
            details=update.details.sha256 if update and update.details else None,
            subject=subject_of(run),
            found=found_by(comparison, other_subject) if other_subject else None,
            accepted=entry.last_accepted(other_side),
            owner=owner,
        )

    def _read_trend(self, record: Record) -> Trend | None:
        project = self._project
        this_run = Run.of(record.to_stored(project.settings.root))
        try:
            names = next(project.history.series(record.baseline.key), [])
            stored = project.history.runs(names[-TREND_RUNS:])
            # An old commit may be run again, and later ones say nothing of it.
            earlier = [run for run in stored if run.order < this_run.order]
            return trend([*earlier, this_run], record.checkout.branch, project.descent)
        except (StoreError, GitError) as error:
            self._can_read = False
            self.warnings.append(f"reports show no trend: {error}")
            return None

    def _write(self, record: Record, entry: BaselineEntry) -> None:
        try:
            # Nobody expects a run that only compares to send its model to a shared store.
            may_send_files = record.is_update or self._project.store.is_in_project
            if may_send_files and record.checkout.commit and record.may_be_reference:
                entry.subject.keep_reference(verify=False)
            self._project.history.add(record)
        except EdgeperfError as error:
            self._note_failure(error)

    def _note_failure(self, error: EdgeperfError) -> None:
        if not self._is_writing:
            self.warnings.append(f"reports show no trend: {error}")
            return
        self.has_missed_a_run = True
        text = (
            f"this run is not in the history: {str(error).rstrip('.')}. To run without adding to "
            "it, pass --edgeperf-no-history."
        )
        if self._fails_the_run(error):
            self.problems.append(f"Error: {text}")
        else:
            self.warnings.append(text)
        if isinstance(error, StoreRefused | GitError):
            # The next test would meet the same.
            self._is_writing = False

    def _fails_the_run(self, error: EdgeperfError) -> bool:
        """Tell whether later comparisons could silently take an older run because of this."""
        settings = self._project.settings
        is_update = settings.update or settings.update_new
        if isinstance(error, StoreRefused):
            # A job that only compares may well have a store that is read-only.
            return is_update
        if isinstance(error, StoreError):
            return True
        is_shared = settings.store != STORE
        return is_shared and (is_update or isinstance(error, GitError))
