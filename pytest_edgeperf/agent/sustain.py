"""One long process. However long it runs, it keeps a bounded number of its times."""

from __future__ import annotations

import gc
import random
import sys
import time
from typing import TYPE_CHECKING

from .process import read_health
from .recording import Recording

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import SustainedFacts, SustainTask, WindowFacts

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

    def __init__(self, task: SustainTask, recording: Recording) -> None:
        self.total = Times(_TIMES_KEPT)
        self.last_part = Times(_TIMES_KEPT)
        self.phases: dict[str, Times] = {}
        self.windows: list[WindowFacts] = []
        self._task = task
        self._recording = recording
        self._window = Times(_TIMES_KEPT_OF_WINDOW)

    def run(self) -> None:
        duration = self._task["seconds"]
        window_seconds = max(duration / _MOST_WINDOWS, _SHORTEST_WINDOW_SECONDS)
        window_end = window_seconds
        self._recording.collectors.start()
        run_start = time.monotonic()
        for iterate in self._recording.workload.calls(sys.maxsize):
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
            self._recording.collectors.start()

    def _add(self, microseconds: float, in_last_part: bool) -> None:
        self.total.add(microseconds)
        self._window.add(microseconds)
        if in_last_part:
            self.last_part.add(microseconds)
        iterations = self._recording.workload.phases
        if iterations:
            for name, phase_time in iterations.pop().items():
                if name not in self.phases:
                    self.phases[name] = Times(_TIMES_KEPT)
                self.phases[name].add(phase_time)

    def _close_window(self, elapsed: float) -> None:
        window = self._window
        self._recording.collectors.stop(window.count)
        median = sorted(window.kept)[len(window.kept) // 2]
        self.windows.append(
            {"seconds": elapsed, "n": window.count, "median": median, "max": window.longest}
        )
        read_health(self._task)
        self._window = Times(_TIMES_KEPT_OF_WINDOW)


def main(task: SustainTask, replies: Channel) -> None:
    recording = Recording(task["workload"])
    workload = recording.workload
    warm_up = workload.warm_up(recording.start(keep_outputs=True))
    long_run = _LongRun(task, recording)
    long_run.run()
    recording.note_peak_memory()
    recording.metrics["sustained"] = long_run.last_part.kept

    usual_count = min(workload.most_traced, workload.iterations(long_run.windows[-1]["median"]))
    traced, trace = recording.trace(task["traced_iterations"] or usual_count, warm_up)
    phases = long_run.phases.items()
    facts: SustainedFacts = {
        "process": recording.facts(identify=True),
        "untraced": {
            "total": long_run.total.kept,
            "phases": {name: times.kept for name, times in phases},
        },
        "traced": traced,
        "total_statistics": long_run.total.statistics(),
        "last_part_statistics": long_run.last_part.statistics(),
        "phase_statistics": {name: times.statistics() for name, times in phases},
        "windows": long_run.windows,
    }
    replies.send(facts, [trace, *recording.outputs])
