"""How much memory this process holds at present."""

from __future__ import annotations

import ctypes
import os
import re

from .process import peak_memory

_STATUS = "/proc/self/status"


def held_memory() -> int:
    """Return the bytes that are resident or swapped out. A system without /proc tells its peak."""
    if not os.path.exists(_STATUS):
        return peak_memory()
    with open(_STATUS, "rb") as file:
        kilobytes = re.findall(rb"(?:VmRSS|VmSwap):\s+(\d+)", file.read())
    return 1024 * sum(map(int, kilobytes))


def give_back_free_memory() -> None:
    """Have glibc release what a load has freed, as a leak could fill that unseen."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
