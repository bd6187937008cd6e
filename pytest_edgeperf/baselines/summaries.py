"""Summaries: for each test and month, one file in the store with what trends need of its records.

Records are slow to fetch and parse. A summary holds nothing that they do not, so it may be missing,
damaged or overwritten by another job, and that only costs time.
"""

import contextlib
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.digest import digest_of
from pytest_edgeperf.baselines.runs import Run
from pytest_edgeperf.baselines.store import Store, StoreError

SUMMARIES = "summaries"
SUMMARY_NAME = re.compile(rf"(?P<month>{SUMMARIES}/[0-9a-f]{{24}}/\d{{6}})-[0-9a-f]{{8}}")

# Releases that sum up a run in different ways may share a store, and so keep different files.
_LAYOUT = digest_of(Run.__struct_fields__, length=8)
_DECODER = msgspec.msgpack.Decoder(dict[str, Run])


class Summaries:
    """The runs in a store's summaries, each under the name of its record."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._can_write = True

    def read(self, record_names: Iterable[str]) -> dict[str, Run]:
        """Return all runs that are summed up for the months of these records."""
        summary_names = sorted(set(map(_summary_of, record_names)))
        runs = {}
        for _, content in self._store.read(summary_names):
            with contextlib.suppress(zlib.error, ValueError):
                runs.update(_DECODER.decode(zlib.decompress(content)))
        return runs

    def extend(self, known: Mapping[str, Run], new: Mapping[str, Run]) -> None:
        """Write the months of the new runs again. `known` is what `read` gave for those months."""
        runs_by_summary: dict[str, dict[str, Run]] = defaultdict(dict)
        for record_name, run in {**known, **new}.items():
            runs_by_summary[_summary_of(record_name)][record_name] = run
        for summary_name in sorted(set(map(_summary_of, new))):
            if self._can_write:
                self._write(summary_name, runs_by_summary[summary_name])

    def _write(self, summary_name: str, runs: Mapping[str, Run]) -> None:
        try:
            content = zlib.compress(msgspec.msgpack.encode(runs), zlib.Z_BEST_SPEED)
        except UnicodeError:
            # JSON can hold a name that is not valid Unicode, and MessagePack cannot.
            return
        try:
            self._store.put(summary_name, Artifact.from_bytes(summary_name, content))
        except StoreError:
            self._can_write = False


def summaries_with(record_names: Iterable[str], stored_names: Iterable[str]) -> list[str]:
    """Choose from the stored names the summaries, of any release, that may hold these records."""
    months = set(map(_month_of, record_names))
    summary_names = []
    for name in stored_names:
        match = SUMMARY_NAME.fullmatch(name)
        if match and match["month"] in months:
            summary_names.append(name)
    return summary_names


def _summary_of(record_name: str) -> str:
    return f"{_month_of(record_name)}-{_LAYOUT}"


def _month_of(record_name: str) -> str:
    _, series, file_name = record_name.split("/")
    return f"{SUMMARIES}/{series}/{file_name[: len('YYYYMM')]}"
