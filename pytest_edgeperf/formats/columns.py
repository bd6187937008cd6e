"""One field of many FlatBuffers tables at once: a trace can hold millions of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.formats.flatbuffer import Buffer

Ints = NDArray[np.int64]

_LONGEST_TEXT = 4096
_MIXER = 0x2545F4914F6CDD1D
_BYTES_OF_A_WORD = np.array([2 ** (8 * count) - 1 for count in range(9)], "u8").view("i8")


def gather(data: Buffer, positions: Ints, code: str) -> Ints:
    view: NDArray[Any] = np.ndarray((len(data) - int(code[2]) + 1,), code, data, strides=(1,))
    if len(positions) and not 0 <= positions.min() <= positions.max() < len(view):
        raise ValueError("an offset points outside the file")
    return view[positions].astype(np.int64, copy=False)


def follow(data: Buffer, offsets: Ints) -> Ints:
    return offsets + gather(data, offsets, "<u4")


class Columns:
    def __init__(self, data: Buffer, tables: Ints) -> None:
        self._data = data
        self.tables = tables
        self._vtables = tables - gather(data, tables, "<i4")
        self._sizes = gather(data, self._vtables, "<u2")

    def field(self, index: int) -> tuple[NDArray[np.bool_], Ints]:
        """Which tables have the field, and where it is in those."""
        listed = self._sizes > 4 + 2 * index
        offsets = gather(self._data, self._vtables + listed * (4 + 2 * index), "<u2") * listed
        present = offsets > 0
        return present, (self.tables + offsets)[present]

    def numbers(self, index: int, code: str, default: int = 0) -> Ints:
        present, at = self.field(index)
        values = np.full_like(self.tables, default)
        values[present] = gather(self._data, at, code)
        return values

    def spans(self, index: int) -> tuple[Ints, Ints]:
        """Where the items of each table's string or vector start, and how many there are."""
        present, at = self.field(index)
        starts, counts = np.zeros_like(self.tables), np.zeros_like(self.tables)
        starts[present] = follow(self._data, at) + 4
        counts[present] = gather(self._data, starts[present] - 4, "<u4")
        return starts, counts

    def texts(self, index: int) -> list[str]:
        starts, sizes = (column.tolist() for column in self.spans(index))
        pieces = (self._data[at : at + size] for at, size in zip(starts, sizes, strict=True))
        return [str(piece, "utf-8", "replace") for piece in pieces]

    def digests(self, index: int) -> Ints:
        """A number for each table's string, the same for equal strings."""
        starts, sizes = self.spans(index)
        if (sizes > _LONGEST_TEXT).any():
            raise ValueError("a name is too long")
        digests, rows = sizes.copy(), np.flatnonzero(sizes)
        starts, sizes = starts[rows], sizes[rows]
        while len(rows):
            # The word that ends with the next bytes, as one that starts there may leave the file.
            taken = np.minimum(sizes, 8)
            words = gather(self._data, starts + taken - 8, "<i8")
            mixed = (digests[rows] ^ (words & ~_BYTES_OF_A_WORD[8 - taken])) * _MIXER
            digests[rows] = mixed ^ (mixed >> 29)
            more = sizes > 8
            rows, starts, sizes = rows[more], starts[more] + 8, sizes[more] - 8
        return digests
