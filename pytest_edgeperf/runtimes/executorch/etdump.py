"""ETDump: blocks of timed events, one block for each method load and each inference."""

import mmap
import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pytest_edgeperf.extend import TraceError
from pytest_edgeperf.formats.columns import Columns, Ints, follow
from pytest_edgeperf.formats.flatbuffer import Buffer, Reader, damage_as
from pytest_edgeperf.formats.limits import check_events
from pytest_edgeperf.runtimes.executorch.layout import Layout

# No event takes less room than its offset and two tables.
_SMALLEST_EVENT = 14
# How many events are read at a time: enough to keep numpy busy, and few enough for the cache.
_BATCH = 20_000
# Shorter blocks are quicker to read in a batch than to compare one by one.
_LONG_BLOCK = 200


@dataclass(frozen=True)
class Event:
    name: str
    chain: int
    instruction: int
    #: What a delegate calls the event, in place of a name.
    label: str


@dataclass
class Blocks:
    """The blocks that hold one same sequence of events, children before their parent."""

    name: str
    events: tuple[Event, ...]
    #: When each event started and ended in the first of these blocks.
    spans: tuple[Ints, Ints]
    #: Each block's place in the file, and how many ticks its events took.
    places: list[int] = field(default_factory=list)
    ticks: list[Ints] = field(default_factory=list)


def is_etdump(head: bytes) -> bool:
    return head[8:12] == b"ED00"


def read_etdump(data: Buffer, name: str, cycles: bool = False) -> list[Blocks]:
    if not is_etdump(data[:12]):
        raise TraceError(f"{name} is not an ETDump")
    expected = struct.unpack_from("<I", data)[0] + 4
    if len(data) < expected:
        raise TraceError(
            f"{name} is truncated: it has {len(data)} of its {expected} bytes. Copy it again."
        )
    found = _Found(data, cycles)
    with damage_as(TraceError, name):
        for blocks in _batches(data):
            if not found.add_familiar(blocks):
                found.add(blocks)
    return list(found.runs.values())


class _Found:
    def __init__(self, data: Buffer, cycles: bool) -> None:
        self._data, self._cycles = data, cycles
        self.runs: dict[tuple[int, bytes], Blocks] = {}
        self._count = 0
        self._layouts: deque[tuple[Layout, Blocks]] = deque(maxlen=4)

    def add(self, blocks: Columns) -> None:
        data = self._data
        events, bounds = _profile_events(data, blocks)
        starts = events.numbers(6, "<i8")
        ticks = self._ticks(starts, events.numbers(7, "<i8"))
        identities = np.stack([*_places(events), events.digests(0), events.digests(4)], axis=1)
        for index, title in enumerate(blocks.digests(0).tolist()):
            own = slice(*bounds[index : index + 2])
            key = title, identities[own].tobytes()
            if key not in self.runs:
                name = Columns(data, blocks.tables[index : index + 1]).texts(0)[0]
                spans = starts[own], starts[own] + ticks[own]
                self.runs[key] = Blocks(name, _events(Columns(data, events.tables[own])), spans)
            self._record(self.runs[key], ticks[own])
            if index + 1 == len(blocks.tables) and len(ticks[own]) >= _LONG_BLOCK:
                last = Columns(data, blocks.tables[index:]), Columns(data, events.tables[own])
                self._layouts.appendleft((Layout(data, *last), self.runs[key]))

    def add_familiar(self, blocks: Columns) -> bool:
        """Adds nothing, unless every block has the layout of a recent one."""
        matched = []
        for start in blocks.tables.tolist():
            for layout, runs in self._layouts:
                if (times := layout.times(start)) is not None:
                    matched.append((runs, self._ticks(*times)))
                    break
            else:
                return False
        for runs, ticks in matched:
            self._record(runs, ticks)
        return True

    def _record(self, runs: Blocks, ticks: Ints) -> None:
        runs.places.append(self._count)
        runs.ticks.append(ticks)
        self._count += 1

    def _ticks(self, starts: Ints, ends: Ints) -> Ints:
        if self._cycles:
            # A microcontroller's counter has 32 bits, and wraps.
            ends = np.where(ends < starts, ends + 2**32, ends)
        if (ends < starts).any() or (starts < 0).any():
            raise ValueError("an event ends before it starts")
        return ends - starts


def _batches(data: Buffer) -> Iterator[Columns]:
    start, count = Reader(data).root(4).span(1)
    _check_room(count, data)
    blocks = follow(data, start + 4 * np.arange(count))
    sizes = []
    # Even this touches pages all over the file.
    for some in np.split(blocks, range(256, count, 256)):
        sizes.append(Columns(data, some).spans(3)[1] + 1)
        _let_go(data)
    so_far = np.concatenate(sizes).cumsum()
    _check_room(int(so_far.max(initial=0)), data)
    for batch in np.split(blocks, np.flatnonzero(np.diff(so_far // _BATCH)) + 1):
        yield Columns(data, batch)
        _let_go(data)


def _check_room(events: int, data: Buffer) -> None:
    if events * _SMALLEST_EVENT > len(data):
        raise ValueError("it claims more events than it has room for")
    check_events(events)


def _let_go(data: Buffer) -> None:
    """Pages that were read count as this process's memory until they are given back."""
    if isinstance(data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        data.madvise(mmap.MADV_DONTNEED)


def _profile_events(data: Buffer, blocks: Columns) -> tuple[Columns, list[int]]:
    """The timed events of the blocks, and the bounds between those of one and of the next."""
    starts, counts = blocks.spans(3)
    bounds = np.append(0, counts.cumsum())
    slots = np.repeat(starts - 4 * bounds[:-1], counts) + 4 * np.arange(bounds[-1])
    timed, at = Columns(data, follow(data, slots)).field(0)
    return Columns(data, follow(data, at)), np.append(0, timed.cumsum())[bounds].tolist()


def _places(events: Columns) -> tuple[Ints, Ints, Ints]:
    """Each event's chain, its instruction, and the number that a delegate gave it."""
    return events.numbers(1, "<i4"), events.numbers(2, "<i4", -1), events.numbers(3, "<i4", -1)


def _events(events: Columns) -> tuple[Event, ...]:
    columns = events.texts(0), events.texts(4), *(column.tolist() for column in _places(events))
    return tuple(
        Event(name, chain, instruction, label or (str(number) if number >= 0 else ""))
        for name, label, chain, instruction, number in zip(*columns, strict=True)
    )
