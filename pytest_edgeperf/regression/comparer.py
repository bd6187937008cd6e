"""Today's profile against a stored one: in pairs where it can be, and by stored figures if not."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.details import with_details
from pytest_edgeperf.baselines.fingerprints import digest_of_inputs
from pytest_edgeperf.baselines.siblings import Outline
from pytest_edgeperf.baselines.store import StoreError
from pytest_edgeperf.compare.causes import with_setup
from pytest_edgeperf.compare.comparison import (
    INCONCLUSIVE,
    REGRESSED,
    UNCHANGED,
    Cause,
    Comparison,
)
from pytest_edgeperf.compare.findings import fallbacks, with_lost_placement
from pytest_edgeperf.compare.judge import (
    check_comparable,
    check_target,
    differences,
    identical,
    judge,
)
from pytest_edgeperf.compare.ledger import at_level_of
from pytest_edgeperf.compare.placement import fallbacks_since
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CannotPair, CheckFailed, RunnerError, TraceError, UsageError
from pytest_edgeperf.executors.agent_errors import MissingRuntime
from pytest_edgeperf.profile.metric import MEMORY_GROWTH
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.drift import drift_note, drift_of, is_far_slower
from pytest_edgeperf.regression.imports import import_changes
from pytest_edgeperf.regression.leaks import with_leak_judged, with_leak_judged_unpaired
from pytest_edgeperf.regression.outputs import OtherModel, warn_of_nan, with_broken_outputs
from pytest_edgeperf.regression.pairing import pair, with_other_metrics
from pytest_edgeperf.regression.rerun import Rerun
from pytest_edgeperf.regression.scores import (
    check_scores_comparable,
    with_scores,
    with_scores_judged,
)
from pytest_edgeperf.regression.setup_changes import setup_changes
from pytest_edgeperf.regression.stored import Stored
from pytest_edgeperf.schedule.comparison import Paired
from pytest_edgeperf.schedule.sides import ReferenceFailed, check_software

#: An update only shows the change, so it does not wait as long for a clear answer.
_UPDATE_SECONDS = 20.0
_OTHER_INPUTS = "The inputs have changed since the baseline was recorded. Both sides ran today's."
_OTHER_RATE = "The rate has changed since the baseline was recorded. Both sides ran at today's."


class Comparer:
    def __init__(
        self, project: Project, stored: Stored, candidate: Candidate, today: Baseline
    ) -> None:
        assert stored.baseline
        self.stored = stored.baseline
        self.compared_with = stored.described
        self._advice = stored.advice
        self._project = project
        self._candidate = candidate
        #: The candidate as it would be stored. It has to be set again if that gains a score.
        self.today = today

    @functools.cached_property
    def rerun(self) -> Rerun:
        """What runs the stored model again. Raises CannotPair if it cannot be had as it was."""
        return Rerun(self._project, self.stored, self._candidate)

    @functools.cached_property
    def fullest_stats(self) -> RoundStats:
        """The stored figures, with those of the ops if they can be had. No verdict needs those."""
        with contextlib.suppress(StoreError):
            return self._detailed_stats
        return self.stored.stats

    @property
    def board_changes(self) -> str:
        """A sentence on what differs about the board, or nothing."""
        if not (self.stored.board and self.today.board):
            return ""
        old, new = (replace(board, device=None) for board in (self.stored.board, self.today.board))
        changes = differences(vars(old), vars(new))
        return f"Changed on the board: {changes}." if changes else ""

    def other_model(self) -> OtherModel:
        """Return the stored model, to run for its outputs. Raises CannotPair."""
        return OtherModel(self.rerun.executor, self.stored.stats.inputs)

    def compare(self, tolerances: Tolerances) -> Comparison:
        """Give a test's verdict. Stored figures stand in for pairs only if that is allowed."""
        try:
            self.check_comparable()
            self._check_no_metric_is_lost(tolerances)
            has_same_samples = not self.has_other_samples()
            check_scores_comparable(
                self.stored.stats, self.today.stats, tolerances, has_same_samples
            )
        except CheckFailed as miss:
            raise CheckFailed(f"{miss}. {self._advice}") from None
        try:
            return self._by_best_means(tolerances)
        except CannotPair as obstacle:
            self._check_unpaired_is_allowed(str(obstacle))
            warn_of_nan(self._candidate)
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

    def with_scores(self, comparison: Comparison) -> Comparison:
        """Add the change of each score that has been recorded by now."""
        return with_scores(
            comparison, self.stored.stats, self.today.stats, not self.has_other_samples()
        )

    def check_comparable(self) -> None:
        check_comparable(self.stored.stats, self.today.stats)
        check_target(self.stored.software, self.today.software)

    @functools.cached_property
    def _detailed_stats(self) -> RoundStats:
        return with_details(self.stored, self._project.store).stats

    def _fitting_in(self, tolerances: Tolerances, seconds: float) -> Tolerances:
        """Set a time limit, and leave out the metrics for which even one pair would overrun it."""
        executor = self._candidate.executor
        metrics = dict(tolerances.metrics)
        if executor and 2 * (executor.request.duration or 0) > seconds:
            for metric in tolerances.asked_for(self.today.stats):
                if metric.measured_in == "sustained run":
                    metrics[metric.name] = None
        return replace(tolerances, metrics=metrics, time_limit=seconds)

    def _check_no_metric_is_lost(self, tolerances: Tolerances) -> None:
        """Fail if a metric that was to be judged by default is no longer measured."""
        for metric in tolerances.asked_for(self.stored.stats):
            if metric.name not in tolerances.metrics and metric not in self.today.stats.metrics:
                raise CheckFailed(
                    f"the baseline holds the {metric.title}, which was not measured today"
                )

    def _by_best_means(self, tolerances: Tolerances) -> Comparison:
        """Pair a live model, and compare a trace by its figures. Raises CannotPair."""
        if self._candidate.executor is None:
            comparison = judge(self._detailed_stats, self.today.stats, tolerances, paired=False)
            changes = differences(self.stored.software, self.today.software)
            return self._finished(comparison, [f"Changed: {changes}."] if changes else [])

        borrowed_note = self._check_borrowed(tolerances)
        comparison, reference_now, _ = self._pair(tolerances)
        comparison = self._with_lost_placement(comparison, reference_now)
        if not comparison.identical:
            comparison = with_broken_outputs(comparison, self._candidate, self.other_model)
            comparison = with_leak_judged(
                comparison, self._candidate.profile, lambda: self.rerun.profile, tolerances
            )
        comparison = with_scores_judged(self.with_scores(comparison), self.today.stats, tolerances)
        comparison = self._with_drift(comparison, reference_now)
        return self._finished(comparison, [self.board_changes, borrowed_note])

    def _pair(self, tolerances: Tolerances) -> Paired:
        candidate = self._candidate
        today = self.today
        if self.rerun.is_identical:
            check_software(self.stored.software, today.software)
            return Paired(at_level_of(identical(today.stats), candidate.profile), today.stats)
        try:
            paired = pair(self.rerun.side, self._stats_before_pairs(), candidate, tolerances)
        except ReferenceFailed as error:
            if isinstance(error.__cause__, MissingRuntime):
                raise CannotPair("its runtime is no longer on the board") from error
            raise RunnerError(
                f"the baseline's model no longer runs, so there is nothing to compare with.\n"
                f"{error}\n{self._advice}"
            ) from error
        comparison = with_setup(paired.comparison, self._import_changes())
        if self._is_same_hardware():
            measured = RoundStats.of(candidate.profile)
            comparison = with_other_metrics(comparison, self.fullest_stats, measured)
        return paired._replace(comparison=comparison)

    def _stats_before_pairs(self) -> RoundStats:
        """Return what the stored model gave by itself. Pairs do not dissect it, so that is done."""
        if self.rerun.outline.dissect and not self.fullest_stats.ops:
            return RoundStats.of(self.rerun.profile)
        return self.fullest_stats

    def _with_lost_placement(self, comparison: Comparison, reference_now: RoundStats) -> Comparison:
        """A change on the board can make both sides fall back alike, which pairs do not show."""
        if self.stored.placement:
            lost = fallbacks_since(self.stored.placement, reference_now, self.today.stats)
        else:
            lost = fallbacks(self.stored.stats, self.today.stats)
        return with_lost_placement(comparison, lost)

    def _with_drift(self, comparison: Comparison, reference_now: RoundStats) -> Comparison:
        """Say how the stored model's time has moved. If that is far, there is no verdict."""
        if self.has_other_given_inputs():
            note = _OTHER_INPUTS if self.has_other_samples() else _OTHER_RATE
            return replace(comparison, notes=(note, *comparison.notes))
        if self.rerun.has_other_inputs:
            return comparison
        drift = drift_of(self.stored.stats, reference_now)
        comparison = replace(comparison, drift=drift)
        may_fail = comparison.verdict != REGRESSED and not self._project.settings.allows("drift")
        if may_fail and is_far_slower(drift, self.stored, self.rerun, self._candidate):
            return replace(comparison, verdict=INCONCLUSIVE, decided_by=None, has_drifted=True)
        return replace(comparison, notes=(*filter(None, [drift_note(drift)]), *comparison.notes))

    def has_other_given_inputs(self) -> bool:
        """Tell whether the stored figures are of other inputs than today's, or of another rate."""
        reference = self.stored.reference
        has_other_rate = reference is not None and reference.rate != self._candidate.request.rate
        return has_other_rate or self.has_other_samples()

    def has_other_samples(self) -> bool:
        reference = self.stored.reference
        if reference is None or self._candidate.executor is None:
            return False
        return reference.inputs_digest != digest_of_inputs(self._candidate.request)

    def _check_borrowed(self, tolerances: Tolerances) -> str:
        """Return a note on what the reference takes from today in place of its own, if anything.

        Pairs cannot see what that does, so this raises CannotPair if stored figures object.
        """
        borrowed = self.rerun.borrowed
        if not borrowed:
            return ""
        places = ", ".join(borrowed)
        change = f"{places} changed" if all(borrowed.values()) else f"{places} may have changed"
        if self._is_same_hardware() and not self.rerun.has_other_inputs:
            no_metrics = dict.fromkeys(metric.name for metric in self.today.stats.metrics)
            total_alone = replace(tolerances, op=None, metrics=no_metrics)
            by_figures = judge(self.stored.stats, self.today.stats, total_alone, paired=False)
            if by_figures.verdict == REGRESSED:
                raise CannotPair(
                    f"{change}, no old value is kept, and it is far slower than it was"
                )
        return f"{change}, and both sides have today's value."

    def _check_unpaired_is_allowed(self, obstacle: str) -> None:
        problem = f"the baseline cannot be measured again: {obstacle}."
        if "unpaired" not in self._project.settings.allow:
            remedy = (
                "To compare with its stored figures, which is less sure, pass --edgeperf-allow "
                "unpaired."
            )
        elif not self._is_same_hardware():
            remedy = f"Its stored figures are from other hardware. {self.board_changes}"
        elif self.has_other_given_inputs():
            remedy = "Its stored figures are of other inputs."
        else:
            return
        raise CheckFailed(f"{problem}\n{remedy}\n{self._advice}") from None

    def _unpaired(self, tolerances: Tolerances, obstacle: str) -> Comparison:
        """Compare a live model by the stored figures, as its baseline cannot be run."""
        if not self._is_same_hardware():
            raise CheckFailed("the old baseline cannot be run, and is from other hardware")
        if self.has_other_given_inputs():
            raise CheckFailed("the old baseline cannot be run, and had other inputs")
        profile = self._candidate.profile
        but_leaks = tolerances.without([MEMORY_GROWTH]) if profile.timeline else tolerances
        comparison = judge(self._detailed_stats, self.today.stats, but_leaks, paired=False)
        comparison = with_leak_judged_unpaired(comparison, profile, self.stored, tolerances)
        if self.stored.placement and not self._detailed_stats.ops:
            comparison = self._with_lost_placement(comparison, self.today.stats)
        if comparison.verdict == UNCHANGED and self.stored.software != self.today.software:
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
        todays_runtime = _runtime_with_version(self.today)
        if stored_runtime != todays_runtime:
            causes.append(Cause("runtime", stored_runtime, todays_runtime))
        with contextlib.suppress(CannotPair):
            changes = setup_changes(self.rerun.outline, self._candidate.request)
            causes += [cause for cause in changes if cause.what == "option"]
        return causes + self._import_changes()

    def _import_changes(self) -> list[Cause]:
        if self.stored.reference is None:
            return []
        return import_changes(self.stored.reference, self._candidate.side.executor.imports)

    def _finished(self, comparison: Comparison, notes: Sequence[str]) -> Comparison:
        """Say what was compared with, and add those notes that are not empty."""
        is_same_file = Outline.of(self.stored).is_of_same_file(Outline.of(self.today))
        if self.stored.file and not is_same_file:
            notes = [f"That is another file than today's {self.today.file}.", *notes]
        return replace(
            comparison,
            compared_with=self.compared_with,
            notes=(*filter(None, notes), *comparison.notes),
        )

    def _is_same_hardware(self) -> bool:
        """Tell whether the boards are alike. A trace's board is unknown, and is trusted."""
        if not (self.stored.board and self.today.board):
            return True
        return self.stored.board.hardware == self.today.board.hardware


def _runtime_with_version(baseline: Baseline) -> str:
    return f"{baseline.runtime} {baseline.software.get('version', '')}".strip()
