"""TFLite and LiteRT: .tflite models, timed through a probe delegate."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pytest_edgeperf.extend import (
    DEFAULT,
    DELEGATE_CALL,
    Argument,
    Artifact,
    Packages,
    Plan,
    Profile,
    Request,
    RunnerError,
    Runtime,
    ToolPlan,
    TraceError,
    TraceFile,
    UsageError,
    hookimpl,
)
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.formats.tflite import Model, read_model
from pytest_edgeperf.runtimes.litert import micro
from pytest_edgeperf.runtimes.litert.benchmark.log import is_log, read_log
from pytest_edgeperf.runtimes.litert.benchmark.runner import BenchmarkModel
from pytest_edgeperf.runtimes.litert.benchmark.table import read_proto
from pytest_edgeperf.runtimes.litert.driver import OLDEST
from pytest_edgeperf.runtimes.litert.gpu import gpu_plan
from pytest_edgeperf.runtimes.litert.language_model import recognise
from pytest_edgeperf.runtimes.litert.reader import read_probe_trace
from pytest_edgeperf.runtimes.litert.vivante import read_driver_log

_DRIVER_LOG = Argument("driver_log", "switch", "read the Vivante driver's log")


class LiteRT:
    name = "litert"
    tested_version, oldest_version = "2.4.1", OLDEST["ai_edge_litert"]
    sample = Path(__file__).with_name("sample.tflite")
    suffixes = (".tflite",)
    arguments = (
        "method",
        "custom_ops",
        "delegate",
        "delegate_options",
        "dissect",
        "native",
        "runner",
        "runner_args",
        _DRIVER_LOG,
    )
    program = "benchmark_model"
    modules: tuple[str, ...] = ("ai_edge_litert", "tflite_runtime")

    def packages(self, version: str) -> Packages:
        return Packages([f"ai-edge-litert=={version}"])

    def firmware(self, request: Request) -> Callable[[str], Sequence[Profile]]:
        graph = read_model(request.model, RunnerError).subgraphs[0]
        return lambda text: micro.so_far(text, graph)

    def plan(self, request: Request) -> Plan | ToolPlan:
        model = read_model(request.model, RunnerError)
        index = model.index_of(request.method)
        subgraph = model.subgraphs[index]
        if request.runner:
            return BenchmarkModel(request, subgraph).plan()
        request.refuse(f"{self.name} without a runner", "runner_args", "driver_log")
        if str(request.delegate).lower() == "gpu":
            if "ai_edge_litert" not in self.modules:
                raise UsageError('tflite-runtime has no GPU of its own: pass runtime="litert"')
            return gpu_plan(request, model, index)
        delegate = (
            request.delegate.name if isinstance(request.delegate, Artifact) else request.delegate
        )
        xnnpack = (delegate or "").lower() in (DEFAULT, "xnnpack")
        external = delegate is not None and not xnnpack
        if external and not any(suffix in str(delegate) for suffix in (".so", ".dylib")):
            raise UsageError(
                f'the delegate is "xnnpack", "gpu", None or a shared library, not {delegate!r}'
            )
        if request.delegate_options and not external:
            raise UsageError("only a delegate that is loaded from a library takes delegate_options")

        language_model, decoding = (
            recognise(request.model, model) if request.generation else (None, {})
        )

        def read(
            trace: bytes, method: str | None = None, calls: Sequence[int] | None = None
        ) -> Profile:
            profile = read_probe_trace(
                trace, model, model.index_of(method or request.method), calls
            )
            if delegate not in (None, DEFAULT) and all(
                op.kind != DELEGATE_CALL for op in profile.ops
            ):
                raise RunnerError(
                    f"the delegate {delegate} took none of {request.model.name}, which ran on the "
                    "CPU. Check that it supports the model's ops and types, or pass delegate=None."
                )
            return profile

        cutting, several = subgraph.cutting_file(), request.generation or request.in_scenario
        options = {
            "packages": self.modules,
            **_ends(model, index),
            "methods": {
                name: _ends(model, own) for name, own in model.signatures.items() if several
            },
            **decoding,
            "xnnpack": xnnpack,
            "external": external,
            "custom": model.custom_ops,
            "cutting": cutting.name,
        }
        return Plan(
            driver=Path(__file__).with_name("driver.py"),
            modules=[Path(__file__).with_name(name) for name in ("probe.py", "decoder.py")],
            read=read,
            read_calls=read,
            language_model=language_model,
            options=options,
            files=[cutting] if request.dissect else [],
            order=[step.node.id for step in subgraph.steps],
            inputs=subgraph.inputs,
            input_tensors=subgraph.input_tensors,
            output_tensors=subgraph.output_tensors,
        )


def _ends(model: Model, index: int) -> dict[str, Any]:
    subgraph = model.subgraphs[index]
    return {"subgraph": index, "inputs": subgraph.inputs, "outputs": subgraph.outputs}


class TfliteRuntime(LiteRT):
    """The same interpreter under the name that vendor images ship it by."""

    name = "tflite"
    tested_version, oldest_version = "2.14.0", OLDEST["tflite_runtime"]
    modules = ("tflite_runtime",)

    def packages(self, version: str) -> Packages:
        return Packages([f"tflite-runtime=={version}", "numpy<2"])


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [LiteRT(), TfliteRuntime()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    # A protocol buffer has no marker, but this one starts with one of its three fields.
    may_be_proto = trace.head.startswith((b"\x0a", b"\x12", b"\x1a"))
    table = read_proto(held_in_memory(trace.path).read_bytes()) if may_be_proto else None
    if not (table or is_log(trace.text)):
        return None
    trace.takes("benchmark_model's output", "model", "method")
    model = read_model(trace.model, TraceError) if trace.model else None
    graph = model.subgraphs[model.index_of(trace.method)] if model else None
    return read_log("" if table else trace.text, trace.path.name, graph, table)


@hookimpl(specname="edgeperf_read_trace")
def edgeperf_read_micro_log(trace: TraceFile) -> Profile | None:
    if not micro.is_log(trace.text):
        return None
    trace.takes("TFLite Micro's log", "model", "warmup", "unit")
    graph = read_model(trace.model, TraceError).subgraphs[0] if trace.model else None
    return micro.read_log(trace.text, trace.path.name, graph, trace.warmup, trace.unit or "ticks")


@hookimpl(specname="edgeperf_read_trace", trylast=True)
def edgeperf_read_driver_log(trace: TraceFile) -> Profile | None:
    return read_driver_log(trace)
