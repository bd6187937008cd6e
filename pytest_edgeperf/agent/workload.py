"""What one iteration does. Rounds and turns time it without knowing more."""

from __future__ import annotations

import abc
import gc
import math
import sys
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Callable, Iterator, NamedTuple

from .failures import InferenceFailed, in_words
from .protocol import Refusal

if TYPE_CHECKING:
    from .messages import Timings, WorkloadJob
    from .protocol import Array

# An iteration that takes longer than this averages out its own noise, and warms itself up.
_SLOW_US = 500_000
_SLOW_ITERATIONS = 2
_WARMUP_US = 250_000
_MOST_WARMUP = 5


class Effort(NamedTuple):
    """How many iterations to run: as many as fit in a time, within bounds."""

    fewest: int
    most: int
    microseconds: int

    def count_for(self, iteration_us: float) -> int:
        fitting = int(self.microseconds / max(iteration_us, 1e-3))
        return max(self.fewest, min(self.most, fitting))


class WarmUp(NamedTuple):
    iterations: int
    fastest_us: float


class Workload(abc.ABC):
    """Something to run again and again. All times are in microseconds."""

    round_effort = Effort(fewest=5, most=30, microseconds=500_000)
    #: The most iterations that a round traces by default.
    most_traced = sys.maxsize
    #: Each set of inputs, in words. They take turns.
    inputs: list[str]

    def __init__(self, job: WorkloadJob) -> None:
        #: The nanoseconds by which all but whole iterations are timed.
        self.clock: Callable[[], int] = perf_counter_ns
        #: The time of each phase, for each iteration since `take_phases`.
        self.phases: list[dict[str, float]] = []
        self._job = job
        self._loaded = False

    @property
    def cycle(self) -> int:
        """How many iterations it takes to use every set of inputs."""
        return len(self.inputs)

    def iterations(self, iteration_us: float) -> int:
        """Choose how many iterations a round times. It is a whole number of cycles."""
        if iteration_us > _SLOW_US:
            count = _SLOW_ITERATIONS
        else:
            count = self.round_effort.count_for(iteration_us)
        return math.ceil(count / self.cycle) * self.cycle

    def load(self, traced: bool) -> float:
        """Load the models in place of any that are loaded, and return how long that took."""
        if self._loaded:
            # A board may have room for one copy of the model only.
            self._unload()
            gc.collect(0)
        start = self.clock()
        self._load(traced)
        load_time = self._microseconds_since(start)
        self._loaded = True
        gc.disable()
        return load_time

    def run_first(self) -> tuple[float, object]:
        """Run the first iteration after a load, and return its time and its result."""
        iterate = next(self.calls(1))
        start = self.clock()
        try:
            result = iterate()
        except Refusal:
            raise
        except Exception as error:
            raise InferenceFailed(in_words(error)) from error
        return self._microseconds_since(start), result

    def warm_up(self, first_us: float, most: int = _MOST_WARMUP) -> WarmUp:
        """Run as many iterations as the job asks for, or else as many as suit their length."""
        count = self._job["warmup"]
        if count is None:
            times = self.run(1)
            if times[0] > _SLOW_US and self.cycle == 1:
                count = 0
            else:
                count = Effort(1, most, _WARMUP_US).count_for(times[0])
            times += self.run(max(count, self.cycle) - 1)
        else:
            times = self.run(count)
        self.phases.clear()
        return WarmUp(count, min(times, default=first_us))

    def run(self, count: int) -> list[float]:
        """Run iterations, and return the time of each."""
        times = []
        for iterate in self.calls(count):
            start = perf_counter_ns()
            iterate()
            times.append((perf_counter_ns() - start) / 1000)
        return times

    def time(self, count: int) -> Timings:
        """Run iterations, and return their times with those of their phases."""
        totals = self.run(count)
        return {"total": totals, "phases": self.take_phases()}

    def take_phases(self) -> dict[str, list[float]]:
        """Return each phase's time in each iteration since the last call."""
        iterations = self.phases
        self.phases = []
        times: dict[str, list[float]] = {}
        for index, phases in enumerate(iterations):
            for name, phase_time in phases.items():
                if name not in times:
                    times[name] = [0.0] * len(iterations)
                times[name][index] = phase_time
        return times

    def _microseconds_since(self, start: int) -> float:
        return max(self.clock() - start, 1) / 1000

    @abc.abstractmethod
    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        """Yield what runs each of `count` iterations, beginning with the set of inputs `start`."""

    def input_arrays(self, index: int) -> list[Array]:
        """Return one set of inputs, if the workload is given any as arrays."""
        return []

    @abc.abstractmethod
    def outputs(self, result: Any) -> list[Array]:
        """Return the arrays of the iteration that returned `result`."""

    @abc.abstractmethod
    def start_trace(self) -> None:
        """Forget what was traced so far."""

    @abc.abstractmethod
    def take_trace(self) -> bytes: ...

    @abc.abstractmethod
    def software(self) -> dict[str, str]:
        """Identify the runtime, by its version and the digests of its libraries."""

    @abc.abstractmethod
    def _load(self, traced: bool) -> None: ...

    @abc.abstractmethod
    def _unload(self) -> None: ...
