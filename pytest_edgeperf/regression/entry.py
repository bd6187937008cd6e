"""One profile's baseline: whose it is, and what an update writes and keeps."""

import contextlib
import functools
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.git import Checkout, GitError
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.reference import Reference
from pytest_edgeperf.compare.comparison import (
    RECORDED,
    Comparison,
)
from pytest_edgeperf.compare.metrics import with_metrics_judged
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import (
    UsageError,
)
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.comparer import Candidate, Comparer
from pytest_edgeperf.regression.stored import UPDATE, Stored


@dataclass
class BaselineFiles:
    """Which profile of a test owns each baseline, and what is to be written if the test passes."""

    owners: dict[Path, Profile] = field(default_factory=dict)
    staged: dict[Path, str] = field(default_factory=dict)


class BaselineEntry:
    def __init__(self, project: Project, key: Key, files: BaselineFiles, own: Candidate) -> None:
        settings = project.settings
        self._stored = Stored(project, key)
        self.key = key
        self.path = self._stored.path
        self.executor = own.executor
        self.updating = settings.update or (settings.update_new and not self.path.exists())
        #: What to do about a regression.
        self.advice = "" if settings.against else f"If it is intended, run {UPDATE}."
        #: Once it is staged: how it differs from the baseline that it replaces.
        self.recorded: Comparison | None = None
        self._project = project
        self._files = files
        self._own = own
        if self.updating:
            # The test may yet write another model to the same path. `stage` reports any failure.
            with contextlib.suppress(UsageError):
                self.keep_reference()

    def claim(self) -> bool:
        """Whether the baseline is this profile's, and not that of another in the same test."""
        return self._files.owners.setdefault(self.path, self._own.profile) is self._own.profile

    @functools.cached_property
    def today(self) -> Baseline:
        """The profile as it would be stored."""
        profile, checkout = self._own.profile, Checkout()
        # The commit is only a label here. The history, which depends on it, reports the failure.
        with contextlib.suppress(GitError):
            checkout = self._project.checkout
        return Baseline(
            key=self.key,
            runtime=profile.runtime,
            software=profile.software,
            stats=RoundStats.of(profile),
            board=self.executor.board.info if self.executor else None,
            reference=Reference.of(self.executor.request) if self.executor else None,
            file=self._own.file,
            commit=checkout.commit,
            dirty=checkout.dirty,
        )

    @functools.cached_property
    def comparer(self) -> Comparer:
        return Comparer(self._project, self._stored, self._own, self.today)

    def stage(self, tolerances: Tolerances) -> Comparison:
        """Keep the reference's files now, and have the baseline written if the test passes."""
        if self.recorded is None:
            text = self.today.to_text(self._project.settings.root)
            self.keep_reference()
            if (
                self.executor
                and self.executor.board.shell
                and (files := self._intact(self.executor.request.undeployed()))
            ):
                # The board has no use for them, but its cache is a place to recover them from.
                shell = self.executor.board.shell
                shell.link.persist(lambda: shell.cache.deploy(files))
            self.recorded = self.comparer.accepted(tolerances)
            self._files.staged.setdefault(self.path, text)
        elif self.recorded.accepted and tolerances.metrics:
            # A budget staged it, with no word of these.
            known = {
                n: own
                for n, own in tolerances.metrics.items()
                if n in self.recorded.metrics and own is not None
            }
            judged = with_metrics_judged(
                replace(self.recorded, verdict=self.recorded.accepted), known
            )
            self.recorded = replace(judged, verdict=RECORDED, accepted=judged.verdict)
        return self.recorded

    def keep_reference(self) -> None:
        for artifact in self._intact(self.executor.request.artifacts() if self.executor else []):
            self._project.store.keep(artifact, verify=self.updating)

    def _intact(self, artifacts: list[Artifact]) -> list[Artifact]:
        """With a copy in place of each file that has changed since it was measured."""
        return [
            self._project.recover_own(each, self.executor) if self.executor else each
            for each in artifacts
        ]
