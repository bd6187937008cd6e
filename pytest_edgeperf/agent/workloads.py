"""What one iteration does. Rounds and turns time it without knowing more."""

from __future__ import annotations

import gc
import io
import math
from time import perf_counter_ns
from typing import TYPE_CHECKING, Callable, Iterator

import numpy as np

from .inputs import describe, input_sets

if TYPE_CHECKING:
    from .protocol import Array, Driver, Job, Session

#: An inference of this many us averages out its own noise, and warms itself up.
SLOW = 500_000
_WARMUP_US = 250_000


class Inference:
    """One call of a model, with its sets of inputs taking turns. Times are in us."""

    session: Session

    def __init__(
        self, driver: Driver, job: Job, clock: Callable[[], int] = perf_counter_ns
    ) -> None:
        """`clock` gives the nanoseconds by which the load and the first inference are timed."""
        self._clock = clock
        self._driver = driver
        self._job = job
        self.sets: list[list[Array]] = []

    @property
    def cycle(self) -> int:
        return len(self.sets)

    @property
    def inputs(self) -> list[str]:
        return [" ".join(map(describe, arrays)) for arrays in self.sets]

    def whole_cycles(self, count: int) -> int:
        return math.ceil(count / self.cycle) * self.cycle

    def load(self, traced: bool) -> float:
        if self.sets:
            # A board may have room for one copy of the model only.
            del self.session
            gc.collect(0)
        start = self._clock()
        self.session = self._driver.load(traced=traced)
        time = max(self._clock() - start, 1) / 1000
        self.sets = self.sets or input_sets(self.session.inputs, self._job)
        gc.disable()
        return time

    def first(self, keep_outputs: bool) -> tuple[float, list[bytes]]:
        """The time of the first inference, and its outputs as .npy files."""
        infer = self.session.bind(self.sets[0])
        start = self._clock()
        try:
            result = infer()
        except Exception as error:
            vars(error)["running"] = True
            raise
        time = max(self._clock() - start, 1) / 1000
        return time, list(map(packed, self.session.outputs(result))) if keep_outputs else []

    def warm_up(self, first: float, most: int = 5) -> tuple[int, float]:
        """How many inferences a warm-up takes, and the time of the fastest."""
        count = self._job["warmup"]
        times = self.run(1 if count is None else count) or [first]
        if count is None:
            count = within((1, most, _WARMUP_US), times[0])
            count = 0 if times[0] > SLOW and self.cycle == 1 else count
            times += self.run(max(count, self.cycle) - 1)
        return count, min(times)

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        """What runs each of `count` inferences, from the set of inputs `start`."""
        for index in range(count):
            if index == 0 or self.cycle > 1:
                infer = self.session.bind(self.sets[(start + index) % self.cycle])
            yield infer

    def run(self, count: int) -> list[float]:
        times = []
        for infer in self.calls(count):
            start = perf_counter_ns()
            infer()
            times.append((perf_counter_ns() - start) / 1000)
        return times


def within(bounds: tuple[int, int, int], each: float) -> int:
    """The larger of two counts, or fewer if that many would outlast the time in us."""
    fewest, most, time = bounds
    return max(fewest, min(most, int(time / max(each, 1e-3))))


def packed(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
