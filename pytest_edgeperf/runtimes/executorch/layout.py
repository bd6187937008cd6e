"""A short cut through long ETDumps: most blocks are an earlier one with other times."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.formats.columns import Columns, Ints, follow
from pytest_edgeperf.formats.flatbuffer import OFFSET_BYTES, Buffer
from pytest_edgeperf.runtimes.executorch.etdump_schema import (
    BlockField,
    EventField,
    ProfileEventField,
)

_WORD_BYTES = 4
_WORD_BITS = 32
_TIME_BYTES = 8
# A block that is spread more thinly than this is not worth comparing.
_MOST_WORDS_PER_EVENT = 64
# The fields that say what an event is. Each takes one word.
_IDENTITY_FIELDS = (
    ProfileEventField.NAME,
    ProfileEventField.CHAIN,
    ProfileEventField.INSTRUCTION,
    ProfileEventField.DELEGATE_NUMBER,
    ProfileEventField.DELEGATE_LABEL,
)


class EventTimes(NamedTuple):
    """When each event of a block started and ended."""

    starts: Ints
    ends: Ints


class Layout:
    """The 32-bit words that reading one block looks at, to compare other blocks with."""

    def __init__(self, data: Buffer, block: Columns, events: Columns) -> None:
        """Take the layout of `block`, which is a single table, and of its timed `events`."""
        self._data = data
        self._start = int(block.tables[0])
        vector_starts, counts = block.spans(BlockField.EVENTS)
        wrapper_count = counts[0]
        offsets = vector_starts[0] + OFFSET_BYTES * np.arange(wrapper_count)
        wrappers = Columns(data, follow(data, offsets))
        tables = np.concatenate([block.tables, wrappers.tables, events.tables])
        start_times = _positions(events, ProfileEventField.START)
        end_times = _positions(events, ProfileEventField.END)
        times = np.concatenate([start_times, end_times])

        byte_count = _end_of_block(block, wrappers, events, times) - self._start
        self._word_count = (byte_count + _WORD_BYTES - 1) // _WORD_BYTES
        self._table_words = (tables - self._start) // _WORD_BYTES
        # A time takes two words. All the starts come first here, and then all the ends.
        self._low_time_words = (times - self._start) // _WORD_BYTES
        self._high_time_words = self._low_time_words + 1

        is_aligned = not (tables % _WORD_BYTES).any() and not (times % _WORD_BYTES).any()
        is_compact = self._word_count <= _MOST_WORDS_PER_EVENT * wrapper_count
        has_every_time = len(times) == 2 * len(events.tables)
        self._usable = is_aligned and is_compact and has_every_time and self._fits(self._start)

    def times(self, start: int) -> EventTimes | None:
        """Return the times of the block at `start`, or None if it differs in more than those."""
        if not self._usable or not self._fits(start):
            return None
        words = self._words(start)
        changes = words - self._words(self._start)
        # Tables share their vtables, and each starts with the distance to its vtable.
        distance = (start - self._start) % 2**_WORD_BITS
        changes[self._table_words] -= np.uint32(distance)
        changes[self._low_time_words] = 0
        changes[self._high_time_words] = 0
        if changes.any():
            return None
        low = words[self._low_time_words].astype(np.int64)
        high = words[self._high_time_words].astype(np.int64)
        times = low | (high << _WORD_BITS)
        event_count = len(times) // 2
        return EventTimes(starts=times[:event_count], ends=times[event_count:])

    def _fits(self, start: int) -> bool:
        """Return whether a block of this size at `start` would end inside the file."""
        return start + _WORD_BYTES * self._word_count <= len(self._data)

    def _words(self, start: int) -> NDArray[np.uint32]:
        return np.frombuffer(self._data, "<u4", self._word_count, start)


def _end_of_block(block: Columns, wrappers: Columns, events: Columns, times: Ints) -> int:
    """Return the position after the last byte that reading a block looks at."""
    words = [
        block.tables,
        wrappers.tables,
        events.tables,
        _positions(block, BlockField.NAME),
        _positions(block, BlockField.EVENTS),
        _positions(wrappers, EventField.PROFILE_EVENT),
    ]
    for field in _IDENTITY_FIELDS:
        words.append(_positions(events, field))
    ends = [
        np.concatenate(words) + _WORD_BYTES,
        times + _TIME_BYTES,
        _vector_ends(block, BlockField.EVENTS, item_bytes=OFFSET_BYTES),
        _vector_ends(block, BlockField.NAME, item_bytes=1),
        _vector_ends(events, ProfileEventField.NAME, item_bytes=1),
        _vector_ends(events, ProfileEventField.DELEGATE_LABEL, item_bytes=1),
    ]
    return int(np.concatenate(ends).max())


def _positions(tables: Columns, field: int) -> Ints:
    """Return where a field is, in those of the tables that have it."""
    _, positions = tables.field(field)
    return positions


def _vector_ends(tables: Columns, field: int, item_bytes: int) -> Ints:
    """Return where each table's string or vector ends."""
    starts, counts = tables.spans(field)
    return starts + item_bytes * counts
