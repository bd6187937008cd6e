"""TFLite and LiteRT: .tflite models, timed through a probe delegate."""

from pathlib import Path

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
from pytest_edgeperf.formats.tflite import read_model
from pytest_edgeperf.runtimes.litert.benchmark.log import is_log, read_log
from pytest_edgeperf.runtimes.litert.benchmark.runner import BenchmarkModel
from pytest_edgeperf.runtimes.litert.benchmark.table import read_proto
from pytest_edgeperf.runtimes.litert.driver import OLDEST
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

    def plan(self, request: Request) -> Plan | ToolPlan:
        model = read_model(request.model, RunnerError)
        index = model.index_of(request.method)
        subgraph = model.subgraphs[index]
        if request.runner:
            return BenchmarkModel(request, subgraph).plan()
        request.refuse(f"{self.name} without a runner", "runner_args", "driver_log")
        delegate = (
            request.delegate.name if isinstance(request.delegate, Artifact) else request.delegate
        )
        xnnpack = (delegate or "").lower() in (DEFAULT, "xnnpack")
        external = delegate is not None and not xnnpack
        if external and not any(suffix in str(delegate) for suffix in (".so", ".dylib")):
            raise UsageError(
                f'the delegate is "xnnpack", None or a shared library, not {delegate!r}'
            )
        if request.delegate_options and not external:
            raise UsageError("only a delegate that is loaded from a library takes delegate_options")

        def read(trace: bytes) -> Profile:
            profile = read_probe_trace(trace, model, index)
            if delegate not in (None, DEFAULT) and all(
                op.kind != DELEGATE_CALL for op in profile.ops
            ):
                raise RunnerError(
                    f"the delegate {delegate} took none of {request.model.name}, which ran on the "
                    "CPU. Check that it supports the model's ops and types, or pass delegate=None."
                )
            return profile

        cutting = subgraph.cutting_file()
        options = {
            "packages": self.modules,
            "subgraph": index,
            "inputs": subgraph.inputs,
            "outputs": subgraph.outputs,
            "xnnpack": xnnpack,
            "external": external,
            "custom": model.custom_ops,
            "cutting": cutting.name,
        }
        return Plan(
            driver=Path(__file__).with_name("driver.py"),
            modules=[Path(__file__).with_name("probe.py")],
            read=read,
            options=options,
            files=[cutting] if request.dissect else [],
            order=[step.node.id for step in subgraph.steps],
            inputs=subgraph.inputs,
            input_tensors=subgraph.input_tensors,
            output_tensors=subgraph.output_tensors,
        )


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


@hookimpl(specname="edgeperf_read_trace", trylast=True)
def edgeperf_read_driver_log(trace: TraceFile) -> Profile | None:
    return read_driver_log(trace)
