"""The functions in a shared library. Boards have no nm."""

from __future__ import annotations

import mmap
import struct
from typing import Iterator, NamedTuple

_LITTLE_ENDIAN_32 = b"\x7fELF\x01\x01"
_LITTLE_ENDIAN_64 = b"\x7fELF\x02\x01"
_SYMBOL_TABLE = 2
_DYNAMIC_SYMBOL_TABLE = 11
_LOADED_SEGMENT = 1
_FUNCTION = 2
_TYPE_BITS = 0xF


class Symbol(NamedTuple):
    #: Where its code starts in the file.
    offset: int
    size: int
    name: str


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


class _Section(NamedTuple):
    kind: int
    offset: int
    size: int
    #: For a table of symbols, the section that holds their names.
    link: int


class _Entry(NamedTuple):
    """One row of a table of symbols."""

    name_offset: int
    info: int
    section: int
    address: int
    size: int


def functions(path: str, exported_only: bool = False) -> list[Symbol]:
    """List a library's functions by their offset. A file that is not little-endian ELF has none.

    Args:
        path: The library or the program.
        exported_only: Whether to leave out those that other code cannot call.
    """
    with open(path, "rb") as file:
        start = file.read(len(_LITTLE_ENDIAN_64))
        if start not in (_LITTLE_ENDIAN_32, _LITTLE_ENDIAN_64):
            return []
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    elf = _Elf(data, is_64_bit=start == _LITTLE_ENDIAN_64)
    tables = [_DYNAMIC_SYMBOL_TABLE] if exported_only else [_DYNAMIC_SYMBOL_TABLE, _SYMBOL_TABLE]
    symbols: set[Symbol] = set()
    for section in elf.sections:
        if section.kind in tables:
            symbols.update(elf.functions_in(section))
    return sorted(symbols)


class _Elf:
    def __init__(self, data: mmap.mmap, is_64_bit: bool) -> None:
        self._data = data
        self._is_64_bit = is_64_bit
        # Each form skips, with x, the fields that are of no use here.
        if is_64_bit:
            header = struct.unpack_from("<32xQQ6xHHHH", data)
            segment_form = "<I4xQQ8xQ"
            section_form = "<4xI16xQQI"
        else:
            header = struct.unpack_from("<28xII6xHHHH", data)
            segment_form = "<III4xI"
            section_form = "<4xI8xIII"
        segments_at, sections_at, segment_size, segment_count, section_size, section_count = header
        self._segments = []
        for index in range(segment_count):
            fields = struct.unpack_from(segment_form, data, segments_at + index * segment_size)
            self._segments.append(_Segment(*fields))
        self.sections = []
        for index in range(section_count):
            fields = struct.unpack_from(section_form, data, sections_at + index * section_size)
            self.sections.append(_Section(*fields))

    def functions_in(self, table: _Section) -> Iterator[Symbol]:
        """Yield the functions that a table of symbols defines."""
        for entry in self._entries(table):
            # A symbol without a section is defined in another library.
            if entry.info & _TYPE_BITS != _FUNCTION or not entry.section:
                continue
            name_start = self.sections[table.link].offset + entry.name_offset
            name = self._data[name_start : self._data.find(b"\0", name_start)]
            offset = self._offset_of(entry.address)
            if offset is not None:
                yield Symbol(offset, entry.size, name.decode(errors="replace"))

    def _entries(self, table: _Section) -> Iterator[_Entry]:
        rows = self._data[table.offset : table.offset + table.size]
        if self._is_64_bit:
            yield from map(_Entry._make, struct.iter_unpack("<IBxHQQ", rows))
            return
        for name_offset, address, size, info, section in struct.iter_unpack("<IIIBxH", rows):
            yield _Entry(name_offset, info, section, address, size)

    def _offset_of(self, address: int) -> int | None:
        """Find where in the file the code at an address is."""
        for segment in self._segments:
            distance = address - segment.address
            if segment.kind == _LOADED_SEGMENT and 0 <= distance < segment.size:
                offset = segment.offset + distance
                # On 32-bit Arm the lowest bit marks Thumb code.
                return offset if self._is_64_bit else offset & ~1
        return None
