"""Reads one field of many FlatBuffers tables at once, since a trace can hold millions of them.

A table starts with the distance back to its vtable. The vtable holds its own size, the table's
size, and then for each field its offset in the table, or 0 if the table lacks it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.formats.flatbuffer import Buffer

Ints = NDArray[np.int64]

# Sizes in bytes. A string or a vector starts with its length.
_VTABLE_HEADER_SIZE = 4
_VTABLE_ENTRY_SIZE = 2
_LENGTH_SIZE = 4
_WORD_SIZE = 8
_LONGEST_TEXT = 4096

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_HASH_SHIFT = 29
# Item n is the mask of a word's n lowest bytes.
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(_WORD_SIZE + 1)], "u8").view("i8")


def gather(data: Buffer, positions: Ints, code: str) -> Ints:
    """Return the number at each position. `code` is its numpy type, such as "<u4"."""
    last_position = len(data) - np.dtype(code).itemsize
    # With a stride of one byte, item n is the number that starts at byte n.
    numbers: NDArray[Any] = np.ndarray((last_position + 1,), code, data, strides=(1,))
    if len(positions) and (positions.min() < 0 or positions.max() > last_position):
        raise ValueError("an offset points outside the file")
    return numbers[positions].astype(np.int64, copy=False)


def follow(data: Buffer, offsets: Ints) -> Ints:
    """Return where the offset that is stored at each of these positions leads."""
    return offsets + gather(data, offsets, "<u4")


class Columns:
    """Many tables of one type, given by their positions. A field is given by its `index`."""

    def __init__(self, data: Buffer, tables: Ints) -> None:
        self._data = data
        self.tables = tables
        self._vtables = tables - gather(data, tables, "<i4")
        self._vtable_sizes = gather(data, self._vtables, "<u2")

    def field(self, index: int) -> tuple[NDArray[np.bool_], Ints]:
        """Return which tables have the field, and its position in each of those."""
        entry = _VTABLE_HEADER_SIZE + _VTABLE_ENTRY_SIZE * index
        has_entry = self._vtable_sizes > entry
        # A vtable may end before the entry. Its start is then read in its place, and ignored.
        entries = np.where(has_entry, self._vtables + entry, self._vtables)
        offsets = gather(self._data, entries, "<u2")
        present = has_entry & (offsets > 0)
        return present, (self.tables + offsets)[present]

    def numbers(self, index: int, code: str, default: int = 0) -> Ints:
        """Return each table's number of the numpy type `code`, or `default` where it has none."""
        present, positions = self.field(index)
        values = np.full_like(self.tables, default)
        values[present] = gather(self._data, positions, code)
        return values

    def spans(self, index: int) -> tuple[Ints, Ints]:
        """Return where the items of each table's string or vector start, and how many there are."""
        present, positions = self.field(index)
        vectors = follow(self._data, positions)
        starts = np.zeros_like(self.tables)
        starts[present] = vectors + _LENGTH_SIZE
        counts = np.zeros_like(self.tables)
        counts[present] = gather(self._data, vectors, "<u4")
        return starts, counts

    def texts(self, index: int) -> list[str]:
        """Return each table's string, which is empty where it has none."""
        starts, sizes = self.spans(index)
        texts = []
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            texts.append(str(self._data[start : start + size], "utf-8", "replace"))
        return texts

    def digests(self, index: int) -> Ints:
        """Return a number for each table's string, which is the same for equal strings."""
        starts, sizes = self.spans(index)
        if (sizes > _LONGEST_TEXT).any():
            raise ValueError("a name is too long")
        digests = sizes.copy()

        # Each pass mixes in the next word of every string that has bytes left.
        rows = np.flatnonzero(sizes)
        positions = starts[rows]
        bytes_left = sizes[rows]
        while len(rows):
            words = self._words(positions, np.minimum(bytes_left, _WORD_SIZE))
            mixed = (digests[rows] ^ words) * _HASH_MULTIPLIER
            digests[rows] = mixed ^ (mixed >> _HASH_SHIFT)

            unfinished = bytes_left > _WORD_SIZE
            rows = rows[unfinished]
            positions = positions[unfinished] + _WORD_SIZE
            bytes_left = bytes_left[unfinished] - _WORD_SIZE
        return digests

    def _words(self, positions: Ints, sizes: Ints) -> Ints:
        """Return the `sizes` bytes at each position as the high bytes of a word, the rest zero."""
        # Read the word that ends with those bytes, as one that starts there may leave the file.
        words = gather(self._data, positions + sizes - _WORD_SIZE, "<i8")
        masked: Ints = words & ~_LOW_BYTES[_WORD_SIZE - sizes]
        return masked
