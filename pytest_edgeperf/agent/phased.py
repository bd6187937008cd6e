"""What the workloads share that call models several times in an iteration."""

from __future__ import annotations

import abc
import json
from typing import TYPE_CHECKING, Callable, Iterator, Sequence

from .drivers import driver_for
from .software import identify
from .stopwatch import Lap
from .workload import Workload

if TYPE_CHECKING:
    from .messages import Call, TraceIndex, WorkloadJob
    from .protocol import Traced


class Phased(Workload):
    """A workload that times its phases, and notes which call of a model belongs to which."""

    most_traced = 2

    def __init__(self, job: WorkloadJob) -> None:
        super().__init__(job)
        self._drivers = [driver_for(model) for model in job["models"]]
        self._phase: str | None = None
        self._phase_start = self.stopwatch.start()
        #: The calls since the trace was started. None until then.
        self._traced_calls: list[Call] | None = None
        #: Counts from 0, and starts again with the trace.
        self._iteration = -1

    @property
    def outlives_its_trace(self) -> bool:
        return all(getattr(driver, "outlives_its_trace", False) for driver in self._drivers)

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        for _ in range(count):
            self.phases.append({})
            self._iteration += 1
            yield self._iterate

    def start_trace(self) -> None:
        self._traced_calls = []
        self._iteration = -1
        self.phases.clear()
        for model in self._loaded_models():
            model.start_trace()

    def take_trace(self) -> bytes:
        """Return a TraceIndex as a line of JSON, and then the trace of each model."""
        traces = [model.take_trace() for model in self._loaded_models()]
        index: TraceIndex = {"calls": self._traced_calls or [], "sizes": list(map(len, traces))}
        self._traced_calls = None
        return b"".join([json.dumps(index).encode(), b"\n", *traces])

    def software(self) -> dict[str, str]:
        software: dict[str, str] = {}
        versions = []
        for driver in self._drivers:
            software.update(identify(driver, self._job["workdir"]))
            versions.append(software["version"])
        software["version"] = ", ".join(dict.fromkeys(versions))
        return software

    def _note_call(self, model: int, method: str | None) -> None:
        if self._traced_calls is not None:
            self._traced_calls.append(
                {
                    "iteration": self._iteration,
                    "phase": self._phase,
                    "model": model,
                    "method": method,
                }
            )

    def _enter_phase(self, name: str) -> None:
        self._phase = name
        self._phase_start = self.stopwatch.start()

    def _leave_phase(self) -> None:
        """Add the time in the phase to this iteration, which may have been in it before."""
        lap = self.stopwatch.stop(self._phase_start)
        name = str(self._phase)
        earlier = self.phases[-1].get(name, Lap(0, 0))
        self.phases[-1][name] = Lap(earlier.wall + lap.wall, earlier.lost + lap.lost)
        self._phase = None

    @abc.abstractmethod
    def _loaded_models(self) -> Sequence[Traced]:
        """List what is loaded, in the order of the job's models."""

    @abc.abstractmethod
    def _iterate(self) -> object:
        """Run one iteration."""
