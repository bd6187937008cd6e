"""Workloads that call models several times in an iteration."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Callable, Iterator

from .software import identify
from .tasks import driver_for
from .workloads import Workload

if TYPE_CHECKING:
    from .protocol import Job


class Phased(Workload):
    """Its trace says which call belongs where."""

    round_bounds, most_traced = (3, 10, 500_000), 2

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._drivers = {
            name: driver_for(own) for name, own in job.get("models", {"": job}).items()
        }
        #: By the model's name. A session or a decoder.
        self._sessions: dict[str, Any] = {}
        self._phase: str | None = None
        #: While tracing, the iteration, the phase, the model and the method of each call.
        self._log: list[tuple[int, str | None, str, str | None]] | None = None
        self._done = 0

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        for _ in range(count):
            self.phases.append({})
            self._done += 1
            yield self._iterate

    def start_trace(self) -> None:
        self._log, self._done = [], 0
        self.phases.clear()
        for session in self._sessions.values():
            session.start_trace()

    def take_trace(self) -> bytes:
        """A line of JSON, and then the trace of each model."""
        traces = {name: session.take_trace() for name, session in self._sessions.items()}
        head = {"calls": self._log, "sizes": {name: len(own) for name, own in traces.items()}}
        return b"".join([json.dumps(head).encode(), b"\n", *traces.values()])

    def software(self) -> dict[str, str]:
        found = [identify(driver, self._job) for driver in self._drivers.values()]
        version = ", ".join(dict.fromkeys(own["version"] for own in found))
        return dict({key: value for own in found for key, value in own.items()}, version=version)

    def _called(self, model: str, method: str | None) -> None:
        if self._log is not None:
            self._log.append((self._done - 1, self._phase, model, method))

    def _enter(self, phase: str) -> None:
        self._phase, self._entered = phase, self.clock()

    def _leave(self) -> None:
        time, row, phase = max(self.clock() - self._entered, 1), self.phases[-1], str(self._phase)
        row[phase], self._phase = row.get(phase, 0) + time / 1000, None

    def _unload(self) -> None:
        self._sessions.clear()

    def _iterate(self) -> object:
        raise NotImplementedError
