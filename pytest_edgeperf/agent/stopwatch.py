"""Times some work, and tells how much of that time other processes took from it."""

from __future__ import annotations

import contextlib
import glob
import os
import resource
from time import clock_gettime_ns, perf_counter_ns, process_time_ns
from typing import NamedTuple, Sequence

# A schedstat file has three numbers: the time on a core, the time spent waiting, and the runs.
_WAITED = 1
_RUNS = 2
_LONGEST_LINE = 80


class Lap(NamedTuple):
    """A stretch of work, in microseconds."""

    wall: float
    #: The part of it in which other processes had the core.
    lost: float
    #: What all threads spent on a core meanwhile, with any processes that they waited for.
    cpu: float = 0.0

    @property
    def own(self) -> float:
        return self.wall - self.lost


class _Counters(NamedTuple):
    #: The nanoseconds that the threads waited for a core, and those that they had one.
    waited: int
    busy: int
    #: How often they gave a core up by themselves, and how often they lost one.
    yields: int
    preemptions: int
    #: The nanoseconds on a core of the child processes that have ended.
    of_children: int


class Start(NamedTuple):
    #: The clock before the counters were read, and after.
    outer_wall: int
    counters: _Counters
    wall: int


class Stopwatch:
    def __init__(self, schedstat_paths: list[str], thread_ids: Sequence[int] = ()) -> None:
        """Watch the threads whose files these are. `thread_ids` are given if there are several."""
        self._thread_clocks = [_cpu_clock_of(thread) for thread in thread_ids]
        self._files = []
        for path in schedstat_paths:
            with contextlib.suppress(OSError):
                self._files.append(os.open(path, os.O_RDONLY))
        # A kernel that keeps no such record has no file, or has zeros in it.
        self._knows_waits = bool(self._files) and _field(self._files[0], _RUNS) > 0
        self._is_one_thread = len(schedstat_paths) == 1
        self._most_cores = max(min(len(schedstat_paths), _allowed_cores()), 1)

    @classmethod
    def of_this_thread(cls) -> Stopwatch:
        return cls(["/proc/thread-self/schedstat"])

    @classmethod
    def of_all_threads(cls) -> Stopwatch:
        folders = glob.glob("/proc/self/task/*")
        thread_ids = [int(os.path.basename(folder)) for folder in folders]
        return cls([f"{folder}/schedstat" for folder in folders], thread_ids)

    def start(self) -> Start:
        return Start(perf_counter_ns(), self._read(), perf_counter_ns())

    def stop(self, start: Start) -> Lap:
        wall = max(perf_counter_ns() - start.wall, 1)
        before = start.counters
        after = self._read()
        if self._knows_waits:
            # The core may have been lost while the counters were read, which is not in the lap.
            reading = perf_counter_ns() - start.outer_wall - wall
            lost = max(after.waited - before.waited - reading, 0)
        else:
            never_slept = after.yields == before.yields
            was_preempted = after.preemptions > before.preemptions
            lost = wall if self._is_one_thread and never_slept and was_preempted else 0
        # The work cannot have been quicker than if it had kept every core busy. That also keeps
        # the time in which its own threads waited for each other.
        least_own = (after.busy - before.busy) // self._most_cores
        own = min(wall, max(wall - lost, least_own, 1))
        cpu = after.busy - before.busy + after.of_children - before.of_children
        return Lap(wall / 1000, (wall - own) / 1000, cpu / 1000)

    def _read(self) -> _Counters:
        for clock in self._thread_clocks:
            # Unless its clock is read, a running thread's time is only counted at the next tick.
            with contextlib.suppress(OSError):
                clock_gettime_ns(clock)
        busy = process_time_ns()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        of_children = round(1e9 * (children.ru_utime + children.ru_stime))
        if not self._knows_waits:
            usage = resource.getrusage(resource.RUSAGE_SELF)
            return _Counters(0, busy, usage.ru_nvcsw, usage.ru_nivcsw, of_children)
        # Reading the time on a core can end a time slice, so it comes before the waits.
        waited = 0
        for file in self._files:
            # The file of a thread that has ended cannot be read.
            with contextlib.suppress(OSError):
                waited += _field(file, _WAITED)
        return _Counters(waited, busy, 0, 0, of_children)


def _cpu_clock_of(thread_id: int) -> int:
    """Return the id of a thread's CPU clock, as Linux's MAKE_THREAD_CPUCLOCK makes it."""
    return (~thread_id << 3) | 6


def _allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _field(file: int, index: int) -> int:
    return int(os.pread(file, _LONGEST_LINE, 0).split()[index])
