"""A short cut through long ETDumps: most blocks are an earlier one with other times."""

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.formats.columns import Columns, Ints, follow
from pytest_edgeperf.formats.flatbuffer import Buffer

_MOST_WORDS_AN_EVENT = 64


class Layout:
    """Everything that reading one block looks at, by the 32-bit word."""

    def __init__(self, data: Buffer, block: Columns, events: Columns) -> None:
        self._data, self._start = data, int(block.tables[0])
        (first,), (count,) = block.spans(3)
        wrappers = Columns(data, follow(data, first + 4 * np.arange(count)))
        tables = np.concatenate([block.tables, wrappers.tables, events.tables])
        times = np.concatenate([events.field(6)[1], events.field(7)[1]])
        ends = [sum(block.spans(0)), sum(events.spans(0)), sum(events.spans(4)), tables + 4]
        ends += [times + 8, wrappers.field(0)[1] + 4, *(events.field(i)[1] + 4 for i in range(5))]
        ends += [block.field(0)[1] + 4, block.field(3)[1] + 4, np.array([first + 4 * count])]
        self._size = (int(np.concatenate(ends).max()) - self._start + 3) // 4
        aligned = not (np.concatenate([tables, times]) % 4).any()
        compact = self._size <= _MOST_WORDS_AN_EVENT * count and self._fits(self._start)
        self._usable = aligned and compact and len(times) == 2 * len(events.tables)
        self._tables, self._times = (tables - self._start) // 4, (times - self._start) // 4

    def times(self, start: int) -> Ints | None:
        """The starts and the ends of the events of the block there, if it has this layout."""
        if not (self._usable and self._fits(start)):
            return None
        words = self._words(start)
        changes = words - self._words(self._start)
        # Tables share their vtables, and give the distance to them.
        changes[self._tables] -= np.uint32((start - self._start) % 2**32)
        changes[self._times] = changes[self._times + 1] = 0
        if changes.any():
            return None
        low, high = (words[at].astype(np.int64) for at in (self._times, self._times + 1))
        return np.reshape(low | high << 32, (2, -1))

    def _fits(self, start: int) -> bool:
        return start + 4 * self._size <= len(self._data)

    def _words(self, start: int) -> NDArray[np.uint32]:
        return np.frombuffer(self._data, "<u4", self._size, start)
