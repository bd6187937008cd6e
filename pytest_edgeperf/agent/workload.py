"""What one iteration does. Rounds and turns time it without knowing more."""

from __future__ import annotations

import abc
import gc
import sys
from typing import TYPE_CHECKING, Any, Callable, Iterator

from .failures import InferenceFailed, in_words
from .protocol import Refusal
from .stopwatch import Lap, Stopwatch

if TYPE_CHECKING:
    from .messages import WorkloadJob
    from .protocol import Array


class Workload(abc.ABC):
    """Something to run again and again. All times are in microseconds."""

    #: The most iterations that a round traces by default.
    most_traced = sys.maxsize
    #: The iterations after the first of a load that are still cold, however long they take.
    fewest_warmups = 0
    #: Each set of inputs, in words. They take turns.
    inputs: list[str]
    #: The time that a script took to set itself up, before any model was loaded.
    setup_us = 0.0
    #: Whether phases or models have run in other threads, so that they may overlap.
    is_concurrent = False

    def __init__(self, job: WorkloadJob) -> None:
        self.stopwatch = Stopwatch.of_this_thread()
        #: The time of each phase, for each iteration that nobody has taken from here yet.
        self.phases: list[dict[str, Lap]] = []
        #: If set, it numbers the iterations, and each gets inputs that no earlier one had.
        self.variations: Iterator[int] | None = None
        self._job = job
        self._loaded = False

    @property
    def cycle(self) -> int:
        """How many iterations it takes to use every set of inputs."""
        return len(self.inputs)

    @property
    def outlives_its_trace(self) -> bool:
        """Whether a traced load runs on, with no tracer, once its trace has been taken."""
        return False

    def load(self, traced: bool) -> float:
        """Load the models in place of any that are loaded, and return how long that took."""
        if self._loaded:
            # A board may have room for one copy of the model only.
            self._unload()
            gc.collect(0)
        start = self.stopwatch.start()
        self._load(traced)
        load_time = self.stopwatch.stop(start).own
        self._loaded = True
        gc.disable()
        return load_time

    def run_first(self) -> tuple[float, object]:
        """Run the first iteration after a load, and return its time and its result."""
        iterate = next(self.calls(1))
        start = self.stopwatch.start()
        try:
            result = iterate()
        except Refusal:
            raise
        except Exception as error:
            raise InferenceFailed(in_words(error)) from error
        return self.stopwatch.stop(start).own, result

    def run(self, count: int) -> None:
        """Run iterations that are not timed."""
        for iterate in self.calls(count):
            iterate()
        self.phases.clear()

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
