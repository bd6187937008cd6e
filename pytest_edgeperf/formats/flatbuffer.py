"""Just enough of FlatBuffers to read tables by field number."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import EdgeperfError

Buffer = bytes | mmap.mmap


def contents(artifact: Artifact) -> Buffer:
    """An artifact's bytes, mapped so that a large model is never read into memory."""
    if not isinstance(artifact.origin, Path):
        return artifact.origin
    artifact.check()
    return mapped(artifact.origin)


def mapped(path: Path) -> Buffer:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek() else b""


@contextmanager
def damage_as(error: type[EdgeperfError], name: str) -> Iterator[None]:
    """Report an offset that leads out of the file, or a missing field, as damage to it."""
    try:
        yield
    except (struct.error, IndexError, ValueError, OverflowError) as cause:
        raise error(f"{name} is damaged or cut short: {cause}") from cause


class Reader:
    """A buffer, with a cap on the work it can cause: offsets may alias, so size alone is none."""

    def __init__(self, data: Buffer) -> None:
        self.data = data
        self._allowance = 16 * len(data)

    def root(self, start: int = 0) -> "Table":
        return Table(self, self.follow(start))

    def follow(self, at: int) -> int:
        return at + int(self.unpack("I", at)[0])

    def unpack(self, code: str, at: int) -> tuple[Any, ...]:
        size = struct.calcsize(f"<{code}")
        self._allowance -= size
        if not 0 <= at <= len(self.data) - size:
            raise ValueError("an offset points outside the file")
        if self._allowance < 0:
            raise ValueError("its offsets run in circles")
        return struct.unpack_from(f"<{code}", self.data, at)


class Table:
    def __init__(self, reader: Reader, at: int) -> None:
        self._reader = reader
        self._at = at
        vtable = at - reader.unpack("i", at)[0]
        fields = max(reader.unpack("H", vtable)[0] // 2 - 2, 0)
        self._offsets = reader.unpack(f"{min(fields, 32)}H", vtable + 4)

    def position(self, field: int) -> int | None:
        present = field < len(self._offsets) and self._offsets[field]
        return self._at + self._offsets[field] if present else None

    def number(self, field: int, code: str = "i") -> Any:
        at = self.position(field)
        return 0 if at is None else self._reader.unpack(code, at)[0]

    def span(self, field: int) -> tuple[int, int]:
        """Where a vector's items start, and how many there are."""
        if (at := self.position(field)) is None:
            return 0, 0
        vector = self._reader.follow(at)
        return vector + 4, self._reader.unpack("I", vector)[0]

    def numbers(self, field: int, code: str = "i") -> tuple[Any, ...]:
        start, count = self.span(field)
        return self._reader.unpack(f"{count}{code}", start)

    def text(self, field: int) -> str:
        return str(self.numbers(field, "s")[0], "utf-8", "replace")

    def table(self, field: int) -> "Table":
        if (at := self.position(field)) is None:
            raise ValueError("a required field is missing")
        return self._reader.root(at)

    def tables(self, field: int) -> list["Table"]:
        start, count = self.span(field)
        return [self._reader.root(start + 4 * index) for index in range(count)]
