"""LiteRT's GPU accelerator, through the C API of ai-edge-litert: Python's has no profiler."""

from __future__ import annotations

import ctypes
import glob
import importlib
import json
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from pytest_edgeperf.agent import Refusal, installed_version, loaded_from, need_version

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

_CPU, _GPU = 1, 2
_READ, _WRITE = 0, 1
_OPERATOR, _INNER = 2, 8


class LiteRtError(Exception):
    """Its own log says why."""


class _Event(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start", c_uint64),
        ("us", c_uint64),
        ("memory", c_size_t * 6),
        ("index", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


def preload(job: dict[str, Any]) -> None:
    importlib.import_module("ai_edge_litert")


class Driver:
    def __init__(self, job: dict[str, Any]) -> None:
        self._folder = os.path.dirname(str(importlib.import_module("ai_edge_litert").__file__))
        version = installed_version(self._folder, "ai_edge_litert")
        need_version("for the GPU, ai_edge_litert", version, "2.4")
        self.version, self.job = f"ai_edge_litert {version}", job
        # LiteRT opens these by their bare names, which finds them only once they are loaded.
        for path in glob.glob(f"{glob.escape(self._folder)}/libLiteRt*Accelerator.*"):
            ctypes.CDLL(path)
        self._library = ctypes.CDLL(glob.glob(f"{glob.escape(self._folder)}/libLiteRt.*")[0])

    @property
    def libraries(self) -> list[str]:
        return loaded_from(self._folder)

    def load(self, traced: bool) -> Session:
        return Session(self, traced)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"LiteRt{name}")(*arguments):
            raise LiteRtError(
                f"{name} gave status {status}. The board may have no GPU that it can use."
            )

    def get(self, name: str, *arguments: object, kind: Any = c_void_p) -> Any:
        result = kind()
        self.call(name, *arguments, byref(result))
        return result

    def destroy(self, kind: str, handle: c_void_p) -> None:
        getattr(self._library, f"LiteRtDestroy{kind}")(handle)


class _Compiled:
    def __init__(self, api: Driver, profiled: bool, xnnpack: bool = True) -> None:
        self._api, job, libc = api, api.job, ctypes.CDLL(None)
        libc.strdup.restype = c_void_p
        self._owned: list[tuple[str, c_void_p]] = []
        self._environment = self._made("Environment", api.get("CreateEnvironment", 0, None))
        model = api.get("CreateModelFromFile", self._environment, os.fsencode(job["model"]))
        options = self._made("Options", api.get("CreateOptions"))
        api.call("SetOptionsHardwareAccelerators", options, _CPU | _GPU)
        cpu = f"num_threads = {job['threads']}\n" + 'kernel_mode = "builtin"\n' * (not xnnpack)
        groups = {
            b"cpu_options": cpu,
            b"runtime_options_string": "enable_profiling = true\n" * profiled,
        }
        for key, toml in ((key, own) for key, own in groups.items() if own):
            text = c_void_p(libc.strdup(toml.encode()))
            api.call(
                "AddOpaqueOptions", options, api.get("CreateOpaqueOptions", key, text, libc.free)
            )
        compiled = api.get(
            "CreateCompiledModel", self._environment, self._made("Model", model), options
        )
        self._handle, self._index = (
            self._made("CompiledModel", compiled),
            c_size_t(job["options"]["signature"]),
        )
        self._signature = api.get("GetModelSignature", model, self._index)
        self._inputs, self._outputs = self._buffers("Input"), self._buffers("Output")
        arrays = (
            (c_size_t(len(own)), (c_void_p * len(own))(*own.values()))
            for own in (self._inputs, self._outputs)
        )
        self._arguments = [item for pair in arrays for item in pair]
        self._profiler = api.get("CompiledModelGetProfiler", self._handle) if profiled else None

    def __del__(self) -> None:
        for kind, handle in reversed(self._owned):
            self._api.destroy(kind, handle)

    def write(self, arrays: list[Array]) -> None:
        for spec, array in zip(self._api.job["options"]["inputs"], arrays):
            if list(array.shape) != list(spec["stored_shape"]):
                raise Refusal(
                    f"on the GPU, input {spec['name']!r} must keep the shape {spec['stored_shape']}"
                )
            self._copy(self._inputs[spec["tensor"]], np.ascontiguousarray(array), _WRITE)

    def read(self) -> list[Array]:
        """Running only queues the work. This waits for it."""
        specs = self._api.job["options"]["results"]
        arrays = [np.empty(own["stored_shape"], own["dtype"]) for own in specs]
        for spec, array in zip(specs, arrays):
            self._copy(self._outputs[spec["tensor"]], array, _READ)
        return arrays

    def run(self) -> list[Array]:
        self._api.call("RunCompiledModel", self._handle, self._index, *self._arguments)
        return self.read()

    def events(self) -> list[tuple[bool, int, int, str]]:
        """Of one run: whether each is a node of the plan, its index, its time and its tag."""
        api = self._api
        api.call("StartProfiler", self._profiler)
        self.run()
        api.call("StopProfiler", self._profiler)
        events = (_Event * api.get("GetNumProfilerEvents", self._profiler, kind=c_int).value)()
        api.call("GetProfilerEvents", self._profiler, len(events), events)
        ours = (event for event in events if event.type in (_OPERATOR, _INNER))
        return [(e.type == _OPERATOR, e.index, e.us, e.tag.decode(errors="replace")) for e in ours]

    def _made(self, kind: str, handle: c_void_p) -> c_void_p:
        self._owned.append((kind, handle))
        return handle

    def _buffers(self, side: str) -> dict[str, c_void_p]:
        api, buffers = self._api, {}
        count = api.get(f"GetNumSignature{side}s", self._signature, kind=c_size_t).value
        for index in map(c_size_t, range(count)):
            tensor = api.get(f"GetSignature{side}TensorByIndex", self._signature, index)
            layout = ctypes.create_string_buffer(256)
            api.call("GetRankedTensorType", tensor, layout)
            needs = api.get(
                f"GetCompiledModel{side}BufferRequirements", self._handle, self._index, index
            )
            made = api.get(
                "CreateManagedTensorBufferFromRequirements", self._environment, layout, needs
            )
            name = api.get("GetTensorName", tensor, kind=c_char_p).value.decode(errors="replace")
            buffers[name] = self._made("TensorBuffer", made)
        return buffers

    def _copy(self, buffer: c_void_p, array: Array, mode: int) -> None:
        if self._api.get("GetTensorBufferPackedSize", buffer, kind=c_size_t).value != array.nbytes:
            raise Refusal("the GPU gave a tensor another size than the model states")
        memory = c_void_p()
        self._api.call("LockTensorBuffer", buffer, byref(memory), mode)
        ends = (memory.value or 0, array.ctypes.data)
        ctypes.memmove(*(ends if mode == _WRITE else (ends[1], ends[0])), array.nbytes)
        self._api.call("UnlockTensorBuffer", buffer)


class Session:
    #: A profiled run makes a slow pass of its own.
    compiles_when_run, most_traced = True, 3

    def __init__(self, api: Driver, traced: bool) -> None:
        self.inputs: list[dict[str, Any]] = api.job["options"]["inputs"]
        self._api, self._traced, self._model = api, traced, _Compiled(api, traced)
        self._arrays: list[Array] = []
        self._runs: list[dict[str, Any]] = []
        self._gave_up = False

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        self._arrays = arrays
        self._model.write(arrays)
        return self._run_traced if self._traced else self._model.run

    def outputs(self, result: Any) -> list[Array]:
        return list(result)

    def start_trace(self) -> None:
        self._runs.clear()

    def take_trace(self) -> bytes:
        """Where XNNPACK ran, a run without it tells which nodes were the CPU's."""
        events = self._runs[0].get("events", [])
        firsts = [not is_node and not index for is_node, index, _, _ in events]
        plan = events
        if sum(firsts) > 1 or any(
            is_node and "XNN" in tag.upper() for is_node, _, _, tag in events
        ):
            plain = _Compiled(self._api, profiled=True, xnnpack=False)
            plain.write(self._arrays)
            plan = plain.events()
        return json.dumps({"runs": self._runs, "nodes": [e[1] for e in plan if e[0]]}).encode()

    def _run_traced(self) -> list[Array]:
        run: dict[str, Any] = {}
        try:
            run = {} if self._gave_up else {"events": self._model.events()}
        except LiteRtError:
            # The profiling pass has a deadline, which the model itself has not.
            self._gave_up, self._model = True, _Compiled(self._api, profiled=False)
            self._model.write(self._arrays)
        start = perf_counter_ns()
        outputs = self._model.run() if self._gave_up else self._model.read()
        self._runs.append(dict(run, rest=(perf_counter_ns() - start) / 1000))
        return outputs
