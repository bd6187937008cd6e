"""A native call profile of the inference alone, sampled by gperftools."""

from __future__ import annotations

import bisect
import ctypes
import functools
import os
import re
import struct
import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

from .elf import functions
from .protocol import Refusal
from .workloads import workload_for

if TYPE_CHECKING:
    from .protocol import Job, Replies

_CPU_SECONDS = 2.0
_LIBRARY = "libprofiler.so.0"


def main(job: Job, replies: Replies) -> None:
    model = workload_for(job)
    os.environ.setdefault("CPUPROFILE_FREQUENCY", "1000")
    deployed = [path for path in job["files"] if os.path.basename(path).startswith("libprofiler")]
    try:
        profiler = ctypes.CDLL(deployed[0] if deployed else _LIBRARY)
    except OSError as error:
        raise Refusal(
            f"native=True needs gperftools on the board ({error}): install it there "
            f"(libgoogle-perftools4 in Debian), or pass {_LIBRARY} in files="
        ) from error
    model.load(traced=False)
    model.run(1 + (job["warmup"] or 2))
    path = job["scratch"] + ".prof"
    if not profiler.ProfilerStart(os.fsencode(path)):
        raise Refusal("gperftools would not start")
    end = time.process_time() + _CPU_SECONDS
    while time.process_time() < end:
        model.run(4 * model.cycle)
    profiler.ProfilerStop()
    with open(path, "rb") as file:
        stacks = collapse(file.read())
    os.remove(path)
    if not stacks:
        raise Refusal("gperftools took no samples")
    replies.send({"stacks": stacks})


def collapse(profile: bytes) -> dict[str, int]:
    """Words: a header of five, then (count, depth, addresses) until (0, 1, 0); then the maps."""
    word, at, samples = struct.calcsize("P"), 5, []
    while True:
        count, depth = struct.unpack_from("2P", profile, at * word)
        addresses = struct.unpack_from(f"{depth}P", profile, (at + 2) * word)
        at += 2 + depth
        if not count:
            break
        samples.append((count, addresses))
    namer = _Namer(os.fsdecode(profile[at * word :]))
    stacks: Counter[str] = Counter()
    for count, addresses in samples:
        # Above the first, each is a return address: the call is the instruction before it.
        frames = [namer.name(address - bool(depth)) for depth, address in enumerate(addresses)]
        frames.reverse()
        if "[python]" in frames[:-1]:
            # Up to the last frame of the interpreter, the stack is this script's.
            frames = frames[len(frames) - frames[::-1].index("[python]") - 1 :]
        merged = (f for f, above in zip(frames, ["", *frames]) if f != above or f[0] != "[")
        stacks[";".join(merged)] += count
    return dict(stacks)


class _Namer:
    def __init__(self, maps: str) -> None:
        rows = re.findall(r"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(/.*)$", maps, re.M)
        self._maps = [(int(a, 16), int(b, 16), int(c, 16), path) for a, b, c, path in rows]
        self._functions = functools.lru_cache(None)(functions)

    def name(self, address: int) -> str:
        for start, end, offset, path in self._maps:
            if start <= address < end:
                return self._within(path, address - start + offset)
        return "[unknown]"

    def _within(self, path: str, offset: int) -> str:
        library = os.path.basename(path)
        if library.startswith("libpython") or path == os.path.realpath(sys.executable):
            return "[python]"
        symbols = self._functions(path) if os.path.isfile(path) else []
        index = bisect.bisect(symbols, (offset + 1,)) - 1
        # Past a symbol's size lies stripped code, which must not borrow the nearest name.
        if index < 0 or offset >= symbols[index].offset + symbols[index].size:
            return f"[{library}]"
        return _demangled(symbols[index].name).replace(";", ",")


@functools.lru_cache(None)
def _demangled(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    text: bytes | None = demangle(name.encode(), None, None, None)
    return text.decode() if text else name
