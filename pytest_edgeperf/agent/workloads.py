"""What one iteration does. Rounds and turns time it without knowing more."""

from __future__ import annotations

import gc
import importlib
import io
import math
import sys
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Callable, Iterator

import numpy as np

if TYPE_CHECKING:
    from .protocol import Array, Job

#: An iteration of this many us averages out its own noise, and warms itself up.
SLOW = 500_000
_WARMUP_US = 250_000
_SLOW_ITERATIONS = 2


class Workload:
    """Times are in us."""

    #: The fewest and the most iterations of a round, and the time that it aims for.
    round_bounds = 5, 30, 500_000
    #: The most that a round traces by default.
    most_traced = sys.maxsize
    #: Each set of inputs, in words. They take turns.
    inputs: list[str]

    def __init__(self, job: Job) -> None:
        #: The nanoseconds by which all but whole iterations are timed.
        self.clock: Callable[[], int] = perf_counter_ns
        #: The time of each phase, for each iteration since `take_phases`.
        self.phases: list[dict[str, float]] = []
        self._job = job
        self._loaded = False

    @property
    def cycle(self) -> int:
        return len(self.inputs)

    def iterations(self, each: float) -> int:
        """How many a round times, if each takes that long."""
        count = _SLOW_ITERATIONS if each > SLOW else within(self.round_bounds, each)
        return math.ceil(count / self.cycle) * self.cycle

    def load(self, traced: bool) -> float:
        if self._loaded:
            # A board may have room for one copy of the model only.
            self._unload()
            gc.collect(0)
        start = self.clock()
        self._load(traced)
        time = max(self.clock() - start, 1) / 1000
        self._loaded = True
        gc.disable()
        return time

    def first(self, keep_outputs: bool) -> tuple[float, list[bytes]]:
        """The time of the first iteration, and its outputs as .npy files."""
        iterate = next(self.calls(1))
        start = self.clock()
        try:
            result = iterate()
        except Exception as error:
            vars(error)["running"] = True
            raise
        time = max(self.clock() - start, 1) / 1000
        return time, list(map(packed, self.outputs(result))) if keep_outputs else []

    def warm_up(self, first: float, most: int = 5) -> tuple[int, float]:
        """How many iterations a warm-up takes, and the time of the fastest."""
        count = self._job["warmup"]
        times = self.run(1 if count is None else count) or [first]
        if count is None:
            count = within((1, most, _WARMUP_US), times[0])
            count = 0 if times[0] > SLOW and self.cycle == 1 else count
            times += self.run(max(count, self.cycle) - 1)
        self.phases.clear()
        return count, min(times)

    def run(self, count: int) -> list[float]:
        times = []
        for iterate in self.calls(count):
            start = perf_counter_ns()
            iterate()
            times.append((perf_counter_ns() - start) / 1000)
        return times

    def take_phases(self) -> dict[str, list[float]]:
        """Each phase's time in each iteration since the last call."""
        rows, self.phases = self.phases, []
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name, 0.0) for row in rows] for name in names}

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        """What runs each of `count` iterations, from the set of inputs `start`."""
        raise NotImplementedError

    def outputs(self, result: Any) -> list[Array]:
        raise NotImplementedError

    def start_trace(self) -> None:
        raise NotImplementedError

    def take_trace(self) -> bytes:
        raise NotImplementedError

    def software(self) -> dict[str, str]:
        raise NotImplementedError

    def _load(self, traced: bool) -> None:
        raise NotImplementedError

    def _unload(self) -> None:
        raise NotImplementedError


def workload_for(job: Job) -> Workload:
    """A job names a module of the agent, and a class there that has the same name."""
    name = job["workload"]
    module = importlib.import_module(f"{__package__}.{name}")
    workload: Workload = getattr(module, name.capitalize())(job)
    return workload


def within(bounds: tuple[int, int, int], each: float) -> int:
    """The larger of two counts, or fewer if that many would outlast the time in us."""
    fewest, most, time = bounds
    return max(fewest, min(most, int(time / max(each, 1e-3))))


def packed(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
