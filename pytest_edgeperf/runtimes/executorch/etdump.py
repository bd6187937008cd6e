"""ETDump: blocks of timed events, one block for each method load and each inference."""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.errors import TraceError
from pytest_edgeperf.runtimes.flatbuffer import Reader, damage_as

Ints = NDArray[np.int64]

# No event takes less room than its offset, two tables and two timestamps.
_SMALLEST_EVENT = 28
_LONGEST_NAME = 4096


@dataclass(frozen=True)
class Event:
    name: str
    chain: int
    instruction: int
    #: What a delegate calls the event, in place of a name.
    label: str


@dataclass
class Runs:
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


def read_etdump(data: bytes, name: str, cycles: bool = False) -> list[Runs]:
    if not is_etdump(data):
        raise TraceError(f"{name} is not an ETDump")
    expected = struct.unpack_from("<I", data)[0] + 4
    if len(data) < expected:
        raise TraceError(
            f"{name} is truncated: it has {len(data)} of its {expected} bytes. Copy it again."
        )
    found: dict[tuple[str, bytes], Runs] = {}
    columns = _Columns(data)
    with damage_as(TraceError, name):
        for place, block in enumerate(Reader(data).root(4).tables(1)):
            events = columns.profile_events(*block.span(3))
            starts, ends = columns.number(events, 6, "<i8"), columns.number(events, 7, "<i8")
            if cycles:
                # A microcontroller's counter has 32 bits, and wraps.
                ends = np.where(ends < starts, ends + 2**32, ends)
            if (ends < starts).any() or (starts < 0).any():
                raise ValueError("an event ends before it starts")
            identity = _Identity(columns, events)
            key = (block.text(0), identity.key())
            if key not in found:
                found[key] = Runs(key[0], identity.events(), (starts, ends))
            found[key].places.append(place)
            found[key].ticks.append(ends - starts)
    return list(found.values())


class _Columns:
    """Reads one field of many tables at once: a trace can hold millions of events."""

    def __init__(self, data: bytes) -> None:
        self._allowance = len(data)
        self._views: dict[str, NDArray[Any]] = {
            code: np.ndarray((len(data) - int(code[2]) + 1,), code, data, strides=(1,))
            for code in ("<u1", "<u2", "<u4", "<i4", "<i8")
        }

    def _at(self, positions: Ints, code: str) -> Ints:
        view = self._views[code]
        if len(positions) and not 0 <= positions.min() <= positions.max() < len(view):
            raise ValueError("an offset points outside the file")
        return view[positions].astype(np.int64)

    def _field(self, tables: Ints, index: int) -> tuple[NDArray[np.bool_], Ints]:
        """Which tables have the field, and where it is in those."""
        vtables = tables - self._at(tables, "<i4")
        slot = 4 + 2 * index
        listed = self._at(vtables, "<u2") > slot
        offsets = np.zeros_like(tables)
        offsets[listed] = self._at(vtables[listed] + slot, "<u2")
        return offsets > 0, (tables + offsets)[offsets > 0]

    def profile_events(self, start: int, count: int) -> Ints:
        self._allowance -= count * _SMALLEST_EVENT // 2
        if self._allowance < 0:
            raise ValueError("it claims more events than it has room for")
        slots = start + 4 * np.arange(count)
        _, at = self._field(slots + self._at(slots, "<u4"), 0)
        return at + self._at(at, "<u4")

    def number(self, tables: Ints, index: int, code: str, default: int = 0) -> Ints:
        present, at = self._field(tables, index)
        values = np.full_like(tables, default)
        values[present] = self._at(at, code)
        return values

    def texts(self, tables: Ints, index: int) -> tuple[Ints, bytes]:
        """The length of each table's string, and all of them end to end."""
        present, at = self._field(tables, index)
        strings = at + self._at(at, "<u4")
        sizes = self._at(strings, "<u4")
        if (sizes > _LONGEST_NAME).any():
            raise ValueError("an event's name is too long")
        shifts = np.repeat(strings + 4 - (np.cumsum(sizes) - sizes), sizes)
        lengths = np.zeros_like(tables)
        lengths[present] = sizes
        return lengths, self._at(shifts + np.arange(len(shifts)), "<u1").astype("u1").tobytes()


class _Identity:
    """Everything about a block's events but their times."""

    def __init__(self, columns: _Columns, events: Ints) -> None:
        self._chains = columns.number(events, 1, "<i4")
        self._instructions = columns.number(events, 2, "<i4", -1)
        self._numbers = columns.number(events, 3, "<i4", -1)
        self._texts = columns.texts(events, 0), columns.texts(events, 4)

    def key(self) -> bytes:
        numbers = (self._chains, self._instructions, self._numbers)
        texts = (lengths.tobytes() + text for lengths, text in self._texts)
        return b"".join([*(column.tobytes() for column in numbers), *texts])

    def events(self) -> tuple[Event, ...]:
        names, labels = (
            [
                str(text[end - n : end], "utf-8", "replace")
                for n, end in zip(ns, ns.cumsum(), strict=True)
            ]
            for ns, text in self._texts
        )
        columns = names, self._chains.tolist(), self._instructions.tolist(), labels, self._numbers
        return tuple(
            Event(name, chain, instruction, label or (str(number) if number >= 0 else ""))
            for name, chain, instruction, label, number in zip(*columns, strict=True)
        )
