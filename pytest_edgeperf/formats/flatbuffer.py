"""Just enough of FlatBuffers to read tables by field number.

A field's number is its place in the schema's table, from 0. A union takes two numbers: one for its
type and the next for its value. A `code` is a format of the `struct` module, read as little-endian.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import EdgeperfError

Buffer = bytes | mmap.mmap

#: The size of an offset, and of the length that comes before a vector's items.
OFFSET_BYTES = 4
# A vtable holds its own size and its table's, and then one entry for each field.
_VTABLE_HEADER_BYTES = 4
_VTABLE_ENTRY_BYTES = 2
# Any further field of a table reads as absent.
_MOST_FIELDS = 32
# How many times over a reader may read its buffer.
_MOST_READS_PER_BYTE = 16


def contents(artifact: Artifact) -> Buffer:
    """Return an artifact's bytes, mapped so that a large model is never read into memory."""
    if not isinstance(artifact.origin, Path):
        return artifact.origin
    artifact.check()
    return mapped(artifact.origin)


def mapped(path: Path) -> Buffer:
    """Return a file's bytes, mapped read-only."""
    with path.open("rb") as file:
        if not file.peek():
            # An empty file cannot be mapped.
            return b""
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@contextmanager
def damage_as(error: type[EdgeperfError], name: str) -> Iterator[None]:
    """Raise `error` if an offset leads out of the file called `name`, or a field is missing."""
    try:
        yield
    except (struct.error, IndexError, ValueError, OverflowError) as cause:
        raise error(f"{name} is damaged or cut short: {cause}") from cause


class Reader:
    """A buffer, with a cap on how much is read from it.

    Many offsets may lead to the same bytes, so a buffer's size alone does not limit the work.
    """

    def __init__(self, data: Buffer) -> None:
        self.data = data
        self._bytes_allowed = _MOST_READS_PER_BYTE * len(data)

    def root(self, start: int = 0) -> "Table":
        """Return the table that the offset at `start` leads to."""
        return Table(self, self.follow(start))

    def follow(self, at: int) -> int:
        """Return the position that the offset at `at` leads to."""
        offset: int = self.unpack("I", at)[0]
        return at + offset

    def unpack(self, code: str, at: int) -> tuple[Any, ...]:
        """Read the values at a position. Raise ValueError if that leaves the buffer or the cap."""
        layout = f"<{code}"
        size = struct.calcsize(layout)
        self._bytes_allowed -= size
        if not 0 <= at <= len(self.data) - size:
            raise ValueError("an offset points outside the file")
        if self._bytes_allowed < 0:
            raise ValueError("its offsets run in circles")
        return struct.unpack_from(layout, self.data, at)


class Table:
    """One table, whose fields are read when they are asked for."""

    def __init__(self, reader: Reader, at: int) -> None:
        self._reader = reader
        self._start = at
        vtable = at - reader.unpack("i", at)[0]
        vtable_bytes = reader.unpack("H", vtable)[0]
        entry_bytes = max(vtable_bytes - _VTABLE_HEADER_BYTES, 0)
        field_count = min(entry_bytes // _VTABLE_ENTRY_BYTES, _MOST_FIELDS)
        self._offsets: tuple[int, ...] = reader.unpack(
            f"{field_count}H", vtable + _VTABLE_HEADER_BYTES
        )

    def position(self, field: int) -> int | None:
        """Return where a field is in the buffer, or None if the table lacks it."""
        if field >= len(self._offsets) or self._offsets[field] == 0:
            return None
        return self._start + self._offsets[field]

    def number(self, field: int, code: str = "i") -> Any:
        """Return a scalar field, or 0 if the table lacks it."""
        position = self.position(field)
        if position is None:
            return 0
        return self._reader.unpack(code, position)[0]

    def span(self, field: int) -> tuple[int, int]:
        """Return where a vector's items start and how many there are, or zeros if it is absent."""
        position = self.position(field)
        if position is None:
            return 0, 0
        vector = self._reader.follow(position)
        count = self._reader.unpack("I", vector)[0]
        return vector + OFFSET_BYTES, count

    def numbers(self, field: int, code: str = "i") -> tuple[Any, ...]:
        """Return the items of a vector of scalars."""
        start, count = self.span(field)
        return self._reader.unpack(f"{count}{code}", start)

    def text(self, field: int) -> str:
        """Return a string field, which is empty if the table lacks it."""
        encoded = self.numbers(field, "s")[0]
        return str(encoded, "utf-8", "replace")

    def table(self, field: int) -> "Table":
        """Return a field that is a table. Raise ValueError if it is absent."""
        position = self.position(field)
        if position is None:
            raise ValueError("a required field is missing")
        return self._reader.root(position)

    def tables(self, field: int) -> list["Table"]:
        """Return the items of a vector of tables."""
        start, count = self.span(field)
        return [self._reader.root(start + OFFSET_BYTES * index) for index in range(count)]
