"""History: one record in the store for each profile of each run."""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self, TypeVar

import msgspec

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.ancestry import SHORT
from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.digest import digest_of
from pytest_edgeperf.baselines.git import Checkout
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.migrations import upgrade_record
from pytest_edgeperf.baselines.runs import Run
from pytest_edgeperf.baselines.schema import (
    DAMAGE,
    RECORD_FORMAT,
    Accepted,
    Found,
    Origin,
    PairedChange,
    StoredRecord,
)
from pytest_edgeperf.baselines.store import Store, StoreError
from pytest_edgeperf.baselines.summaries import Summaries

_Read = TypeVar("_Read")

HISTORY = "history"
#: A record's time, its commit, and either the start of its sha256 or 8 random digits.
RECORD_NAME = re.compile(
    rf"{HISTORY}/[0-9a-f]{{24}}/(?P<time>\d{{8}}T\d{{6}}\.\d{{6}})-(?P<commit>[^/]*)-"
    r"(?:(?P<digest>[0-9a-f]{16})|[0-9a-f]{8})\.json"
)


@dataclass(frozen=True)
class Record:
    """One run of one profile."""

    time: datetime
    checkout: Checkout
    verdict: str | None
    #: The run, as it would have been stored by an update.
    baseline: Baseline
    #: What --edgeperf-against was in that run.
    against: str | None = None
    paired: PairedChange | None = None
    origin: Origin | None = None
    #: The rest are as StoredRecord describes them.
    failed: bool = False
    is_update: bool = False
    details: str | None = None
    subject: str | None = None
    found: Found | None = None
    accepted: Accepted | None = None
    owner: str | None = None

    @property
    def may_be_reference(self) -> bool:
        """Whether a later run may be compared with it."""
        return not (self.failed or self.checkout.dirty)

    def to_stored(self, root: Path) -> StoredRecord:
        return StoredRecord(
            format=RECORD_FORMAT,
            time=self.time,
            **asdict(self.checkout),
            verdict=self.verdict,
            failed=self.failed,
            is_update=self.is_update,
            details=self.details,
            against=self.against,
            paired=self.paired,
            origin=self.origin,
            subject=self.subject,
            found=self.found,
            accepted=self.accepted,
            owner=self.owner,
            run=self.baseline.to_stored(root),
        )

    def to_text(self, root: Path) -> str:
        stored = self.to_stored(root)
        return json.dumps(msgspec.to_builtins(stored) | {"time": self.time.isoformat()})

    @classmethod
    def from_text(cls, text: bytes) -> Self:
        """Read a record of this or any earlier format. Raises one of DAMAGE."""
        stored = _parse(text)
        return cls(
            time=stored.time.astimezone(UTC),
            checkout=Checkout(stored.commit, stored.branch, stored.committed, stored.dirty),
            verdict=stored.verdict,
            baseline=Baseline.from_stored(stored.run),
            against=stored.against,
            paired=stored.paired,
            origin=stored.origin,
            failed=stored.failed,
            is_update=stored.is_update,
            details=stored.details,
            subject=stored.subject,
            found=stored.found,
            accepted=stored.accepted,
            owner=stored.owner,
        )


class History:
    """The records in a store, which has a folder of them for each test, board and name."""

    def __init__(self, store: Store, root: Path) -> None:
        self._store = store
        self._root = root
        self._summaries = Summaries(store)
        #: A warning for each record that was skipped.
        self.damage: list[str] = []

    def add(self, record: Record) -> None:
        text = record.to_text(self._root).encode()
        commit = (record.checkout.commit or "")[:SHORT]
        digest = hashlib.sha256(text).hexdigest()[:16]
        file_name = f"{record.time:%Y%m%dT%H%M%S.%f}-{commit}-{digest}.json"
        name = f"{_folder(record.baseline.key)}/{file_name}"
        self._store.put(name, Artifact.from_bytes(file_name, text))
        # The run is in the history now, whatever becomes of its summary.
        with contextlib.suppress(StoreError):
            self._summaries.extend(self._summaries.read([name]), {name: Run.of(_parse(text))})

    def series(self, key: Key | None = None) -> Iterator[list[str]]:
        """Yield the names of the records of one key, or of each key, oldest first."""
        for names in self._store.folders(_folder(key) if key else HISTORY):
            records = list(filter(RECORD_NAME.fullmatch, names))
            if records:
                yield records

    def read(self, names: Sequence[str]) -> Iterator[Record]:
        """Read records. One that cannot be read is skipped, and noted in `damage`."""
        for _, record in self.read_named(names):
            yield record

    def read_named(self, names: Sequence[str]) -> Iterator[tuple[str, Record]]:
        """Read records as `read` does, each with its name."""
        return self._read_each(names, Record.from_text)

    def runs(self, names: Sequence[str], may_write: bool = False) -> list[Run]:
        """Return what trends need of records, from their summaries where the store has those.

        The other records are read as `read` does. With `may_write`, they are then summed up too.
        """
        known = self._summaries.read(names)
        missing = [name for name in names if name not in known]
        new = dict(self._read_each(missing, lambda text: Run.of(_parse(text))))
        if new and may_write:
            self._summaries.extend(known, new)
        runs = known | new
        return [runs[name] for name in names if name in runs]

    def _read_each(
        self, names: Sequence[str], parse: Callable[[bytes], _Read]
    ) -> Iterator[tuple[str, _Read]]:
        for name, text in self._store.read(names):
            try:
                if not hashlib.sha256(text).hexdigest().startswith(name_part(name, "digest")):
                    raise ValueError("it is not as it was written")
                record = parse(text)
            except DAMAGE as error:
                why = f"{type(error).__name__}: {error}"[:200]
                self.damage.append(f"skipped the record {name}, which cannot be read ({why})")
                continue
            yield name, record


def _parse(text: bytes) -> StoredRecord:
    return msgspec.convert(upgrade_record(json.loads(text)), StoredRecord)


def name_part(name: str, part: Literal["time", "commit", "digest"]) -> str:
    """Return a part of a record's name, or nothing if the name lacks it."""
    match = RECORD_NAME.fullmatch(name)
    if match is None:
        return ""
    return match[part] or ""


def by_commit(names: Sequence[str]) -> dict[str, list[str]]:
    """Group the names of records by their short commit, which is empty outside git."""
    grouped: dict[str, list[str]] = {}
    for name in names:
        grouped.setdefault(name_part(name, "commit"), []).append(name)
    return grouped


def _folder(key: Key) -> str:
    return f"{HISTORY}/{digest_of(astuple(key), length=24)}"
