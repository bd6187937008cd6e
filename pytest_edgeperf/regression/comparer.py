"""Today's profile against a stored one: in pairs where it can be, and by stored figures if not."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.compare.causes import with_setup
from pytest_edgeperf.compare.comparison import (
    INCONCLUSIVE,
    NEW,
    RECORDED,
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
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import (
    CheckFailed,
    RunnerError,
    TraceError,
    UsageError,
)
from pytest_edgeperf.executors.agent import MissingRuntime
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.subjects import Subject
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.setup_changes import setup_changes
from pytest_edgeperf.regression.stored import UPDATE, Stored
from pytest_edgeperf.schedule.pairing import (
    TIME_LIMIT,
    CannotPair,
    ReferenceFailed,
    Side,
    check_software,
    pair,
)

_NOTABLE_DRIFT = 0.10
#: An update only shows the change, so it does not wait as long for a clear answer.
_UPDATE_SECONDS = 20.0


class SlowBoard(Exception):
    """A missed budget that is the board's doing."""


@dataclass(frozen=True)
class Candidate:
    """Today's side of a comparison."""

    profile: Profile
    #: The model or the trace, as a baseline names it.
    file: str
    #: What measures it again. A trace and a compiler's estimates have none.
    executor: Executor | None = None
    clock: str | None = None


class Comparer:
    def __init__(self, project: Project, stored: Stored, own: Candidate, today: Baseline) -> None:
        self._project = project
        self._stored = stored
        self._own = own
        self.executor = own.executor
        self.today = today

    def compare(self, tolerances: Tolerances) -> Comparison:
        """Runs the baseline's model in pairs with today's, where there is one to run."""
        if (stored := self._stored.baseline) is None:
            self._stored.excuse_absence()
            return Comparison(verdict=NEW)
        self._stored.check_owner(self.today)
        try:
            self._check_comparable(stored)
        except CheckFailed as miss:
            raise CheckFailed(f"{miss}. If that is intended, run {UPDATE}.") from None
        try:
            return self._described(self._paired(stored, tolerances, TIME_LIMIT))
        except CannotPair as obstacle:
            self._check_unpaired_is_allowed(stored, str(obstacle))
            return self._described(self._unpaired(stored, tolerances, str(obstacle)))

    def reference(self) -> tuple[Executor, Sequence[str] | None]:
        """What runs the baseline's model, and the inputs that it had. Raises CannotPair."""
        if (stored := self._stored.baseline) is None:
            raise CannotPair("there is no baseline")
        return self._reference, stored.stats.inputs

    def outputs_reference(self) -> tuple[Executor, Sequence[str] | None] | None:
        """As `reference`, for a check. None if the baseline is missing and that is allowed."""
        if self._stored.baseline is None:
            self._stored.excuse_absence()
            return None
        self._stored.check_owner(self.today)
        try:
            return self.reference()
        except CannotPair as obstacle:
            raise CheckFailed(
                f"the baseline's model cannot be run for its outputs: {obstacle}.\n"
                f"Accept today's model with {UPDATE}."
            ) from None

    @property
    def compared_with(self) -> ComparedWith:
        return self._stored.described

    def rule_out_slow_board(self, missed: Outcome, subject: Subject, phase: str | None) -> None:
        """Run the baseline's model, and raise SlowBoard if it too has started to miss a limit."""
        try:
            samples, ops = subject.find(self._reference_now.in_phase(phase))
        except (CannotPair, CheckFailed):
            return
        baseline = self._stored.baseline
        assert baseline
        now, limit = samples.statistic(missed.budget.statistic), missed.budget.limit
        stored, fresh = baseline.stats, RoundStats.of(self._reference_now)
        rows = [row for row, op in enumerate(stored.ops) if op.id in {own.id for own in ops}]
        was, whole = (own.phases.get(phase or "", own.total).median for own in (stored, fresh))
        then = np.nansum(stored.op_times.median[rows], axis=0) if rows else was
        today = samples.statistic("median") if rows else np.median(whole)
        recorded = now * float(np.median(then) / today) if today else now
        if recorded <= limit.value < now:
            raise SlowBoard(
                f"{self.today.key.board} is slow, so this miss is not held against the model: "
                f"{missed}, but the baseline's own model, which took {Quantity(recorded, 'us')} "
                f"when recorded, now takes {Quantity(now, 'us')}. " + self._board_changes(baseline)
            )

    def accepted(self, tolerances: Tolerances) -> Comparison:
        """Nothing that is wrong with the old baseline may keep it from being replaced."""
        try:
            if (stored := self._stored.baseline) is None:
                return Comparison(verdict=RECORDED)
            self._check_comparable(stored)
            try:
                comparison = self._paired(stored, tolerances, _UPDATE_SECONDS)
            except (CannotPair, UsageError, RunnerError, TraceError) as obstacle:
                why = str(obstacle).partition("\n")[0].partition(". ")[0]
                comparison = self._unpaired(stored, tolerances, why)
        except (CheckFailed, UsageError) as error:
            why = str(error).partition(". ")[0]
            return Comparison(verdict=RECORDED, notes=(f"The change is unknown, as {why}.",))
        return replace(self._described(comparison), verdict=RECORDED, accepted=comparison.verdict)

    def _check_comparable(self, stored: Baseline) -> None:
        check_comparable(stored.stats, self.today.stats)
        check_target(stored.software, self.today.software)

    def _paired(self, stored: Baseline, tolerances: Tolerances, seconds: float) -> Comparison:
        """Stored figures are all that a trace can be compared with."""
        today, clock = self.today, self._own.clock
        if self.executor is None:
            changes = differences(stored.software, today.software)
            comparison = judge(stored.stats, today.stats, tolerances, paired=False)
            return _noted(comparison, changes and f"Changed: {changes}.")
        borrowed = self._borrowed(stored, tolerances)
        try:
            if stored.reference and stored.reference.runs_like(self.executor.request):
                check_software(stored.software, today.software)
                comparison, fresh = identical(today.stats), today.stats
            else:
                before = Side(self._reference, stored.stats, stored.software, clock)
                after = Side(self.executor, today.stats, clock=clock)
                iterations = self._own.profile.iterations
                comparison, fresh = pair(before, after, tolerances, iterations, seconds)
        except ReferenceFailed as error:
            if isinstance(error.__cause__, MissingRuntime):
                raise CannotPair("its runtime is no longer on the board") from error
            raise RunnerError(
                f"the baseline's model no longer runs, so there is nothing to compare with. "
                f"Record a new baseline with {UPDATE}.\n{error}"
            ) from error
        # A change on the board can make both sides fall back alike.
        comparison = with_lost_placement(comparison, stored.stats, today.stats)
        drift = float(np.median(fresh.total.low) / np.median(stored.stats.total.low)) - 1
        change = f"{abs(drift):.0%} {'more' if drift > 0 else 'less'} time"
        drifted = f"The baseline's own model takes {change} than when it was recorded."
        notes = drifted * (abs(drift) > _NOTABLE_DRIFT), self._board_changes(stored), borrowed
        return _noted(replace(comparison, drift=drift), *notes)

    def _borrowed(self, stored: Baseline, tolerances: Tolerances) -> str:
        """A note on the secrets for which the reference runs with today's value.

        Pairs cannot see what such a value does, so the stored figures must not object.
        """
        assert self.executor
        places = stored.reference.borrowed(self.executor.request) if stored.reference else {}
        if not places:
            return ""
        what = f"{', '.join(places)} {'changed' if all(places.values()) else 'may have changed'}"
        if self._same_hardware(stored):
            plain = replace(tolerances, op=None, metrics={})
            if judge(stored.stats, self.today.stats, plain, paired=False).verdict == REGRESSED:
                raise CannotPair(f"{what}, no old value is kept, and it is far slower than it was")
        return f"{what}, and both sides have today's value."

    @functools.cached_property
    def _reference(self) -> Executor:
        stored = self._stored.baseline
        if not self.executor or not stored or stored.reference is None:
            raise CannotPair("it was recorded from a trace file")
        return self._project.restore(stored.reference, self.executor)

    @functools.cached_property
    def _reference_now(self) -> Profile:
        try:
            profile = self._reference.capture()
        except (RunnerError, TraceError) as error:
            raise CannotPair(str(error)) from error
        stored = self._stored.baseline
        assert stored
        check_software(stored.software, profile.software)
        self._stored.check_owner(self.today)
        self._check_comparable(stored)
        # With a value of today's, the reference may be slow for the same reason as the model.
        if self.executor and stored.reference and stored.reference.borrowed(self.executor.request):
            raise CannotPair("it runs with a value of today's")
        return profile.at_clock(self._own.clock)

    def _check_unpaired_is_allowed(self, stored: Baseline, why: str) -> None:
        problem = f"the baseline cannot be measured again: {why}."
        if "unpaired" not in self._project.settings.allow:
            raise CheckFailed(
                f"{problem}\nAccept today's figures with {UPDATE}, or compare with the stored "
                "ones, which is less sure, with --edgeperf-allow unpaired."
            ) from None
        if not self._same_hardware(stored):
            raise CheckFailed(
                f"{problem}\nIts stored figures are from other hardware. "
                f"{self._board_changes(stored)} Record a new baseline with {UPDATE}."
            ) from None

    def _unpaired(self, stored: Baseline, tolerances: Tolerances, why: str) -> Comparison:
        if not self._same_hardware(stored):
            raise CheckFailed("the old baseline cannot be run, and is from other hardware")
        comparison = judge(stored.stats, self.today.stats, tolerances, paired=False)
        if comparison.verdict == UNCHANGED and stored.software != self.today.software:
            # Other software and a drifted board can cancel out.
            comparison = replace(comparison, verdict=INCONCLUSIVE)
        comparison = with_setup(comparison, self._setup_changes(stored))
        unpaired = f"Unpaired, because the baseline cannot be measured again: {why}."
        return _noted(comparison, unpaired, self._board_changes(stored))

    def _setup_changes(self, stored: Baseline) -> list[Cause]:
        sides = stored, self.today
        was, now = (f"{own.runtime} {own.software.get('version', '')}".strip() for own in sides)
        changes = [Cause("runtime", was, now)] * (was != now)
        with contextlib.suppress(CannotPair):
            if stored.reference and self.executor:
                today = self.executor.request
                options = setup_changes(stored.reference.without_files(today), today)
                changes += [cause for cause in options if cause.what == "option"]
        return changes

    def _described(self, comparison: Comparison) -> Comparison:
        stored, today = self._stored.baseline, self.today
        assert stored
        renamed = stored.model and not stored.is_of_same_file(today)
        note = f"That is another file than today's {today.model}." if renamed else ""
        return _noted(replace(comparison, compared_with=self._stored.described), note)

    def _same_hardware(self, stored: Baseline) -> bool:
        now = self.today.board
        return not (stored.board and now) or stored.board.hardware == now.hardware

    def _board_changes(self, stored: Baseline) -> str:
        now = self.today.board
        changes = differences(vars(stored.board), vars(now)) if stored.board and now else ""
        return f"Changed on the board: {changes}." if changes else ""


def _noted(comparison: Comparison, *notes: str) -> Comparison:
    return replace(comparison, notes=(*filter(None, notes), *comparison.notes))
