"""The time in which other work had a process's core, as far as the kernel tells."""

from __future__ import annotations

import contextlib
import glob
import os
import resource
from time import perf_counter_ns

# A schedstat file has three numbers: the time on a core, the time spent waiting, and the runs.
_WAITED = 1
_RUNS = 2
_LONGEST_LINE = 80


class Waits:
    """The nanoseconds that threads have waited for a core, or else how often they lost one."""

    def __init__(self, paths: list[str]) -> None:
        self.threads = max(len(paths), 1)
        self._files = []
        for path in paths:
            with contextlib.suppress(OSError):
                self._files.append(os.open(path, os.O_RDONLY))
        # A kernel that keeps no such record has no file, or has zeros in it.
        self.are_timed = bool(self._files) and _field(self._files[0], _RUNS) > 0

    @classmethod
    def of_this_thread(cls) -> Waits:
        return cls(["/proc/thread-self/schedstat"])

    @classmethod
    def of_all_threads(cls) -> Waits:
        return cls(glob.glob("/proc/self/task/*/schedstat"))

    def read(self) -> int:
        """Return the nanoseconds of waiting if `are_timed`, and otherwise the number of waits."""
        if not self.are_timed:
            return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw
        waited = 0
        for file in self._files:
            try:
                waited += _field(file, _WAITED)
            except OSError:
                # Its thread has ended.
                continue
        return waited

    def clock(self) -> int:
        """Return nanoseconds that stand still while other work has the core, if that is known."""
        while True:
            waited = self.read()
            wall_time = perf_counter_ns()
            # A wait between the two readings would be in one of them only.
            if self.read() == waited:
                return wall_time - waited if self.are_timed else wall_time


def _field(file: int, index: int) -> int:
    return int(os.pread(file, _LONGEST_LINE, 0).split()[index])
