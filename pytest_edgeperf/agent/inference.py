"""The workload that calls one model once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

from .drivers import driver_for
from .inputs import describe, input_sets
from .roles import role_of
from .software import identify
from .varying import varied
from .workload import Workload

if TYPE_CHECKING:
    from .messages import WorkloadJob
    from .protocol import Array, Session


class Inference(Workload):
    _session: Session

    def __init__(self, job: WorkloadJob) -> None:
        super().__init__(job)
        (self._model,) = job["models"]
        self._driver = driver_for(self._model)
        self.fewest_warmups = getattr(self._driver, "fewest_warmups", 0)
        self._input_sets: Sequence[list[Array]] = []

    @property
    def outlives_its_trace(self) -> bool:
        return getattr(self._driver, "outlives_its_trace", False)

    def load(self, traced: bool) -> float:
        load_time = super().load(traced)
        if not self._input_sets:
            model = self._model
            self._input_sets = input_sets(self._session.inputs, model["samples"], model["shapes"])
            self.inputs = [" ".join(map(describe, arrays)) for arrays in self._input_sets]
        self.most_traced = getattr(self._session, "most_traced", self.most_traced)
        if getattr(self._session, "compiles_when_run", False):
            compile_time, _ = self.run_first()
            load_time += compile_time
        return load_time

    def calls(self, count: int, start: int = 0) -> Iterator[Callable[[], object]]:
        specs = self._session.inputs
        hold_tokens = [role_of(spec, specs) is None for spec in specs] if self.variations else []
        for index in range(count):
            if index == 0 or self.cycle > 1 or self.variations:
                arrays = self._input_sets[(start + index) % self.cycle]
                if self.variations:
                    arrays = varied(arrays, next(self.variations), hold_tokens)
                infer = self._session.bind(arrays)
            yield infer

    def input_arrays(self, index: int) -> list[Array]:
        return self._input_sets[index]

    def outputs(self, result: Any) -> list[Array]:
        return self._session.outputs(result)

    def start_trace(self) -> None:
        self._session.start_trace()

    def take_trace(self) -> bytes:
        return self._session.take_trace()

    def software(self) -> dict[str, str]:
        return identify(self._driver, self._job["workdir"])

    def _load(self, traced: bool) -> None:
        self._session = self._driver.load(traced=traced)

    def _unload(self) -> None:
        del self._session
