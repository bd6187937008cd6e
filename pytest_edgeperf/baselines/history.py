"""History: one record in the store for each profile of each run."""

import hashlib
import json
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import Baseline, Key
from pytest_edgeperf.baselines.git import Checkout, commit_of
from pytest_edgeperf.baselines.schema import DAMAGE, RECORD_FORMAT, StoredRecord
from pytest_edgeperf.baselines.store import Store

HISTORY = "history"


@dataclass(frozen=True)
class Record:
    time: datetime
    checkout: Checkout
    verdict: str | None
    #: The run, as it would have been stored by an update.
    baseline: Baseline

    def to_text(self, root: Path) -> str:
        stored = StoredRecord(
            format=RECORD_FORMAT,
            time=self.time,
            **asdict(self.checkout),
            verdict=self.verdict,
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
        return cls(stored.time.astimezone(UTC), checkout, stored.verdict, run)


class History:
    def __init__(self, store: Store, root: Path) -> None:
        self._store = store
        self._root = root
        self._known: dict[str, bool] = {}
        #: A warning for each record that was skipped.
        self.damage: list[str] = []

    def add(self, record: Record) -> None:
        commit = record.checkout.commit or ""
        leaf = f"{record.time:%Y%m%dT%H%M%S.%f}-{commit[:12]}-{secrets.token_hex(4)}.json"
        content = Artifact.from_bytes(leaf, record.to_text(self._root).encode())
        self._store.put(f"{_folder(record.baseline.key)}/{leaf}", content)

    def knows(self, ref: str) -> bool:
        """Whether any test has a run of this commit, tag or branch."""
        # Each new test asks, and the answer takes a listing of the whole store.
        if ref not in self._known:
            self._known[ref] = any(self._find(names, ref) for names in self.series())
        return self._known[ref]

    def series(self, key: Key | None = None) -> list[list[str]]:
        """The names of the records of one key, or of each key, oldest first."""
        folders: dict[str, list[str]] = {}
        for name in self._store.names(_folder(key) if key else HISTORY):
            if name.endswith(".json"):
                folders.setdefault(name.rpartition("/")[0], []).append(name)
        return list(folders.values())

    def read(self, names: Sequence[str]) -> Iterator[Record]:
        for name, text in self._store.read(names):
            try:
                yield Record.from_text(text)
            except DAMAGE as error:
                why = f"{type(error).__name__}: {error}"[:200]
                self.damage.append(f"skipped the record {name}, which cannot be read ({why})")

    def find(self, key: Key, ref: str) -> Record | None:
        """The first run of a commit or tag; for a branch, that of its tip or its latest commit."""
        return self._find([name for series in self.series(key) for name in series], ref)

    def _find(self, names: list[str], ref: str) -> Record | None:
        commit = commit_of(self._root, ref) or commit_of(self._root, f"origin/{ref}") or ref
        fitting = [name for name in names if f"-{commit[:12]}" in name and len(commit) >= 7]
        for record in self.read(fitting):
            if (record.checkout.commit or "").startswith(commit) and not record.checkout.dirty:
                return record
        for record in self.read(names[::-1]):
            if record.checkout.branch == ref.removeprefix("origin/") and not record.checkout.dirty:
                return record
        return None


def _folder(key: Key) -> str:
    return f"{HISTORY}/{hashlib.sha256(ascii(astuple(key)).encode()).hexdigest()[:24]}"
