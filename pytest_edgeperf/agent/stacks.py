"""Reads a gperftools profile into call stacks, with a name for each function."""

from __future__ import annotations

import bisect
import ctypes
import functools
import os
import re
import struct
import sys
from collections import Counter
from typing import NamedTuple

from .elf import functions

_HEADER_WORDS = 5
_PYTHON = "[python]"
# As in: 7f3a1c000000-7f3a1c200000 r-xp 00028000 fe:01 1234    /usr/lib/libc.so.6
_CODE_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(/.*)$", re.M)


def count_stacks(profile: bytes) -> dict[str, int]:
    """Count how often each stack was seen. Its frames are outermost first, joined by semicolons.

    The profile is made of machine words: a header, and then a count, a depth and that many
    addresses for each stack, until a count of 0. The process's memory map follows as text.
    """
    word_size = struct.calcsize("P")
    position = _HEADER_WORDS * word_size
    samples = []
    while True:
        count, depth = struct.unpack_from("2P", profile, position)
        addresses = struct.unpack_from(f"{depth}P", profile, position + 2 * word_size)
        position += (2 + depth) * word_size
        if count == 0:
            break
        samples.append((count, addresses))
    namer = _Namer(os.fsdecode(profile[position:]))
    stacks: Counter[str] = Counter()
    for count, addresses in samples:
        stacks[";".join(_frames(addresses, namer))] += count
    return dict(stacks)


def _frames(addresses: tuple[int, ...], namer: _Namer) -> list[str]:
    """Name the frames of one stack, from the interpreter's last call inwards."""
    innermost_first: list[str] = []
    for depth, address in enumerate(addresses):
        # Above the first, each is a return address: the call is the instruction before it.
        innermost_first.append(namer.name(address if depth == 0 else address - 1))
    if _PYTHON in innermost_first[1:]:
        # Beyond the innermost frame of the interpreter, the stack is the agent's.
        del innermost_first[innermost_first.index(_PYTHON) + 1 :]
    frames: list[str] = []
    for name in reversed(innermost_first):
        # Frames that are known only by their library cannot be told apart.
        if not (frames and name == frames[-1] and name.startswith("[")):
            frames.append(name)
    return frames


class _Mapping(NamedTuple):
    start: int
    end: int
    #: Where in the file it starts.
    offset: int
    path: str


class _Namer:
    """Names an address by its function, or else by its library in brackets."""

    def __init__(self, memory_map: str) -> None:
        self._mappings = []
        for start, end, offset, path in _CODE_MAPPING.findall(memory_map):
            self._mappings.append(_Mapping(int(start, 16), int(end, 16), int(offset, 16), path))
        self._functions = functools.lru_cache(None)(functions)

    def name(self, address: int) -> str:
        for mapping in self._mappings:
            if mapping.start <= address < mapping.end:
                return self._name_in_file(mapping.path, address - mapping.start + mapping.offset)
        return "[unknown]"

    def _name_in_file(self, path: str, offset: int) -> str:
        library = os.path.basename(path)
        if library.startswith("libpython") or path == os.path.realpath(sys.executable):
            return _PYTHON
        symbols = self._functions(path) if os.path.isfile(path) else []
        last_before = bisect.bisect(symbols, (offset + 1,)) - 1
        if last_before < 0:
            return f"[{library}]"
        symbol = symbols[last_before]
        # Past a symbol's size lies stripped code, which must not borrow the nearest name.
        if offset >= symbol.offset + symbol.size:
            return f"[{library}]"
        return _demangled(symbol.name).replace(";", ",")


@functools.lru_cache(None)
def _demangled(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    text: bytes | None = demangle(name.encode(), None, None, None)
    return text.decode() if text else name
