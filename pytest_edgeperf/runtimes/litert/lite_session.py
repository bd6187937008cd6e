"""A model that TFLite's interpreter has loaded on the board."""

from __future__ import annotations

import copy
import functools
import json
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from pytest_edgeperf.agent import Refusal

from .lite_messages import Method, ProbeTrace
from .probe import Probe

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]


class Session:
    """One subgraph of an interpreter. The sessions of a model's methods share one trace."""

    def __init__(
        self,
        interpreter: Any,
        method: Method,
        methods: dict[str, Method],
        probe: Probe | None,
        traced: bool,
    ) -> None:
        """Prepare to run `method`. `methods` holds those that `method()` can switch to."""
        if probe:
            probe.check()
        # In tflite-runtime only this call applies the default delegates.
        interpreter.allocate_tensors()
        self._interpreter = interpreter
        # The public methods reach other subgraphs only through calls that also copy tensors.
        self._core = interpreter._interpreter
        self._methods = methods
        self._probe = probe if traced else None
        #: How many events the probe held at the end of each traced inference.
        self._run_ends: list[int] = []
        self._select(method)

    def method(self, name: str) -> Session:
        """Return the session of one of the model's signatures."""
        if name not in self._methods:
            raise Refusal(f"the model has no signature {name!r}, only {', '.join(self._methods)}")
        method = self._methods[name]
        if method["subgraph"] == self._subgraph:
            return self
        session = copy.copy(self)
        session._select(method)
        return session

    def view(self, index: int) -> Array:
        """Return a tensor's memory, without a copy."""
        array: Array = self._core.tensor(self._core, index, self._subgraph)
        return array

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Make these the inputs, and return what runs one inference."""
        shapes = [array.shape for array in arrays]
        if shapes != self._shapes:
            self._resize(shapes)
        for spec, array in zip(self.inputs, arrays):
            self._core.SetTensor(spec["index"], array, self._subgraph)
        return self.invoker()

    def invoker(self) -> Callable[[], object]:
        """Return what runs one inference on the inputs as they are."""
        invoke = functools.partial(self._core.Invoke, self._subgraph)
        if self._probe is None:
            return invoke
        events = self._probe.events

        def invoke_traced() -> None:
            invoke()
            self._run_ends.append(len(events))

        return invoke_traced

    def outputs(self, result: Any) -> list[Array]:
        """Return copies of the last inference's outputs."""
        return [np.array(self._core.GetTensor(index, self._subgraph)) for index in self._outputs]

    def delegated_time(self) -> float:
        """Run one inference and return its partitions' time in us, free of the CPU ops' noise."""
        assert self._probe
        self.start_trace()
        self._core.Invoke(self._subgraph)
        nanoseconds = 0
        for slot_index, start, end in self._probe.events:
            slot = self._probe.slots[slot_index]
            if slot["members"] and slot["subgraph"] == 0:
                nanoseconds += end - start
        return nanoseconds / 1000

    def start_trace(self) -> None:
        """Forget the events so far."""
        assert self._probe
        self._probe.events.clear()
        self._run_ends.clear()

    def take_trace(self) -> bytes:
        """Return the events since `start_trace()`, as a ProbeTrace in JSON."""
        assert self._probe
        runs = []
        start = 0
        for end in self._run_ends:
            runs.append(self._probe.events[start:end])
            start = end
        trace = ProbeTrace(slots=self._probe.slots, runs=runs)
        return json.dumps(trace, default=_decode_label).encode()

    def _select(self, method: Method) -> None:
        """Make this the session of `method`."""
        self.inputs = method["inputs"]
        self._outputs = method["outputs"]
        self._subgraph = method["subgraph"]
        self._shapes = [tuple(spec["stored_shape"]) for spec in self.inputs]
        self._allocate()

    def _resize(self, shapes: list[tuple[int, ...]]) -> None:
        strict = False
        for spec, shape in zip(self.inputs, shapes):
            sizes = np.array(shape, "int32")
            self._core.ResizeInputTensor(spec["index"], sizes, strict, self._subgraph)
        self._shapes = shapes
        self._allocate()

    def _allocate(self) -> None:
        self._core.AllocateTensors(self._subgraph)
        if self._probe:
            self._probe.install_timers()


def _decode_label(label: bytes) -> str:
    return label.decode(errors="replace")
