"""ETDump: blocks of timed events, one block for each method load and each inference."""

import mmap
import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pytest_edgeperf.extend import TraceError
from pytest_edgeperf.formats.columns import Columns, Ints, follow
from pytest_edgeperf.formats.flatbuffer import OFFSET_BYTES, Buffer, Reader, damage_as
from pytest_edgeperf.formats.limits import check_event_limit
from pytest_edgeperf.runtimes.executorch.etdump_schema import (
    BlockField,
    EtdumpField,
    EventField,
    ProfileEventField,
)
from pytest_edgeperf.runtimes.executorch.layout import Layout

# The file starts with the size of the rest, the offset of its root table, and a marker.
_SIZE_PREFIX_BYTES = 4
_MARKER_AT = slice(8, 12)
# No event takes less room than its offset and two tables.
_SMALLEST_EVENT_BYTES = 14
# How many events are read at a time: enough to keep numpy busy, and few enough for the cache.
_BATCH = 20_000
# How many blocks have their events counted before the pages that this touched are given back.
_BLOCKS_COUNTED_AT_ONCE = 256
# Blocks with fewer events are quicker to read in a batch than to compare one by one.
_LONG_BLOCK = 200
_LAYOUTS_KEPT = 4
# A microcontroller's cycle counter has 32 bits, and wraps.
_CYCLE_COUNTER_RANGE = 2**32
# The schema's default for an event's instruction, and for the number that a delegate gives it.
_UNSET = -1


@dataclass(frozen=True)
class Event:
    """What a timed event is, without its times."""

    name: str
    chain: int
    instruction: int
    #: What a delegate calls the event, in place of a name.
    label: str


@dataclass
class BlockGroup:
    """The blocks that hold the same sequence of events, in which children precede their parent."""

    name: str
    events: tuple[Event, ...]
    #: When each event started and ended in the first of these blocks.
    first_starts: Ints
    first_ends: Ints
    #: Each block's place among all those of the file.
    places: list[int] = field(default_factory=list)
    #: For each block, how many ticks each of its events took.
    ticks: list[Ints] = field(default_factory=list)


def is_etdump(head: bytes) -> bool:
    """Return whether a file that starts with these bytes is an ETDump."""
    return head[_MARKER_AT] == b"ED00"


def read_etdump(data: Buffer, name: str, cycles: bool = False) -> list[BlockGroup]:
    """Read an ETDump's blocks, and group those that hold the same events.

    Errors call the file `name`. `cycles` says that its ticks come from a cycle counter.
    """
    if not is_etdump(data[: _MARKER_AT.stop]):
        raise TraceError(f"{name} is not an ETDump")
    expected_bytes = _SIZE_PREFIX_BYTES + struct.unpack_from("<I", data)[0]
    if len(data) < expected_bytes:
        raise TraceError(
            f"{name} is truncated: it has {len(data)} of its {expected_bytes} bytes. Copy it again."
        )
    grouper = _Grouper(data, cycles)
    with damage_as(TraceError, name):
        for blocks in _batches(data):
            if not grouper.add_by_layout(blocks):
                grouper.add_by_parsing(blocks)
    return grouper.groups()


class _Grouper:
    """The groups of a file's blocks, which are added a batch at a time and in order."""

    def __init__(self, data: Buffer, cycles: bool) -> None:
        self._data = data
        self._cycles = cycles
        # By the digest of a block's name and the identities of its events.
        self._groups: dict[tuple[int, bytes], BlockGroup] = {}
        self._block_count = 0
        self._recent_layouts: deque[tuple[Layout, BlockGroup]] = deque(maxlen=_LAYOUTS_KEPT)

    def groups(self) -> list[BlockGroup]:
        return list(self._groups.values())

    def add_by_layout(self, blocks: Columns) -> bool:
        """Add the blocks if every one has the layout of a recent block, and return whether so."""
        matches = []
        for block_start in blocks.tables.tolist():
            match = self._match_layout(block_start)
            if match is None:
                return False
            matches.append(match)
        for group, ticks in matches:
            self._append(group, ticks)
        return True

    def add_by_parsing(self, blocks: Columns) -> None:
        """Add the blocks by reading every event of theirs."""
        data = self._data
        events, bounds = _profile_events(data, blocks)
        starts = events.numbers(ProfileEventField.START, "<i8")
        ends = events.numbers(ProfileEventField.END, "<i8")
        ticks = self._durations(starts, ends)
        identities = _identities(events)
        name_digests = blocks.digests(BlockField.NAME).tolist()
        for index, name_digest in enumerate(name_digests):
            rows = slice(bounds[index], bounds[index + 1])
            key = (name_digest, identities[rows].tobytes())
            if key not in self._groups:
                block = Columns(data, blocks.tables[index : index + 1])
                self._groups[key] = BlockGroup(
                    name=block.texts(BlockField.NAME)[0],
                    events=_read_events(Columns(data, events.tables[rows])),
                    first_starts=starts[rows],
                    first_ends=starts[rows] + ticks[rows],
                )
            group = self._groups[key]
            self._append(group, ticks[rows])
            is_last = index == len(name_digests) - 1
            if is_last and len(group.events) >= _LONG_BLOCK:
                self._keep_layout(blocks.tables[index:], events.tables[rows], group)

    def _keep_layout(self, block_table: Ints, event_tables: Ints, group: BlockGroup) -> None:
        block = Columns(self._data, block_table)
        events = Columns(self._data, event_tables)
        self._recent_layouts.appendleft((Layout(self._data, block, events), group))

    def _match_layout(self, block_start: int) -> tuple[BlockGroup, Ints] | None:
        """Return a block's group and its events' ticks, if it has the layout of a recent block."""
        for layout, group in self._recent_layouts:
            times = layout.times(block_start)
            if times is not None:
                return group, self._durations(times.starts, times.ends)
        return None

    def _append(self, group: BlockGroup, ticks: Ints) -> None:
        group.places.append(self._block_count)
        group.ticks.append(ticks)
        self._block_count += 1

    def _durations(self, starts: Ints, ends: Ints) -> Ints:
        if self._cycles:
            ends = np.where(ends < starts, ends + _CYCLE_COUNTER_RANGE, ends)
        if (ends < starts).any() or (starts < 0).any():
            raise ValueError("an event ends before it starts")
        return ends - starts


def _batches(data: Buffer) -> Iterator[Columns]:
    """Yield the file's blocks, in batches that hold about `_BATCH` events."""
    root = Reader(data).root(_SIZE_PREFIX_BYTES)
    first_offset, block_count = root.span(EtdumpField.BLOCKS)
    _check_room(block_count, data)
    blocks = follow(data, first_offset + OFFSET_BYTES * np.arange(block_count))
    # A block counts as one more event, so that empty ones fill a batch too.
    events_so_far = np.cumsum(_event_counts(data, blocks) + 1)
    _check_room(int(events_so_far.max(initial=0)), data)
    batch_numbers = events_so_far // _BATCH
    batch_starts = np.flatnonzero(np.diff(batch_numbers)) + 1
    for batch in np.split(blocks, batch_starts):
        yield Columns(data, batch)
        _release_pages(data)


def _event_counts(data: Buffer, blocks: Ints) -> Ints:
    """Return how many events each block has. Even this touches pages all over the file."""
    part_starts = range(_BLOCKS_COUNTED_AT_ONCE, len(blocks), _BLOCKS_COUNTED_AT_ONCE)
    counts = []
    for part in np.split(blocks, part_starts):
        _, part_counts = Columns(data, part).spans(BlockField.EVENTS)
        counts.append(part_counts)
        _release_pages(data)
    return np.concatenate(counts)


def _check_room(event_count: int, data: Buffer) -> None:
    """Raise if the file cannot hold so many events, or if they are too many to read."""
    if event_count * _SMALLEST_EVENT_BYTES > len(data):
        raise ValueError("it claims more events than it has room for")
    check_event_limit(event_count)


def _release_pages(data: Buffer) -> None:
    """Give back the pages of a mapped file, which count as this process's memory once read."""
    if isinstance(data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        data.madvise(mmap.MADV_DONTNEED)


def _profile_events(data: Buffer, blocks: Columns) -> tuple[Columns, list[int]]:
    """Return the timed events of all the blocks, and the bounds between blocks.

    The events of block `n` are those from `bounds[n]` up to `bounds[n + 1]`.
    """
    vector_starts, counts = blocks.spans(BlockField.EVENTS)
    bounds_of_all = np.append(0, counts.cumsum())
    # Events are numbered across the blocks. This is where each vector would hold number 0.
    origins = vector_starts - OFFSET_BYTES * bounds_of_all[:-1]
    offsets = np.repeat(origins, counts) + OFFSET_BYTES * np.arange(bounds_of_all[-1])
    wrappers = Columns(data, follow(data, offsets))
    is_timed, timed_offsets = wrappers.field(EventField.PROFILE_EVENT)
    timed_before = np.append(0, is_timed.cumsum())
    bounds = timed_before[bounds_of_all].tolist()
    return Columns(data, follow(data, timed_offsets)), bounds


def _identities(events: Columns) -> Ints:
    """Return a row of numbers for each event, the same for events that differ only in time."""
    columns = [
        events.numbers(ProfileEventField.CHAIN, "<i4"),
        events.numbers(ProfileEventField.INSTRUCTION, "<i4", _UNSET),
        events.numbers(ProfileEventField.DELEGATE_NUMBER, "<i4", _UNSET),
        events.digests(ProfileEventField.NAME),
        events.digests(ProfileEventField.DELEGATE_LABEL),
    ]
    return np.stack(columns, axis=1)


def _read_events(tables: Columns) -> tuple[Event, ...]:
    names = tables.texts(ProfileEventField.NAME)
    labels = tables.texts(ProfileEventField.DELEGATE_LABEL)
    chains = tables.numbers(ProfileEventField.CHAIN, "<i4").tolist()
    instructions = tables.numbers(ProfileEventField.INSTRUCTION, "<i4", _UNSET).tolist()
    numbers = tables.numbers(ProfileEventField.DELEGATE_NUMBER, "<i4", _UNSET).tolist()
    events = []
    for index, name in enumerate(names):
        label = labels[index]
        if not label and numbers[index] >= 0:
            label = str(numbers[index])
        events.append(Event(name, chains[index], instructions[index], label))
    return tuple(events)
