"""One call of one model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Iterator

from .inputs import describe, input_sets
from .software import identify
from .tasks import driver_for
from .workloads import Workload

if TYPE_CHECKING:
    from .protocol import Array, Job, Session


class Inference(Workload):
    session: Session

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._driver = driver_for(job)
        self.sets: list[list[Array]] = []

    def load(self, traced: bool) -> float:
        time = super().load(traced)
        self.sets = self.sets or input_sets(self.session.inputs, self._job)
        self.inputs = [" ".join(map(describe, arrays)) for arrays in self.sets]
        self.most_traced = getattr(self.session, "most_traced", self.most_traced)
        if getattr(self.session, "compiles_when_run", False):
            time += self.first(keep_outputs=False)[0]
        return time

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        for index in range(count):
            if index == 0 or self.cycle > 1:
                infer = self.session.bind(self.sets[(start + index) % self.cycle])
            yield infer

    def outputs(self, result: Any) -> list[Array]:
        return self.session.outputs(result)

    def start_trace(self) -> None:
        self.session.start_trace()

    def take_trace(self) -> bytes:
        return self.session.take_trace()

    def software(self) -> dict[str, str]:
        return identify(self._driver, self._job)

    def _load(self, traced: bool) -> None:
        self.session = self._driver.load(traced=traced)

    def _unload(self) -> None:
        del self.session
