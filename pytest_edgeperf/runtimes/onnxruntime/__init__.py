"""ONNX Runtime: .onnx models, timed by its own profiler."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_edgeperf.extend import (
    DEFAULT,
    DELEGATE_CALL,
    Artifact,
    Packages,
    Plan,
    Profile,
    Request,
    RunnerError,
    Runtime,
    TraceError,
    TraceFile,
    UsageError,
    after_warmup,
    hookimpl,
)
from pytest_edgeperf.formats.onnx import Graph, external_data, read_graph
from pytest_edgeperf.formats.text import documents
from pytest_edgeperf.runtimes.onnxruntime import driver
from pytest_edgeperf.runtimes.onnxruntime.language_model import configuration_beside, recognise
from pytest_edgeperf.runtimes.onnxruntime.reader import CPU, model_runs, read_events, slimmer

_WEBGPU_BUILDS = ("1.25.0", "1.25.1", "1.27.0")


class OnnxRuntime:
    name = "onnxruntime"
    tested_version, oldest_version = "1.32.0", driver.OLDEST
    sample = Path(__file__).with_name("sample.onnx")
    suffixes = (".onnx", ".ort")
    arguments = frozenset({"custom_ops", "delegate", "delegate_options", "native"})

    def packages(self, version: str) -> Packages:
        return Packages([f"onnxruntime=={version}"])

    def files_beside(self, model: Path, generating: bool) -> list[Artifact]:
        weights = external_data(model) if model.suffix == ".onnx" else []
        return weights + (configuration_beside(model) if generating else [])

    def plan(self, request: Request) -> Plan:
        if isinstance(request.delegate, Artifact):
            raise UsageError("for ONNX Runtime, delegate= is the name of an execution provider")
        on_cpu = request.delegate is None or request.delegate.lower() in (
            DEFAULT,
            "cpu",
            CPU.lower(),
        )
        if on_cpu and request.delegate_options:
            raise UsageError("the CPU provider takes no delegate_options")
        is_flatbuffer = request.model.name.endswith(".ort")
        graph = Graph() if is_flatbuffer else read_graph(request.model, RunnerError)

        language_model, decoding = recognise(request, graph) if request.generation else (None, {})

        def read(
            data: bytes, method: str | None = None, calls: Sequence[int] | None = None
        ) -> Profile:
            profile = _read(data, graph, calls)
            if not on_cpu and all(op.kind != DELEGATE_CALL for op in profile.ops):
                raise RunnerError(
                    f"the provider {request.delegate} took none of {request.model.name}"
                )
            return profile

        provider = CPU if on_cpu else request.delegate
        return Plan(
            Path(driver.__file__),
            read,
            {"provider": provider, **decoding},
            read_calls=read,
            language_model=language_model,
            packages=_with_webgpu if str(provider).lower().startswith("webgpu") else None,
            inputs=graph.feeds,
            input_tensors=graph.input_tensors,
            output_tensors=graph.output_tensors,
        )


def _with_webgpu(version: str) -> Packages:
    """Up to 1.27 it is a build of its own, and since then a plugin, which gives no device times."""
    if version in _WEBGPU_BUILDS:
        return Packages([f"onnxruntime-webgpu=={version}"])
    return Packages([f"onnxruntime=={version}", "onnxruntime-ep-webgpu==0.4.0"])


def _read(data: bytes, graph: Graph, calls: Sequence[int] | None = None) -> Profile:
    line, _, text = data.partition(b"\n")
    facts = json.loads(line)
    try:
        events = json.loads(text, object_hook=slimmer() if calls else None)
    except ValueError as error:
        raise TraceError(
            f"ONNX Runtime wrote a profile that is not JSON ({error}). Older releases do so when "
            "a node has a quote in its name: rename the node, or upgrade."
        ) from error
    if (recorded := len(model_runs(events))) != facts["runs"]:
        raise TraceError(
            f"ONNX Runtime's profiler reached its cap on events and recorded {recorded} of "
            f"{facts['runs']} inferences: lower iterations= and raise rounds="
        )
    return read_events(events, graph, facts["warmup"], facts["partitions"], calls)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [OnnxRuntime()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    if not re.search(r'"cat"\s*:\s*"(Session|Node)"', trace.text):
        return None
    trace.takes("ONNX Runtime's profile", "model", "warmup")
    name = trace.path.name
    (events,) = documents(trace.text, r'\[\s*\{\s*"(cat|args|name|dur|ts|ph)"', name, slimmer())
    after_warmup(len(model_runs(events)), trace.warmup, name)
    graph = read_graph(trace.model, TraceError) if trace.model else Graph()
    return read_events(events, graph, trace.warmup)
