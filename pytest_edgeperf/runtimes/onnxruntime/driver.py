"""ONNX Runtime, with its own profiler."""

from __future__ import annotations

import functools
import importlib
import json
import os
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from pytest_edgeperf.agent import Refusal, loaded_from, need_version

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

OLDEST = "1.8"
_CPU, _WEBGPU = "CPUExecutionProvider", "WebGpuExecutionProvider"
_DTYPES = {"float": "float32", "double": "float64"}


def preload(job: dict[str, Any]) -> None:
    # Whatever the job's env says: measuring a model must not report it to anyone.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    importlib.import_module("onnxruntime")


class Driver:
    def __init__(self, job: dict[str, Any]) -> None:
        import onnxruntime

        need_version("onnxruntime", onnxruntime.__version__, OLDEST)
        onnxruntime.disable_telemetry_events()
        self._ort = onnxruntime
        self._job = job
        self.version = str(onnxruntime.__version__)
        wanted = job["options"]["provider"].lower().startswith("webgpu")
        self._devices = _webgpu_plugin(onnxruntime) if wanted else []

    @property
    def libraries(self) -> list[str]:
        return loaded_from(os.path.dirname(self._ort.__file__))

    def load(self, traced: bool) -> Session:
        job, options = self._job, self._ort.SessionOptions()
        options.intra_op_num_threads = job["threads"]
        options.inter_op_num_threads = 1
        options.enable_profiling = traced
        options.profile_file_prefix = job["scratch"]
        options.add_session_config_entry(
            "session.record_ep_graph_assignment_info", str(int(traced))
        )
        for library in job["custom_ops"]:
            options.register_custom_ops_library(library)
        provider, providers = self._provider(), None
        if self._devices:
            options.add_provider_for_devices(self._devices[:1], job["delegate_options"])
        else:
            providers = [(provider, job["delegate_options"])] + [(_CPU, {})] * (provider != _CPU)
        session = self._ort.InferenceSession(job["model"], options, providers=providers)
        session.disable_fallback()
        if provider not in session.get_providers():
            raise Refusal(f"{provider} did not load, and the model would have run on the CPU")
        return Session(session, traced, compiles_when_run=provider == _WEBGPU)

    def load_decoder(self, traced: bool, called: Callable[[None], None]) -> Decoder:
        return Decoder(self.load(traced), self._ort.OrtValue, self._job, called)

    def _provider(self) -> str:
        if self._devices:
            return _WEBGPU
        asked, available = self._job["options"]["provider"], self._ort.get_available_providers()
        for name in available:
            if name.lower() in (asked.lower(), f"{asked.lower()}executionprovider"):
                return str(name)
        raise Refusal(f"this ONNX Runtime has no provider {asked!r}, only {', '.join(available)}")


def _webgpu_plugin(onnxruntime: Any) -> list[Any]:
    """Its devices, or none if the provider is built in."""
    if _WEBGPU in onnxruntime.get_available_providers():
        return []
    try:
        import onnxruntime_ep_webgpu as plugin
    except ImportError:
        raise Refusal(
            "WebGPU takes onnxruntime-webgpu, or the plugin onnxruntime-ep-webgpu"
        ) from None
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [own for own in onnxruntime.get_ep_devices() if own.ep_name == plugin.get_ep_name()]
    if not devices:
        raise Refusal("WebGPU found no GPU, and the model would have run on the CPU")
    return devices


class Session:
    def __init__(self, session: Any, traced: bool, compiles_when_run: bool) -> None:
        self.compiles_when_run = compiles_when_run
        self._session = session
        self._traced = traced
        self._runs = self._warmup = 0
        self.inputs: list[dict[str, Any]] = []
        for own in session.get_inputs():
            dtype = own.type[len("tensor(") : -1] if own.type.startswith("tensor(") else own.type
            self.inputs.append(
                {"name": own.name, "dtype": _DTYPES.get(dtype, dtype), "shape": own.shape}
            )

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        feed = {spec["name"]: array for spec, array in zip(self.inputs, arrays)}
        infer = functools.partial(self._session.run, None, feed)
        if not self._traced:
            return infer

        def counted() -> object:
            self._runs += 1
            return infer()

        return counted

    def binding(self) -> Any:
        return self._session.io_binding()

    def run_bound(self, binding: Any) -> None:
        self._runs += 1
        self._session.run_with_iobinding(binding)

    def outputs(self, result: Any) -> list[Array]:
        return [
            value for value in result if isinstance(value, np.ndarray) and value.dtype != object
        ]

    def start_trace(self) -> None:
        self._warmup = self._runs

    def take_trace(self) -> bytes:
        """A line of our own facts, then the profiler's file."""
        assignments: list[Any] = getattr(
            self._session, "get_provider_graph_assignment_info", list
        )()
        partitions = [
            [part.ep_name, [node.name for node in part.get_nodes()]]
            for part in assignments
            if part.ep_name != _CPU
        ]
        facts = {"runs": self._runs, "warmup": self._warmup, "partitions": partitions}
        path = self._session.end_profiling()
        with open(path, "rb") as file:
            trace = file.read()
        os.remove(path)
        return json.dumps(facts).encode() + b"\n" + trace


class Decoder:
    """The cache stays in the runtime's own buffers, and with `shared` it is updated in place."""

    def __init__(
        self, session: Session, values: Any, job: dict[str, Any], called: Callable[[None], None]
    ) -> None:
        self.start_trace, self.take_trace = session.start_trace, session.take_trace
        self._session, self._binding, self._called = session, session.binding(), called
        self._dtypes = {spec["name"]: spec["dtype"] for spec in session.inputs}
        options, asked = job["options"], job["generation"]
        self._past, self._shared = options["past"], options["shared"]
        self._device = (
            "cuda" if options["provider"].lower().startswith(("cuda", "tensorrt")) else "cpu"
        )
        room = len(asked["prompt"]) + asked["new_tokens"] if self._shared else 0
        self._cache = self._empty = [
            values.ortvalue_from_numpy(
                np.zeros((1, heads, room, size), self._dtypes[name]), self._device
            )
            for name, (heads, size) in options["heads"].items()
        ]
        self._binding.bind_output("logits")
        for (past, present), value in zip(self._past.items(), self._empty) if self._shared else ():
            self._binding.bind_ortvalue_input(past, value)
            self._binding.bind_ortvalue_output(present, value)

    def prefill(self, prompt: list[int]) -> Array:
        self._cache = self._empty
        return self._run(prompt, 0)

    def decode(self, token: int, position: int) -> Array:
        return self._run([token], position)

    def _run(self, tokens: list[int], start: int) -> Array:
        binding, end = self._binding, start + len(tokens)
        feed = {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
            "use_cache_branch": [start > 0],
        }
        # The binding does not keep an array alive.
        arrays = {
            n: np.asarray(own, self._dtypes[n]) for n, own in feed.items() if n in self._dtypes
        }
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for (past, present), value in () if self._shared else zip(self._past.items(), self._cache):
            binding.bind_ortvalue_input(past, value)
            binding.bind_output(present, self._device)
        self._called(None)
        self._session.run_bound(binding)
        outputs = binding.get_outputs_as_ortvaluevector() if self._shared else binding.get_outputs()
        self._cache = self._cache if self._shared else outputs[1:]
        logits: Array = outputs[0].numpy()[0, -1]
        return logits
