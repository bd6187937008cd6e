"""Today's profile against a stored one: in pairs where it can be, and by stored figures if not."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.siblings import Outline
from pytest_edgeperf.compare.causes import with_setup
from pytest_edgeperf.compare.comparison import (
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Cause,
    ComparedWith,
    Comparison,
)
from pytest_edgeperf.compare.findings import with_lost_placement
from pytest_edgeperf.compare.judge import (
    check_comparable,
    check_target,
    differences,
    identical,
    judge,
)
from pytest_edgeperf.compare.ledger import at_level_of
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CannotPair, CheckFailed, RunnerError, TraceError, UsageError
from pytest_edgeperf.executors.agent import MissingRuntime
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.pairing import pair, with_other_metrics
from pytest_edgeperf.regression.rerun import Rerun
from pytest_edgeperf.regression.setup_changes import setup_changes
from pytest_edgeperf.regression.stored import UPDATE
from pytest_edgeperf.schedule.comparison import Paired
from pytest_edgeperf.schedule.sides import ReferenceFailed, check_software

_NOTABLE_DRIFT = 0.10
#: An update only shows the change, so it does not wait as long for a clear answer.
_UPDATE_SECONDS = 20.0


class Comparer:
    def __init__(
        self,
        project: Project,
        stored: Baseline,
        compared_with: ComparedWith,
        candidate: Candidate,
        today: Baseline,
    ) -> None:
        """`compared_with` describes `stored`. `today` is the candidate as it would be stored."""
        self.stored = stored
        self.compared_with = compared_with
        self._project = project
        self._candidate = candidate
        self._today = today

    @functools.cached_property
    def rerun(self) -> Rerun:
        """What runs the stored model again. Raises CannotPair if a side is a trace."""
        return Rerun(self._project, self.stored, self._candidate)

    @property
    def board_changes(self) -> str:
        """A sentence on what differs about the board, or nothing."""
        if not (self.stored.board and self._today.board):
            return ""
        changes = differences(vars(self.stored.board), vars(self._today.board))
        return f"Changed on the board: {changes}." if changes else ""

    def compare(self, tolerances: Tolerances) -> Comparison:
        """Give a test's verdict. Stored figures stand in for pairs only if that is allowed."""
        try:
            self.check_comparable()
            self._check_no_metric_is_lost(tolerances)
        except CheckFailed as miss:
            raise CheckFailed(f"{miss}. If that is intended, run {UPDATE}.") from None
        try:
            return self._by_best_means(tolerances)
        except CannotPair as obstacle:
            self._check_unpaired_is_allowed(str(obstacle))
            return self._unpaired(tolerances, str(obstacle))

    def compare_for_update(self, tolerances: Tolerances) -> Comparison:
        """Show what an update accepts, by any means. Raises CheckFailed if none will do."""
        self.check_comparable()
        seconds = min(tolerances.time_limit or _UPDATE_SECONDS, _UPDATE_SECONDS)
        try:
            return self._by_best_means(self._fitting_in(tolerances, seconds))
        except (CannotPair, UsageError, RunnerError, TraceError) as obstacle:
            first_sentence = str(obstacle).partition("\n")[0].partition(". ")[0]
            return self._unpaired(tolerances, first_sentence)

    def _fitting_in(self, tolerances: Tolerances, seconds: float) -> Tolerances:
        """Set a time limit, and leave out the metrics for which even one pair would overrun it."""
        executor = self._candidate.executor
        metrics = dict(tolerances.metrics)
        if executor and 2 * (executor.request.duration or 0) > seconds:
            for metric in tolerances.asked_for(self._today.stats):
                if metric.measured_in == "sustained run":
                    metrics[metric.name] = None
        return replace(tolerances, metrics=metrics, time_limit=seconds)

    def check_comparable(self) -> None:
        check_comparable(self.stored.stats, self._today.stats)
        check_target(self.stored.software, self._today.software)

    def _check_no_metric_is_lost(self, tolerances: Tolerances) -> None:
        """Fail if a metric that was to be judged by default is no longer measured."""
        for metric in tolerances.asked_for(self.stored.stats):
            if metric.name not in tolerances.metrics and metric not in self._today.stats.metrics:
                raise CheckFailed(
                    f"the baseline holds the {metric.title}, which was not measured today"
                )

    def _by_best_means(self, tolerances: Tolerances) -> Comparison:
        """Pair a live model, and compare a trace by its figures. Raises CannotPair."""
        if self._candidate.executor is None:
            comparison = judge(self.stored.stats, self._today.stats, tolerances, paired=False)
            changes = differences(self.stored.software, self._today.software)
            return self._finished(comparison, [f"Changed: {changes}."] if changes else [])

        borrowed_note = self._check_borrowed_secrets(tolerances)
        comparison, reference_now, _ = self._pair(tolerances)
        # A change on the board can make both sides fall back alike.
        comparison = with_lost_placement(comparison, self.stored.stats, self._today.stats)
        drift = _drift(self.stored.stats, reference_now)
        notes = [_drift_note(drift), self.board_changes, borrowed_note]
        return self._finished(comparison, notes, drift)

    def _pair(self, tolerances: Tolerances) -> Paired:
        candidate = self._candidate
        today = self._today
        if self.rerun.outline.runs_like(candidate.side.executor.request):
            check_software(self.stored.software, today.software)
            return Paired(at_level_of(identical(today.stats), candidate.profile), today.stats)
        try:
            paired = pair(self.rerun.side, self.stored.stats, candidate, tolerances)
        except ReferenceFailed as error:
            if isinstance(error.__cause__, MissingRuntime):
                raise CannotPair("its runtime is no longer on the board") from error
            raise RunnerError(
                f"the baseline's model no longer runs, so there is nothing to compare with. "
                f"Record a new baseline with {UPDATE}.\n{error}"
            ) from error
        if not self._is_same_hardware():
            return paired
        measured = RoundStats.of(candidate.profile)
        comparison = with_other_metrics(paired.comparison, self.stored.stats, measured)
        return paired._replace(comparison=comparison)

    def _check_borrowed_secrets(self, tolerances: Tolerances) -> str:
        """Return a note on the secrets for which the reference runs with today's value, if any.

        Pairs cannot see what such a value does, so this raises CannotPair if stored figures object.
        """
        borrowed = self.rerun.borrowed
        if not borrowed:
            return ""
        places = ", ".join(value.place for value in borrowed)
        is_sure = all(value.is_same is False for value in borrowed)
        change = f"{places} changed" if is_sure else f"{places} may have changed"
        if self._is_same_hardware():
            total_alone = replace(tolerances, op=None, metrics={})
            by_figures = judge(self.stored.stats, self._today.stats, total_alone, paired=False)
            if by_figures.verdict == REGRESSED:
                raise CannotPair(
                    f"{change}, no old value is kept, and it is far slower than it was"
                )
        return f"{change}, and both sides have today's value."

    def _check_unpaired_is_allowed(self, obstacle: str) -> None:
        problem = f"the baseline cannot be measured again: {obstacle}."
        if "unpaired" not in self._project.settings.allow:
            raise CheckFailed(
                f"{problem}\nAccept today's figures with {UPDATE}, or compare with the stored "
                "ones, which is less sure, with --edgeperf-allow unpaired."
            ) from None
        if not self._is_same_hardware():
            raise CheckFailed(
                f"{problem}\nIts stored figures are from other hardware. "
                f"{self.board_changes} Record a new baseline with {UPDATE}."
            ) from None

    def _unpaired(self, tolerances: Tolerances, obstacle: str) -> Comparison:
        """Compare a live model by the stored figures, as its baseline cannot be run."""
        if not self._is_same_hardware():
            raise CheckFailed("the old baseline cannot be run, and is from other hardware")
        comparison = judge(self.stored.stats, self._today.stats, tolerances, paired=False)
        if comparison.verdict == UNCHANGED and self.stored.software != self._today.software:
            # Other software and a drifted board can cancel out.
            comparison = replace(comparison, verdict=INCONCLUSIVE)
        notes = [
            f"Unpaired, because the baseline cannot be measured again: {obstacle}.",
            self.board_changes,
        ]
        return self._finished(with_setup(comparison, self._setup_changes()), notes)

    def _setup_changes(self) -> list[Cause]:
        """List how the runtime and the options differ, as far as is known without a rerun."""
        causes = []
        stored_runtime = _runtime_with_version(self.stored)
        todays_runtime = _runtime_with_version(self._today)
        if stored_runtime != todays_runtime:
            causes.append(Cause("runtime", stored_runtime, todays_runtime))
        with contextlib.suppress(CannotPair):
            changes = setup_changes(self.rerun.outline, self._candidate.side.executor.request)
            causes += [cause for cause in changes if cause.what == "option"]
        return causes

    def _finished(
        self, comparison: Comparison, notes: Sequence[str], drift: float | None = None
    ) -> Comparison:
        """Say what was compared with, and put those notes first that are not empty."""
        is_same_file = Outline.of(self.stored).is_of_same_file(Outline.of(self._today))
        if self.stored.file and not is_same_file:
            notes = [f"That is another file than today's {self._today.file}.", *notes]
        return replace(
            comparison,
            compared_with=self.compared_with,
            drift=drift,
            notes=(*filter(None, notes), *comparison.notes),
        )

    def _is_same_hardware(self) -> bool:
        """Tell whether the boards are alike. A trace's board is unknown, and is trusted."""
        if not (self.stored.board and self._today.board):
            return True
        return self.stored.board.hardware == self._today.board.hardware


def _drift(when_recorded: RoundStats, today: RoundStats) -> float | None:
    """Return how much slower the reference is today, if the two figures can be compared."""
    if not (when_recorded.usual.total and today.usual.total):
        return None
    drift = today.usual.total / when_recorded.usual.total - 1
    # A time by the clock holds what other processes took, so only the other direction is sure.
    if today.is_undisturbed and not when_recorded.is_undisturbed and drift < -_NOTABLE_DRIFT:
        return None
    if when_recorded.is_undisturbed and not today.is_undisturbed and drift > _NOTABLE_DRIFT:
        return None
    return drift


def _drift_note(drift: float | None) -> str:
    if drift is None or abs(drift) <= _NOTABLE_DRIFT:
        return ""
    direction = "more" if drift > 0 else "less"
    return (
        f"The baseline's own model takes {abs(drift):.0%} {direction} time than when it was "
        "recorded."
    )


def _runtime_with_version(baseline: Baseline) -> str:
    return f"{baseline.runtime} {baseline.software.get('version', '')}".strip()
