"""The driver for LiteRT's GPU accelerator."""

from __future__ import annotations

import importlib
import json
import os
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Callable

from pytest_edgeperf.agent import Job, installed_version, loaded_from, need_version

from .lite_gpu_api import Api, CompiledModel, LiteRtError
from .lite_messages import GpuEvent, GpuOptions, GpuRun, GpuTrace

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

_PACKAGE = "ai_edge_litert"
_OLDEST_VERSION = "2.4"


def preload(job: Job) -> None:
    """Import the runtime, before the agent forks."""
    importlib.import_module(_PACKAGE)


class Driver:
    """The loader of one job's model."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._folder = os.path.dirname(str(importlib.import_module(_PACKAGE).__file__))
        version = installed_version(self._folder, _PACKAGE)
        need_version(f"for the GPU, {_PACKAGE}", version, _OLDEST_VERSION)
        self.version = f"{_PACKAGE} {version}"
        self._api = Api(self._folder)

    @property
    def libraries(self) -> list[str]:
        """Return the libraries of the runtime and its accelerators."""
        return loaded_from(self._folder)

    def load(self, traced: bool) -> Session:
        return Session(self._api, self._job, traced)


class Session:
    """A model that is loaded on the GPU."""

    compiles_when_run = True
    #: A profiled run makes a slow pass of its own.
    most_traced = 3

    def __init__(self, api: Api, job: Job, traced: bool) -> None:
        options: GpuOptions = job["options"]
        self.inputs = options["inputs"]
        self._api = api
        self._job = job
        self._traced = traced
        self._model = CompiledModel(api, job, profiled=traced)
        self._arrays: list[Array] = []
        self._runs: list[GpuRun] = []
        self._profiler_failed = False

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Make these the inputs, and return what runs one inference."""
        self._arrays = arrays
        self._model.write_inputs(arrays)
        return self._run_traced if self._traced else self._model.run

    def outputs(self, result: Any) -> list[Array]:
        """Return the arrays of the inference that returned `result`."""
        return list(result)

    def start_trace(self) -> None:
        """Forget the runs so far."""
        self._runs.clear()

    def take_trace(self) -> bytes:
        """Return the runs since `start_trace()`, as a GpuTrace in JSON."""
        events = self._runs[0].get("events", [])
        if _shows_xnnpack(events):
            # Only a run without XNNPACK tells which nodes were the CPU's.
            model = CompiledModel(self._api, self._job, profiled=True, xnnpack=False)
            model.write_inputs(self._arrays)
            events = model.run_profiled()
        nodes = [event.number for event in events if event.is_node]
        return json.dumps(GpuTrace(runs=self._runs, nodes=nodes)).encode()

    def _run_traced(self) -> list[Array]:
        run = GpuRun()
        if not self._profiler_failed:
            try:
                run["events"] = self._model.run_profiled()
            except LiteRtError:
                # The profiling pass has a deadline, which the model itself has not.
                self._go_on_without_profiler()
        start = perf_counter_ns()
        outputs = self._model.run() if self._profiler_failed else self._model.read_outputs()
        run["rest"] = (perf_counter_ns() - start) / 1000
        self._runs.append(run)
        return outputs

    def _go_on_without_profiler(self) -> None:
        self._model = CompiledModel(self._api, self._job, profiled=False)
        self._profiler_failed = True
        self._model.write_inputs(self._arrays)


def _shows_xnnpack(events: list[GpuEvent]) -> bool:
    """Return whether XNNPACK ran: it names a node, or a second delegate counts kernels from 0."""
    first_kernels = 0
    for event in events:
        if event.is_node and "XNN" in event.tag.upper():
            return True
        if not event.is_node and event.number == 0:
            first_kernels += 1
    return first_kernels > 1
