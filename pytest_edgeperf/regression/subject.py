"""One profile of one test: its form as a baseline, its files, and what it is compared with."""

import contextlib
import functools
from collections.abc import Sequence

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.git import Checkout, GitError
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.reference import reference_of
from pytest_edgeperf.baselines.schema import File
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.errors import CannotPair
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.lengths import MOST_ROUNDS
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.case import Case
from pytest_edgeperf.regression.comparer import Comparer
from pytest_edgeperf.regression.stored import Stored
from pytest_edgeperf.request.request import is_code


class Subject:
    def __init__(
        self, project: Project, key: Key, case: Case, candidate: Candidate, file: str
    ) -> None:
        """`file` is the candidate's model or trace, as a baseline names it."""
        self.project = project
        self.key = key
        self.candidate = candidate
        self.stored = Stored(project, key, case)
        self._case = case
        self._file = file
        self._as_baseline = functools.lru_cache(maxsize=1)(self._make_baseline)

    @property
    def today(self) -> Baseline:
        """The profile as it would be stored, with all the rounds that it has by now."""
        return self._as_baseline(self.candidate.profile)

    def own_comparer(self) -> Comparer | None:
        """Return what compares with the stored side, if any. Fails if that is another test's."""
        if self._comparer:
            self._comparer.today = self.today
            self.stored.check_owner(self.today)
        return self._comparer

    def keep_reference(self, verify: bool) -> None:
        """Put all that it takes to run the profile again into the store."""
        executor = self.candidate.executor
        if executor is None:
            return
        # Data that the test does not name may be a file of credentials, so only its hash is kept.
        code = [file for file in executor.imports.files if is_code(file.name)]
        artifacts = [*executor.request.artifacts(), *code]
        for artifact in self._as_measured(artifacts, executor):
            self.project.store.keep(artifact, verify)

    def back_up_on_board(self) -> None:
        """Send the files that only the host reads, so that they can be recovered from the board."""
        executor = self.candidate.executor
        if executor is None or executor.board.shell is None:
            return
        shell = executor.board.shell
        files = self._as_measured(executor.request.undeployed(), executor)
        if files:
            shell.link.persist(lambda: shell.cache.deploy(files))

    @functools.cached_property
    def _comparer(self) -> Comparer | None:
        if self.stored.baseline is None:
            return None
        return Comparer(self.project, self.stored, self.candidate, self.today)

    def _make_baseline(self, profile: Profile) -> Baseline:
        executor = self.candidate.executor
        try:
            checkout = self.project.checkout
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
            reference=reference_of(self.candidate.request, executor.imports) if executor else None,
            file=self._file,
            parameters=self._case.numbered_parameters,
            commit=checkout.commit,
            dirty=checkout.dirty,
        )

    def _as_measured(self, artifacts: Sequence[Artifact], executor: Executor) -> list[Artifact]:
        """Replace each file that has changed since it was measured by a copy, if one is left."""
        files = []
        for artifact in artifacts:
            if not artifact.intact:
                wanted = File(artifact.name, artifact.sha256, artifact.size)
                with contextlib.suppress(CannotPair):
                    artifact = self.project.find_file(wanted, executor)
            files.append(artifact)
        return files
