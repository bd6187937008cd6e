"""One long process. However long it runs, it keeps a bounded number of its times."""

from __future__ import annotations

import gc
import random
import sys
import time
from typing import TYPE_CHECKING

from .effort import count_for, warmup_for
from .process import read_health
from .sampler import Sampler

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import Laps, SustainedFacts, SustainTask, WindowFacts

_MOST_WINDOWS = 100
_SHORTEST_WINDOW_SECONDS = 0.2
_TIMES_KEPT = 10_000
_TIMES_KEPT_OF_WINDOW = 301
# The metric `sustained` is of this last part of the run.
_LAST_PART = 0.2


class Times:
    """A series of times. It keeps all of them up to a number, and past that an even sample."""

    def __init__(self, room: int) -> None:
        self.kept: list[float] = []
        self.count = 0
        self.longest = 0.0
        self._shortest = float("inf")
        self._sum = 0.0
        self._room = room
        self._random = random.Random(0)

    def add(self, microseconds: float) -> None:
        self.count += 1
        self._sum += microseconds
        self._shortest = min(self._shortest, microseconds)
        self.longest = max(self.longest, microseconds)
        if self.count <= self._room:
            self.kept.append(microseconds)
            return
        place = int(self._random.random() * self.count)
        if place < self._room:
            self.kept[place] = microseconds

    def statistics(self) -> dict[str, float]:
        """Describe all of the times, be they kept or not."""
        mean = self._sum / self.count
        return {"n": self.count, "mean": mean, "min": self._shortest, "max": self.longest}


class _LongRun:
    """Runs a workload for a time, and keeps its times as a whole and window by window."""

    def __init__(self, task: SustainTask, sampler: Sampler) -> None:
        self.total = Times(_TIMES_KEPT)
        self.last_part = Times(_TIMES_KEPT)
        self.phases: dict[str, Times] = {}
        self.windows: list[WindowFacts] = []
        self._task = task
        self._sampler = sampler
        self._window = Times(_TIMES_KEPT_OF_WINDOW)

    def run(self) -> None:
        duration = self._task["seconds"]
        window_seconds = max(duration / _MOST_WINDOWS, _SHORTEST_WINDOW_SECONDS)
        window_end = window_seconds
        self._sampler.collectors.start()
        run_start = time.monotonic()
        for iterate in self._sampler.workload.calls(sys.maxsize):
            iteration_start = time.perf_counter_ns()
            iterate()
            microseconds = (time.perf_counter_ns() - iteration_start) / 1000
            elapsed = time.monotonic() - run_start
            self._add(microseconds, in_last_part=elapsed > (1 - _LAST_PART) * duration)
            if elapsed < min(window_end, duration):
                continue
            self._close_window(elapsed)
            if elapsed >= duration:
                return
            gc.collect()
            window_end = (elapsed // window_seconds + 1) * window_seconds
            self._sampler.collectors.start()

    def _add(self, microseconds: float, in_last_part: bool) -> None:
        self.total.add(microseconds)
        self._window.add(microseconds)
        if in_last_part:
            self.last_part.add(microseconds)
        iterations = self._sampler.workload.phases
        if iterations:
            for name, lap in iterations.pop().items():
                if name not in self.phases:
                    self.phases[name] = Times(_TIMES_KEPT)
                self.phases[name].add(lap.wall)

    def _close_window(self, elapsed: float) -> None:
        window = self._window
        self._sampler.collectors.stop(window.count)
        median = sorted(window.kept)[len(window.kept) // 2]
        self.windows.append(
            {"seconds": elapsed, "n": window.count, "median": median, "max": window.longest}
        )
        read_health(self._task)
        self._window = Times(_TIMES_KEPT_OF_WINDOW)


def main(task: SustainTask, replies: Channel) -> None:
    sampler = Sampler(task["workload"])
    first_us = sampler.start(traced=False, keep_outputs=True)
    sampler.warm_up(warmup_for(first_us))
    long_run = _LongRun(task, sampler)
    long_run.run()
    sampler.metrics["sustained"] = long_run.last_part.kept

    sampler.switch_tracing()
    count = count_for(task["traced"], long_run.windows[-1]["median"], sampler.workload.cycle)
    sampler.take_turn(min(count, sampler.workload.most_traced))
    round_facts, blobs = sampler.finish(identify=True)
    phases = long_run.phases.items()
    facts: SustainedFacts = {
        "process": round_facts["process"],
        "untraced": {
            "total": _by_the_clock(long_run.total),
            "phases": {name: _by_the_clock(times) for name, times in phases},
            "turns": [len(long_run.total.kept)],
        },
        "traced": round_facts["traced"],
        "total_statistics": long_run.total.statistics(),
        "last_part_statistics": long_run.last_part.statistics(),
        "phase_statistics": {name: times.statistics() for name, times in phases},
        "windows": long_run.windows,
    }
    replies.send(facts, blobs)


def _by_the_clock(times: Times) -> Laps:
    """Count no time as lost, since a sustained run asks about the real clock."""
    return {"wall": times.kept, "lost": [0.0] * len(times.kept)}
