"""Times a new process up to its first result, with its files out of the page cache."""

from __future__ import annotations

import ctypes
import mmap
import os
import time
from typing import TYPE_CHECKING

from .company import Companies
from .launching import Launched
from .protocol import Refusal

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import ColdStart, ColdTask

# The files count as evicted if no more than this part of their pages is left.
_MOST_LEFT = 0.1


def main(task: ColdTask, replies: Channel) -> None:
    with Companies(task, {0: task["timed"]["workload"]}) as companies:
        were_evicted = _evict(task["files"])
        start = time.perf_counter_ns()
        launched = Launched(task["timed"], "first_result", task)
        why = launched.await_reply()
        microseconds = (time.perf_counter_ns() - start) / 1000
        launched.kill()
        if why:
            raise Refusal(f"in a cold start, {why}")
        companies.check()
    facts: ColdStart = {"microseconds": microseconds, "were_evicted": were_evicted}
    replies.send(facts)


def _evict(paths: list[str]) -> bool:
    """Take files out of the page cache, which needs no root, and tell whether that worked."""
    if not hasattr(os, "posix_fadvise"):
        return False
    pages = bytearray()
    for path in filter(os.path.getsize, paths):
        with open(path, "rb") as file:
            # A page that has not been written to the disk yet would stay.
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            pages += _cached_pages(file.fileno())
    return len(pages) - pages.count(0) <= _MOST_LEFT * len(pages)


def _cached_pages(descriptor: int) -> bytes:
    """Return a byte for each page of a file, which is 0 only if that page is not in memory."""
    # ctypes gives the address only of a mapping that can be written.
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY) as mapping:
        count = -(-len(mapping) // mmap.PAGESIZE)
        states = ctypes.create_string_buffer(b"\x01" * count, count)
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
        ctypes.CDLL(None).mincore(address, ctypes.c_size_t(len(mapping)), states)
    return states.raw
