"""Where one profile of a test is stored: its baseline file, and its records in the history."""

import functools
import warnings
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pytest_edgeperf.capture.job import Job
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning
from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.store.baseline import Baseline, Key, read_baseline
from pytest_edgeperf.store.blobs import StoreError
from pytest_edgeperf.store.history import Record
from pytest_edgeperf.store.reference import Reference

_RECORD_IT = "Check that out, with no uncommitted changes, and run pytest with the same store"


@dataclass
class Claims:
    """Which profile of a test owns each baseline, and what is to be written if the test passes."""

    owners: dict[Path, Profile] = field(default_factory=dict)
    updates: dict[Path, str] = field(default_factory=dict)


class Shelf:
    def __init__(
        self, lab: Lab, key: Key, claims: Claims, profile: Profile, job: Job | None
    ) -> None:
        self.key = key
        self.profile = profile
        self.job = job
        self.path = key.path(lab.settings.root / lab.settings.baselines)
        #: Which earlier run `stored` is, if it is not the baseline.
        self.origin = ""
        self._lab = lab
        self._claims = claims

    def claim(self) -> bool:
        return self._claims.owners.setdefault(self.path, self.profile) is self.profile

    @functools.cached_property
    def stored(self) -> Baseline | None:
        """What to compare with."""
        history, ref = self._lab.history, self._lab.settings.against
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
            self.origin = f"Compared with {ref}: the run of {record.time:%Y-%m-%d} at {commit}."
        return record.baseline if record else None

    @property
    def absence(self) -> tuple[str, str]:
        """What is missing where `stored` is None, and how to get it."""
        which = f" for {self.key.name!r}" if self.key.name else ""
        if ref := self._lab.settings.against:
            return f"the store has no run of this test{which} at {ref}", _RECORD_IT
        return (
            f"this test has no baseline{which}",
            "Record one with pytest --edgeperf-update-new and commit it",
        )

    def update_if_asked(self) -> bool:
        settings, job = self._lab.settings, self.job
        if not (settings.update or (settings.update_new and not self.path.exists())):
            return False
        if self.path in self._claims.updates:
            return True
        self._claims.updates[self.path] = self._today.to_text(settings.root)
        if job and job.request.etrecord:
            # The board has no use for it, but its cache is a place to recover references from.
            records = [job.request.etrecord]
            job.board.link.persist(lambda: job.board.cache.deploy(records))
        try:
            self._keep_reference()
        except StoreError as error:
            text = f"the reference of {self.key.test} was not kept: {error}"
            warnings.warn(text, EdgeperfWarning, stacklevel=2)
        return True

    def record(self, verdict: str | None) -> Record:
        return Record(datetime.now(UTC), self._lab.checkout, verdict, self._today)

    def add_to_history(self, record: Record) -> None:
        """Raises StoreError. Only a run of a commit can be compared with, so no other is kept."""
        if record.checkout.commit and not record.checkout.dirty:
            self._keep_reference()
        self._lab.history.add(record)

    @functools.cached_property
    def _today(self) -> Baseline:
        return Baseline(
            key=self.key,
            runtime=self.profile.runtime,
            software=self.profile.software,
            figures=Figures.of(self.profile),
            board=self.job.board.info if self.job else None,
            reference=Reference.of(self.job.request) if self.job else None,
        )

    def _keep_reference(self) -> None:
        for artifact in self.job.request.artifacts() if self.job else ():
            self._lab.store.keep(artifact)
