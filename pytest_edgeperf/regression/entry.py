"""One profile's baseline: whose it is, comparing with it, and what an update writes and keeps."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.git import Checkout, GitError
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.reference import reference_of
from pytest_edgeperf.baselines.schema import File
from pytest_edgeperf.compare.comparison import NEW, RECORDED, Comparison
from pytest_edgeperf.compare.metrics import with_metrics_judged
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances, read_time_limit
from pytest_edgeperf.errors import CannotPair, CheckFailed, UsageError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.lengths import MOST_ROUNDS
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.subjects import Subject
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.comparer import Comparer
from pytest_edgeperf.regression.outputs import OtherModel, warn_of_nan
from pytest_edgeperf.regression.slow_board import rule_out_slow_board
from pytest_edgeperf.regression.stored import UPDATE, Stored


class StagedBaseline(NamedTuple):
    key: Key
    text: str


@dataclass
class BaselineFiles:
    """The baselines of one test, by their paths."""

    #: The profile that each belongs to.
    owners: dict[Path, Candidate] = field(default_factory=dict)
    #: What is to be written if the test passes.
    staged: dict[Path, StagedBaseline] = field(default_factory=dict)


class BaselineEntry:
    def __init__(
        self, project: Project, key: Key, files: BaselineFiles, candidate: Candidate, file: str
    ) -> None:
        """`file` is the candidate's model or trace, as a baseline names it."""
        settings = project.settings
        self._project = project
        self._files = files
        self._candidate = candidate
        self._file = file
        self._stored = Stored(project, key)
        self._as_baseline = functools.lru_cache(maxsize=1)(self._make_baseline)
        self.key = key
        self.path = self._stored.path
        self.updating = settings.update or (settings.update_new and not self.path.exists())
        #: What to do about a regression.
        self.advice = "" if settings.against else f"If it is intended, run {UPDATE}."
        #: Once it is staged: how it differs from the baseline that it replaces.
        self.recorded: Comparison | None = None
        if self.updating:
            # The test may yet write another model to the same path. `stage` reports any failure.
            with contextlib.suppress(UsageError):
                self.keep_reference()

    def claim(self) -> bool:
        """Take the baseline for this profile. False if another profile of the test has it."""
        owner = self._files.owners.setdefault(self.path, self._candidate)
        return owner.is_same_measurement(self._candidate)

    @property
    def today(self) -> Baseline:
        """The profile as it would be stored, with all the rounds that it has by now."""
        return self._as_baseline(self._candidate.profile)

    def _make_baseline(self, profile: Profile) -> Baseline:
        executor = self._candidate.executor
        try:
            checkout = self._project.checkout
        except GitError:
            # The commit is only a label here. The history, which depends on it, reports this.
            checkout = Checkout()
        stats = RoundStats.of(profile)
        if executor:
            # A long comparison must not make the baseline and the history's record grow.
            stats = stats.first_rounds(executor.capture_rounds or MOST_ROUNDS)
        return Baseline(
            key=self.key,
            runtime=profile.runtime,
            software=profile.software,
            stats=stats,
            board=executor.board.info if executor else None,
            reference=reference_of(executor.request) if executor else None,
            file=self._file,
            commit=checkout.commit,
            dirty=checkout.dirty,
        )

    def compare(self, tolerances: Tolerances) -> Comparison:
        """Compare with what is stored, or in an update take its place."""
        if self.updating:
            comparison = self.stage(tolerances)
        elif comparer := self._checked_comparer():
            comparison = comparer.compare(tolerances)
        else:
            comparison = Comparison(verdict=NEW)
        if not comparison.identical:
            self.warn_of_nan()
        return comparison

    def warn_of_nan(self) -> None:
        warn_of_nan(self._candidate, self._stored_model)

    def model_for_outputs(self) -> tuple[OtherModel, str] | None:
        """Return the stored model, and what it is in words. None if it is missing, and may be."""
        comparer = self._checked_comparer()
        if comparer is None:
            return None
        try:
            return self._stored_model(), str(comparer.compared_with)
        except CannotPair as obstacle:
            raise CheckFailed(
                f"the baseline's model cannot be run for its outputs: {obstacle}.\n"
                f"Accept today's model with {UPDATE}."
            ) from None

    def back_time_budget(self, outcome: Outcome, subject: Subject, phase: str | None) -> None:
        """Serve a budget on the time of warm inferences, which a baseline can vouch for.

        An update stages the baseline. On other runs, a miss raises SlowBoard if the baseline's own
        model misses too.
        """
        if self._candidate.executor is None or not self.claim():
            return
        if self.updating:
            self.stage(Tolerances())
            return
        if outcome.passed:
            return
        try:
            comparer = self._comparer
            if comparer is None:
                return
            self._stored.check_owner(self.today)
        except CheckFailed:
            return
        rule_out_slow_board(comparer, outcome, subject, phase)

    def stage(self, tolerances: Tolerances) -> Comparison:
        """Keep the reference's files now, and have the baseline written if the test passes."""
        if self.recorded is None:
            self.keep_reference()
            self._back_up_on_board()
            if tolerances.time_limit is None:
                time_limit = read_time_limit(self._project.settings.time_limit)
                tolerances = replace(tolerances, time_limit=time_limit)
            self.recorded = self._accepted_change(tolerances)
            text = self.today.to_text(self._project.settings.root)
            self._files.staged.setdefault(self.path, StagedBaseline(self.key, text))
        elif self.recorded.accepted and tolerances.metrics:
            # assert_budget() staged this baseline without metric tolerances, so judge those now.
            self.recorded = self._judged_again(self.recorded, self.recorded.accepted, tolerances)
        return self.recorded

    def keep_reference(self) -> None:
        """Put all that it takes to run the profile again into the store."""
        executor = self._candidate.executor
        if executor is None:
            return
        for artifact in self._as_measured(executor.request.artifacts(), executor):
            self._project.store.keep(artifact, verify=self.updating)

    @functools.cached_property
    def _comparer(self) -> Comparer | None:
        """What compares with the stored baseline, if there is one."""
        stored = self._stored.baseline
        if stored is None:
            return None
        return Comparer(self._project, stored, self._stored.described, self._candidate, self.today)

    def _checked_comparer(self) -> Comparer | None:
        """Fail if what is stored is another test's, or is missing where that is not allowed."""
        if self._comparer is None:
            self._stored.excuse_absence()
        else:
            self._stored.check_owner(self.today)
        return self._comparer

    def _stored_model(self) -> OtherModel:
        if self._comparer is None:
            raise CannotPair("there is no baseline")
        return OtherModel(self._comparer.rerun.executor, self._comparer.stored.stats.inputs)

    def _accepted_change(self, tolerances: Tolerances) -> Comparison:
        """Compare with the old baseline. Nothing that is wrong with that may stop an update."""
        try:
            if self._comparer is None:
                return Comparison(verdict=RECORDED)
            comparison = self._comparer.compare_for_update(tolerances)
        except (CheckFailed, UsageError) as error:
            why = str(error).partition(". ")[0]
            return Comparison(verdict=RECORDED, notes=(f"The change is unknown, as {why}.",))
        return replace(comparison, verdict=RECORDED, accepted=comparison.verdict)

    def _judged_again(
        self, recorded: Comparison, accepted: str, tolerances: Tolerances
    ) -> Comparison:
        limits = {}
        for name, limit in tolerances.limits_of(self.today.stats).items():
            if name in recorded.metrics:
                limits[name] = limit
        judged = with_metrics_judged(replace(recorded, verdict=accepted), limits)
        return replace(judged, verdict=RECORDED, accepted=judged.verdict)

    def _back_up_on_board(self) -> None:
        """Send the files that only the host reads, so that they can be recovered from the board."""
        executor = self._candidate.executor
        if executor is None or executor.board.shell is None:
            return
        shell = executor.board.shell
        files = self._as_measured(executor.request.undeployed(), executor)
        if files:
            shell.link.persist(lambda: shell.cache.deploy(files))

    def _as_measured(self, artifacts: Sequence[Artifact], executor: Executor) -> list[Artifact]:
        """Replace each file that has changed since it was measured by a copy, if one is left."""
        files = []
        for artifact in artifacts:
            if not artifact.intact:
                wanted = File(artifact.name, artifact.sha256, artifact.size)
                with contextlib.suppress(CannotPair):
                    artifact = self._project.find_file(wanted, executor)
            files.append(artifact)
        return files
