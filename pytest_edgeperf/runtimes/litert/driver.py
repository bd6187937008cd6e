"""TFLite's interpreter, from ai-edge-litert or tflite-runtime."""

from __future__ import annotations

import copy
import ctypes
import functools
import importlib
import json
import os
import re
import struct
import warnings
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from pytest_edgeperf.agent import (
    Refusal,
    functions,
    installed_version,
    loaded,
    loaded_from,
    need_version,
    numbers_in,
)

from .decoder import Decoder
from .probe import Probe

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

OLDEST = {"ai_edge_litert": "1.0.1", "tflite_runtime": "2.7"}


def preload(job: dict[str, Any]) -> None:
    warnings.simplefilter("ignore")
    _import_first(job["options"]["packages"])


class Driver:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._options = job["options"]
        self._lite = _import_first(self._options["packages"])
        folder = os.path.dirname(self._lite.__file__)
        package = os.path.basename(folder)
        version = installed_version(folder, package)
        need_version(package, version, OLDEST[package])
        self.version = f"{package} {version}"
        self._opaque_api = package != "tflite_runtime" or not () < numbers_in(version) < (2, 10)
        self._own, self._before = loaded_from(folder), set(loaded())
        self._kernels, self._registerers = _custom_ops(
            job["custom_ops"], self._options["custom"], folder
        )

    @property
    def libraries(self) -> list[str]:
        """The runtime's own, and whatever a delegate or a custom op brought with it."""
        extended = self._options["external"] or self._job["custom_ops"]
        brought = [path for path in loaded() if path not in self._before] if extended else []
        return self._own + [path for path in brought if ".cpython-" not in path]

    def load(self, traced: bool) -> Session:
        return self._load(self._probe(traced) if traced or self._kernels else None, traced)

    def load_decoder(self, traced: bool, called: Callable[[str], None]) -> Decoder:
        probe = self._probe(traced)
        return Decoder(self._load(probe, traced), probe, self._options, called)

    def _load(self, probe: Probe | None, traced: bool) -> Session:
        interpreter = self._interpreter({"model_path": self._job["model"]}, probe)
        return Session(interpreter, self._options, self._options["subgraph"], probe, traced)

    def load_prefix(self, count: int, delegated: list[int]) -> Session | None:
        """The graph's first `count` nodes, unless the delegate then takes other nodes of them."""
        with open(self._job["model"], "rb") as file:
            model = bytearray(file.read())
        with open(self._options["cutting"]) as file:
            cut(model, json.load(file), count)
        probe = self._probe(inner_events=False)
        try:
            interpreter = self._interpreter({"model_content": bytes(model)}, probe)
            session = Session(interpreter, self._options, 0, probe, traced=True)
        except (RuntimeError, ValueError):
            return None
        # A delegate that turns down a short graph would have the CPU's times pass for its own.
        return session if probe.delegated() == [i for i in delegated if i < count] else None

    def _probe(self, inner_events: bool) -> Probe:
        return Probe(self._job["threads"], self._kernels, inner_events, self._opaque_api)

    def _interpreter(self, model: dict[str, Any], probe: Probe | None) -> Any:
        delegates: list[object] = [probe] if probe else []
        if self._options["external"]:
            delegates.append(self._external())
        kinds = self._lite.OpResolverType
        return self._lite.InterpreterWithCustomOps(
            custom_op_registerers=self._registerers,
            num_threads=self._job["threads"],
            experimental_delegates=delegates,
            experimental_op_resolver_type=(
                kinds.AUTO if self._options["xnnpack"] else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            ),
            **model,
        )

    def _external(self) -> Any:
        library = self._job["delegate"]
        try:
            ctypes.CDLL(library)
            return self._lite.load_delegate(library, self._job["delegate_options"])
        except (OSError, ValueError, AttributeError) as error:
            raise Refusal(
                f"the delegate {os.path.basename(library)} did not load: {error}"
            ) from error


class Session:
    def __init__(
        self,
        interpreter: Any,
        options: dict[str, Any],
        subgraph: int,
        probe: Probe | None,
        traced: bool,
    ) -> None:
        self.inputs: list[dict[str, Any]] = options["inputs"]
        self._outputs, self._methods = options["outputs"], options["methods"]
        if probe:
            probe.check()
        # In tflite-runtime only this call applies the default delegates.
        interpreter.allocate_tensors()
        # The public methods reach other subgraphs only through calls that also copy tensors.
        self._interpreter, self._core = interpreter, interpreter._interpreter
        self._subgraph = subgraph
        self._probe = probe if traced else None
        self._shapes = [tuple(spec["stored_shape"]) for spec in self.inputs]
        self._ends: list[int] = []
        self._allocate()

    def method(self, name: str) -> Session:
        if name not in self._methods:
            raise Refusal(f"the model has no signature {name!r}, only {', '.join(self._methods)}")
        own, other = self._methods[name], copy.copy(self)
        if own["subgraph"] == self._subgraph:
            return self
        other.inputs, other._outputs, other._subgraph = (
            own["inputs"],
            own["outputs"],
            own["subgraph"],
        )
        other._shapes = [tuple(spec["stored_shape"]) for spec in other.inputs]
        other._allocate()
        return other

    def view(self, index: int) -> Array:
        """A tensor's own memory."""
        array: Array = self._core.tensor(self._core, index, self._subgraph)
        return array

    def _allocate(self) -> None:
        self._core.AllocateTensors(self._subgraph)
        if self._probe:
            self._probe.hook()

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        shapes = [array.shape for array in arrays]
        if shapes != self._shapes:
            for spec, shape in zip(self.inputs, shapes):
                self._core.ResizeInputTensor(
                    spec["index"], np.array(shape, "int32"), False, self._subgraph
                )
            self._shapes = shapes
            self._allocate()
        for spec, array in zip(self.inputs, arrays):
            self._core.SetTensor(spec["index"], array, self._subgraph)
        return self.invoker()

    def invoker(self) -> Callable[[], object]:
        invoke = functools.partial(self._core.Invoke, self._subgraph)
        if self._probe is None:
            return invoke
        events = self._probe.events

        def traced() -> None:
            invoke()
            self._ends.append(len(events))

        return traced

    def outputs(self, result: Any) -> list[Array]:
        return [np.array(self._core.GetTensor(index, self._subgraph)) for index in self._outputs]

    def delegated_time(self) -> float:
        """Run one inference and return its partitions' time in us, free of the CPU ops' noise."""
        assert self._probe
        self.start_trace()
        self._core.Invoke(self._subgraph)
        slots = self._probe.slots
        ours = (
            e for e in self._probe.events if slots[e[0]]["members"] and not slots[e[0]]["subgraph"]
        )
        return float(sum(end - start for _, start, end in ours) / 1000)

    def start_trace(self) -> None:
        assert self._probe
        self._probe.events.clear()
        self._ends.clear()

    def take_trace(self) -> bytes:
        assert self._probe
        events = self._probe.events
        runs = [events[start:end] for start, end in zip([0, *self._ends], self._ends)]
        trace = {"slots": self._probe.slots, "runs": runs}
        return json.dumps(trace, default=lambda label: label.decode(errors="replace")).encode()


def cut(model: bytearray, cutting: dict[str, Any], count: int) -> None:
    """Turn a model into its first `count` nodes, with what the rest would read as its outputs."""
    outputs = [
        tensor for tensor, made, last_read in cutting["tensors"] if made < count <= last_read
    ]
    model.extend(bytes(-len(model) % 4))
    struct.pack_into("<I", model, cutting["outputs"], len(model) - cutting["outputs"])
    model.extend(struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))
    struct.pack_into("<I", model, cutting["node_count"], count)
    for position, value in cutting["patches"]:
        struct.pack_into("<I", model, position, value)


def _import_first(packages: list[str]) -> Any:
    for package in packages:
        try:
            return importlib.import_module(f"{package}.interpreter")
        except ModuleNotFoundError as error:
            if error.name != package:
                raise
    raise ImportError(f"there is no module {' or '.join(packages)}")


def _custom_ops(
    libraries: list[str], ops: list[str], folder: str
) -> tuple[dict[str, int], list[str]]:
    """The kernel that each Register_<op>() returns, and the functions that fill an op resolver."""
    kernels, registerers = {}, []
    for path in loaded_from(folder) if libraries else ():
        # Lets a library call into the runtime.
        ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    for library in libraries:
        before = set(loaded())
        handle = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        fresh = [
            path for path in loaded() if path not in before and os.path.basename(library) in path
        ]
        for _, _, symbol in functions(fresh[0] if fresh else library, exported_only=True):
            plain = symbol.replace("_", "").lower()
            for op in ops:
                if re.search(rf"register{re.escape(op.replace('_', '').lower())}(e?v)?$", plain):
                    kernels[op] = ctypes.CFUNCTYPE(ctypes.c_void_p)((symbol, handle))()
            if re.search(
                r"register(er|\w*ops)$|^z\w*register\w*6tflite17mutableopresolvere$", plain
            ):
                registerers.append(symbol)
    return kernels, registerers
