"""What the workloads share that call models several times in an iteration."""

from __future__ import annotations

import abc
import json
import threading
from typing import TYPE_CHECKING, Callable, Iterator, Sequence

from .drivers import driver_for
from .software import identify
from .stopwatch import Lap, Start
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
        self._main_thread = threading.get_ident()
        self._phase_of_thread: dict[int, str] = {}
        #: A phase that several threads are in lasts from the first one's start to the last's end.
        self._phase_starts: dict[str, Start] = {}
        self._phases_lock = threading.Lock()
        #: The calls since the trace was started. None until then.
        self._traced_calls: list[Call] | None = None
        #: Counts from 0, and starts again with the trace.
        self._iteration = -1

    @property
    def outlives_its_trace(self) -> bool:
        return all(getattr(driver, "outlives_its_trace", False) for driver in self._drivers)

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        for index in range(start, start + count):
            self.phases.append({})
            self._iteration += 1
            yield self._iteration_for(index % self.cycle)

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
        if versions:
            software["version"] = ", ".join(dict.fromkeys(versions))
        return software

    def _note_call(self, model: int, method: str | None) -> None:
        """A thread that is in no phase of its own works for that of the main thread."""
        phase_of_main = self._phase_of_thread.get(self._main_thread)
        phase = self._phase_of_thread.get(self._this_thread(), phase_of_main)
        if self._traced_calls is not None:
            self._traced_calls.append(
                {"iteration": self._iteration, "phase": phase, "model": model, "method": method}
            )

    def _enter_phase(self, name: str) -> None:
        thread = self._this_thread()
        with self._phases_lock:
            if outer := self._phase_of_thread.get(thread):
                raise ValueError(f"phase {name!r} starts inside {outer!r}: phases cannot nest")
            self._phase_of_thread[thread] = name
            if name not in self._phase_starts:
                self._phase_starts[name] = self.stopwatch.start()

    def _leave_phase(self) -> None:
        """Add the time in the phase to this iteration, which may have been in it before."""
        with self._phases_lock:
            name = self._phase_of_thread.pop(threading.get_ident())
            if name in self._phase_of_thread.values():
                return
            lap = self.stopwatch.stop(self._phase_starts.pop(name))
            # A thread may outlive the iteration that started it.
            for laps in self.phases[-1:]:
                earlier = laps.get(name, Lap(0, 0))
                laps[name] = Lap(earlier.wall + lap.wall, earlier.lost + lap.lost)

    def _this_thread(self) -> int:
        thread = threading.get_ident()
        if thread != self._main_thread:
            self.is_concurrent = True
        return thread

    @abc.abstractmethod
    def _loaded_models(self) -> Sequence[Traced]:
        """List what is loaded, in the order of the job's models."""

    @abc.abstractmethod
    def _iteration_for(self, sample: int) -> Callable[[], object]:
        """Return what runs one iteration on the set of inputs at this place."""
