"""History: one record in the store for each profile of each run."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.ancestry import SHORT
from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.git import Checkout
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.schema import (
    DAMAGE,
    RECORD_FORMAT,
    Origin,
    PairedChange,
    StoredRecord,
)
from pytest_edgeperf.baselines.store import Store

HISTORY = "history"
#: A record's time, its commit, and either the start of its sha256 or 8 random digits.
RECORD_NAME = re.compile(
    rf"{HISTORY}/[0-9a-f]{{24}}/(?P<time>\d{{8}}T\d{{6}}\.\d{{6}})-(?P<commit>[^/]*)-"
    r"(?:(?P<digest>[0-9a-f]{16})|[0-9a-f]{8})\.json"
)


@dataclass(frozen=True)
class Record:
    time: datetime
    checkout: Checkout
    verdict: str | None
    #: The run, as it would have been stored by an update.
    baseline: Baseline
    #: What --edgeperf-against was in that run.
    against: str | None = None
    paired: PairedChange | None = None
    origin: Origin | None = None

    def to_text(self, root: Path) -> str:
        stored = StoredRecord(
            format=RECORD_FORMAT,
            time=self.time,
            **asdict(self.checkout),
            verdict=self.verdict,
            against=self.against,
            paired=self.paired,
            origin=self.origin,
            run=self.baseline.to_stored(root),
        )
        return json.dumps(msgspec.to_builtins(stored) | {"time": self.time.isoformat()})

    @classmethod
    def from_text(cls, text: bytes) -> "Record":
        data = json.loads(text)
        if data["format"] > RECORD_FORMAT:
            raise ValueError(f"it has format {data['format']}: upgrade pytest-edgeperf")
        stored = msgspec.convert(data, StoredRecord)
        checkout = Checkout(stored.commit, stored.branch, stored.committed, stored.dirty)
        run = Baseline.from_stored(stored.run)
        return cls(
            stored.time.astimezone(UTC),
            checkout,
            stored.verdict,
            run,
            stored.against,
            stored.paired,
            stored.origin,
        )


class History:
    def __init__(self, store: Store, root: Path) -> None:
        self._store = store
        self._root = root
        #: A warning for each record that was skipped.
        self.damage: list[str] = []

    def add(self, record: Record) -> None:
        text, commit = record.to_text(self._root).encode(), record.checkout.commit or ""
        digest = hashlib.sha256(text).hexdigest()[:16]
        leaf = f"{record.time:%Y%m%dT%H%M%S.%f}-{commit[:SHORT]}-{digest}.json"
        self._store.put(f"{_folder(record.baseline.key)}/{leaf}", Artifact.from_bytes(leaf, text))

    def series(self, key: Key | None = None) -> Iterator[list[str]]:
        """The names of the records of one key, or of each key, oldest first."""
        for names in self._store.folders(_folder(key) if key else HISTORY):
            if records := list(filter(RECORD_NAME.fullmatch, names)):
                yield records

    def read(self, names: Sequence[str]) -> Iterator[Record]:
        for _, record in self.read_named(names):
            yield record

    def read_named(self, names: Sequence[str]) -> Iterator[tuple[str, Record]]:
        for name, text in self._store.read(names):
            try:
                digest = name_part(name, "digest")
                if not hashlib.sha256(text).hexdigest().startswith(digest):
                    raise ValueError("it is not as it was written")
                yield name, Record.from_text(text)
            except DAMAGE as error:
                why = f"{type(error).__name__}: {error}"[:200]
                self.damage.append(f"skipped the record {name}, which cannot be read ({why})")


def name_part(name: str, part: str) -> str:
    found = RECORD_NAME.fullmatch(name)
    return (found and found[part]) or ""


def by_commit(names: Sequence[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name in names:
        grouped.setdefault(name_part(name, "commit"), []).append(name)
    return grouped


def _folder(key: Key) -> str:
    return f"{HISTORY}/{hashlib.sha256(ascii(astuple(key)).encode()).hexdigest()[:24]}"
