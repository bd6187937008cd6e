"""What the board's kernel says of its memory and its cores."""

from __future__ import annotations

import math
import os
import re

# The place of the current core in /proc/self/stat, counted from after the program's name.
_PROCESSOR_FIELD = 36


def available_kb() -> float:
    """Return the memory that is free for new processes. It is endless where that is not known."""
    found = re.search(r"MemAvailable: +(\d+)", _read("/proc/meminfo"))
    return int(found[1]) if found else math.inf


def best_core() -> list[int] | None:
    """Choose the core that the scheduler gave this process, unless there are bigger ones."""
    if not hasattr(os, "sched_getaffinity"):
        return None
    fields = _read("/proc/self/stat").rpartition(")")[2].split()
    current = int(fields[_PROCESSOR_FIELD]) if len(fields) > _PROCESSOR_FIELD else None

    def merit(cpu: int) -> tuple[int, bool]:
        capacity = _read(f"/sys/devices/system/cpu/cpu{cpu}/cpu_capacity")
        return int(capacity or 0), cpu == current

    return [max(os.sched_getaffinity(0), key=merit)]


def _read(path: str) -> str:
    """Return the text of a kernel's file, or nothing if this system lacks it."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
