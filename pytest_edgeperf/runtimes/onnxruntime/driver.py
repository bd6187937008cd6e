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
_CPU = "CPUExecutionProvider"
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
        provider = self._provider()
        providers = [(provider, job["delegate_options"])] + [(_CPU, {})] * (provider != _CPU)
        session = self._ort.InferenceSession(job["model"], options, providers=providers)
        session.disable_fallback()
        if provider not in session.get_providers():
            raise Refusal(f"{provider} did not load, and the model would have run on the CPU")
        return Session(session, traced)

    def _provider(self) -> str:
        asked, available = self._job["options"]["provider"], self._ort.get_available_providers()
        for name in available:
            if name.lower() in (asked.lower(), f"{asked.lower()}executionprovider"):
                return str(name)
        raise Refusal(f"this ONNX Runtime has no provider {asked!r}, only {', '.join(available)}")


class Session:
    def __init__(self, session: Any, traced: bool) -> None:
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
