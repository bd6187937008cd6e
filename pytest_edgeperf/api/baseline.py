"""One profile's baseline: staging it, comparing with it, and asking it about the board."""

import functools
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pytest_edgeperf.api.project import Project
from pytest_edgeperf.baselines.baseline import Baseline, Key, read_baseline
from pytest_edgeperf.baselines.reference import Reference
from pytest_edgeperf.baselines.store import StoreError
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, NEW, UNCHANGED, Comparison
from pytest_edgeperf.compare.findings import with_lost_placement
from pytest_edgeperf.compare.judge import (
    Tolerances,
    check_comparable,
    check_target,
    differences,
    identical,
    judge,
)
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.errors import BoardError, CheckFailed, EdgeperfWarning, RunnerError, TraceError
from pytest_edgeperf.measure.executors.agent import MissingRuntime
from pytest_edgeperf.measure.executors.base import Executor
from pytest_edgeperf.measure.pairing import CannotPair, ReferenceFailed, Side, check_software, pair
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.subjects import Subject

_UPDATE = "pytest --edgeperf-update"
_RECORD_IT = "Check that out, with no uncommitted changes, and run pytest with the same store"
_NOTABLE_DRIFT = 0.10


@dataclass
class BaselineFiles:
    """Which profile of a test owns each baseline, and what is to be written if the test passes."""

    owners: dict[Path, Profile] = field(default_factory=dict)
    staged: dict[Path, str] = field(default_factory=dict)


class BaselineEntry:
    def __init__(
        self,
        project: Project,
        key: Key,
        files: BaselineFiles,
        profile: Profile,
        executor: Executor | None,
    ) -> None:
        settings = project.settings
        self.key = key
        self.path = key.path(settings.root / settings.baselines)
        #: What measures today's model again. A trace and a compiler's estimates have none.
        self.executor = executor
        self.updating = settings.update or (settings.update_new and not self.path.exists())
        #: What to do about a regression.
        self.advice = "" if settings.against else f"If it is intended, run {_UPDATE}."
        self._project = project
        self._files = files
        self._profile = profile
        self._origin = ""

    def claim(self) -> bool:
        """Whether the baseline is this profile's, and not that of another in the same test."""
        return self._files.owners.setdefault(self.path, self._profile) is self._profile

    @functools.cached_property
    def today(self) -> Baseline:
        """The profile as it would be stored."""
        return Baseline(
            key=self.key,
            runtime=self._profile.runtime,
            software=self._profile.software,
            stats=RoundStats.of(self._profile),
            board=self.executor.board.info if self.executor else None,
            reference=Reference.of(self.executor.request) if self.executor else None,
        )

    def stage(self) -> None:
        """Keep the reference's files now, and have the baseline written if the test passes."""
        if self.path in self._files.staged:
            return
        self._files.staged[self.path] = self.today.to_text(self._project.settings.root)
        if self.executor and (files := self.executor.request.undeployed()):
            # The board has no use for them, but its cache is a place to recover references from.
            board = self.executor.board
            board.link.persist(lambda: board.cache.deploy(files))
        try:
            self.keep_reference()
        except StoreError as error:
            text = f"the reference of {self.key.test} was not kept: {error}"
            warnings.warn(text, EdgeperfWarning, stacklevel=2)

    def keep_reference(self) -> None:
        for artifact in self.executor.request.artifacts() if self.executor else ():
            self._project.store.keep(artifact)

    def compare(self, tolerances: Tolerances) -> Comparison:
        """Runs the baseline's model in pairs with today's, where there is one to run."""
        if (stored := self._stored) is None:
            return self._new()
        today = self.today
        try:
            check_comparable(stored.stats, today.stats)
            check_target(stored.software, today.software)
        except CheckFailed as miss:
            raise CheckFailed(f"{miss}. If that is intended, run {_UPDATE}.") from None
        if self.executor is None:
            changes = differences(stored.software, today.software)
            comparison = judge(stored.stats, today.stats, tolerances, paired=False)
            return _noted(comparison, self._origin, changes and f"Changed: {changes}.")
        try:
            if stored.reference and stored.reference.runs_like(self.executor.request):
                check_software(stored.software, today.software)
                comparison, fresh = identical(today.stats), today.stats
            else:
                before = Side(self._reference, stored.stats, stored.software)
                after = Side(self.executor, today.stats)
                comparison, fresh = pair(before, after, tolerances, self._profile.iterations)
        except CannotPair as obstacle:
            return self._unpaired(stored, tolerances, str(obstacle))
        except ReferenceFailed as error:
            if isinstance(error.__cause__, MissingRuntime):
                return self._unpaired(stored, tolerances, "its runtime is no longer on the board")
            raise RunnerError(
                f"the baseline's model no longer runs, so there is nothing to compare with. "
                f"Record a new baseline with {_UPDATE}.\n{error}"
            ) from error
        # A change on the board can make both sides fall back alike.
        comparison = with_lost_placement(comparison, stored.stats, today.stats)
        drift = float(np.median(fresh.total.low) / np.median(stored.stats.total.low)) - 1
        change = f"{abs(drift):.0%} {'more' if drift > 0 else 'less'} time"
        drifted = f"The baseline's own model takes {change} than when it was recorded."
        notes = self._origin, drifted * (abs(drift) > _NOTABLE_DRIFT), self._board_changes(stored)
        return _noted(replace(comparison, drift=drift), *notes)

    def rule_out_slow_board(self, missed: Outcome, subject: Subject) -> None:
        """Run the baseline's model, and raise BoardError if it too has started to miss a limit."""
        try:
            samples, ops = subject.find(self._reference_now)
        except (CannotPair, CheckFailed):
            return
        assert self._stored
        now, limit = samples.statistic(missed.budget.statistic), missed.budget.limit
        stored, fresh = self._stored.stats, RoundStats.of(self._reference_now)
        rows = [row for row, op in enumerate(stored.ops) if op.id in {own.id for own in ops}]
        then = np.nansum(stored.op_times.median[rows], axis=0) if rows else stored.total.median
        today = samples.statistic("median") if rows else np.median(fresh.total.median)
        recorded = now * float(np.median(then) / today) if today else now
        if recorded <= limit.value < now:
            raise BoardError(
                f"{self.key.board} is slow, so this is no verdict on the model: {missed}, "
                f"but the baseline's own model, which took {Quantity(recorded, 'us')} when "
                f"recorded, now takes {Quantity(now, 'us')}. " + self._board_changes(self._stored)
            )

    @functools.cached_property
    def _stored(self) -> Baseline | None:
        """What to compare with: the baseline file, or an earlier run."""
        history, ref = self._project.history, self._project.settings.against
        if not ref:
            return read_baseline(self.path) if self.path.exists() else None
        record = history.find(self.key, ref)
        while history.damage:
            warnings.warn(history.damage.pop(), EdgeperfWarning, stacklevel=2)
        if not record and not history.knows(ref):
            # No allowance for new tests may hide a mistyped ref or store.
            raise CheckFailed(f"the store has no runs at all at {ref}. {_RECORD_IT}")
        if record:
            commit = (record.checkout.commit or "no commit")[:10]
            self._origin = f"Compared with {ref}: the run of {record.time:%Y-%m-%d} at {commit}."
        return record.baseline if record else None

    @functools.cached_property
    def _reference(self) -> Executor:
        if not self.executor or not self._stored or self._stored.reference is None:
            raise CannotPair("it was recorded from a trace file")
        return self._project.restore(self._stored.reference, self.executor)

    @functools.cached_property
    def _reference_now(self) -> Profile:
        try:
            profile = self._reference.capture()
        except (RunnerError, TraceError) as error:
            raise CannotPair(str(error)) from error
        assert self._stored
        check_software(self._stored.software, profile.software)
        return profile

    def _new(self) -> Comparison:
        settings = self._project.settings
        which = f" for {self.key.name!r}" if self.key.name else ""
        text = (
            f"the store has no run of this test{which} at {settings.against}. {_RECORD_IT}"
            if settings.against
            else f"this test has no baseline{which}. Record one with {_UPDATE}-new and commit it"
        )
        if "new" not in settings.allow:
            raise CheckFailed(f"{text}, or pass --edgeperf-allow new")
        warnings.warn(text, EdgeperfWarning, stacklevel=2)
        return Comparison(verdict=NEW)

    def _unpaired(self, stored: Baseline, tolerances: Tolerances, why: str) -> Comparison:
        problem, today = f"the baseline cannot be measured again: {why}.", self.today
        if "unpaired" not in self._project.settings.allow:
            raise CheckFailed(
                f"{problem}\nAccept today's figures with {_UPDATE}, or compare with the stored "
                "ones, which is less sure, with --edgeperf-allow unpaired."
            )
        if stored.board and today.board and stored.board.hardware != today.board.hardware:
            raise CheckFailed(
                f"{problem}\nIts stored figures are from other hardware. "
                f"{self._board_changes(stored)} Record a new baseline with {_UPDATE}."
            )
        comparison = judge(stored.stats, today.stats, tolerances, paired=False)
        if comparison.verdict == UNCHANGED and stored.software != today.software:
            # Other software and a drifted board can cancel out.
            comparison = replace(comparison, verdict=INCONCLUSIVE)
        notes = self._origin, f"Unpaired, because {problem}", self._board_changes(stored)
        return _noted(comparison, *notes)

    def _board_changes(self, stored: Baseline) -> str:
        now = self.today.board
        changes = differences(vars(stored.board), vars(now)) if stored.board and now else ""
        return f"Changed on the board: {changes}." if changes else ""


def _noted(comparison: Comparison, *notes: str) -> Comparison:
    return replace(comparison, notes=(*filter(None, notes), *comparison.notes))
