"""The functions in a shared library. Boards have no nm."""

from __future__ import annotations

import mmap
import struct
from typing import NamedTuple

_SYMTAB, _DYNSYM, _LOAD, _FUNCTION = 2, 11, 1, 2


class Symbol(NamedTuple):
    #: Where its code starts in the file.
    offset: int
    size: int
    name: str


def functions(path: str, exported_only: bool = False) -> list[Symbol]:
    """Sorted by offset; empty if the file is not little-endian ELF."""
    with open(path, "rb") as file:
        if file.read(6) not in (b"\x7fELF\x01\x01", b"\x7fELF\x02\x01"):
            return []
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    wide = data[4] == 2
    header = struct.unpack_from("<QQ6xHHHH" if wide else "<II6xHHHH", data, 32 if wide else 28)
    segments_at, sections_at, segment_size, segment_count, section_size, section_count = header
    segments = [
        struct.unpack_from("<I4xQQ8xQ" if wide else "<III4xI", data, segments_at + i * segment_size)
        for i in range(segment_count)
    ]
    sections = [
        struct.unpack_from(
            "<4xI16xQQI" if wide else "<4xI8xIII", data, sections_at + i * section_size
        )
        for i in range(section_count)
    ]
    found = set()
    for kind, start, length, names in sections:
        if kind != _DYNSYM and (exported_only or kind != _SYMTAB):
            continue
        for entry in struct.iter_unpack(
            "<IBxHQQ" if wide else "<IIIBxH", data[start : start + length]
        ):
            name, info, section, address, size = (
                entry if wide else (entry[i] for i in (0, 3, 4, 1, 2))
            )
            if info & 15 != _FUNCTION or not section:
                continue
            name += sections[names][1]
            text = data[name : data.find(b"\0", name)].decode(errors="replace")
            for segment, offset, base, extent in segments:
                if segment == _LOAD and base <= address < base + extent:
                    # On 32-bit Arm the lowest bit marks Thumb code.
                    found.add(Symbol((address - base + offset) & (-1 if wide else -2), size, text))
    return sorted(found)
