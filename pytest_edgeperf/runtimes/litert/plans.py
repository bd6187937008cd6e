"""The plans that run a model through the agent: on the interpreter, or on LiteRT's GPU."""

import json
from collections.abc import Sequence
from pathlib import Path

from pytest_edgeperf.extend import (
    DEFAULT,
    DELEGATE_CALL,
    Artifact,
    Plan,
    Profile,
    Request,
    RunnerError,
    UsageError,
)
from pytest_edgeperf.formats.tflite import Model
from pytest_edgeperf.runtimes.litert.gpu_reader import read_events
from pytest_edgeperf.runtimes.litert.language_model import recognise_language_model
from pytest_edgeperf.runtimes.litert.lite_messages import GpuOptions, Method, Options
from pytest_edgeperf.runtimes.litert.reader import read_probe_trace

_FOLDER = Path(__file__).parent
#: The files that each driver imports from beside itself.
_INTERPRETER_MODULES = (
    "decoder.py",
    "lite_custom_ops.py",
    "lite_messages.py",
    "lite_prefix.py",
    "lite_session.py",
    "lite_structs.py",
    "probe.py",
)
_GPU_MODULES = ("lite_gpu_api.py", "lite_messages.py")


def interpreter_plan(
    request: Request, model: Model, subgraph_index: int, packages: Sequence[str]
) -> Plan:
    """Return the plan for the interpreter of the first of `packages` that the board has."""
    graph = model.subgraphs[subgraph_index]
    delegate = request.delegate.name if isinstance(request.delegate, Artifact) else request.delegate
    uses_xnnpack = delegate is not None and delegate.lower() in (DEFAULT, "xnnpack")
    loads_library = delegate is not None and not uses_xnnpack
    if loads_library and not _is_library_name(str(delegate)):
        raise UsageError(
            f'the delegate is "xnnpack", "gpu", None or a shared library, not {delegate!r}'
        )
    if request.delegate_options and not loads_library:
        raise UsageError("only a delegate that is loaded from a library takes delegate_options")

    language_model = None
    decoder_options = None
    if request.generation:
        language_model, decoder_options = recognise_language_model(request.model, model)

    methods = {}
    if request.generation or request.in_scenario:
        methods = {name: _method(model, index) for name, index in model.signatures.items()}

    def read(
        trace: bytes, method: str | None = None, calls: Sequence[int] | None = None
    ) -> Profile:
        profile = read_probe_trace(trace, model, model.index_of(method or request.method), calls)
        _check_delegate_ran(profile, delegate, request.model.name)
        return profile

    cutting_file = graph.cutting_file()
    options = Options(
        packages=list(packages),
        method=_method(model, subgraph_index),
        methods=methods,
        decoder=decoder_options,
        uses_xnnpack=uses_xnnpack,
        loads_delegate=loads_library,
        custom_op_names=model.custom_ops,
        cutting_file=cutting_file.name,
    )
    return Plan(
        driver=_FOLDER / "driver.py",
        modules=[_FOLDER / name for name in _INTERPRETER_MODULES],
        read=read,
        read_calls=read,
        language_model=language_model,
        options=options,
        files=[cutting_file] if request.dissect else [],
        order=[step.node.id for step in graph.steps],
        inputs=graph.inputs,
        input_tensors=graph.input_tensors,
        output_tensors=graph.output_tensors,
    )


def gpu_plan(request: Request, model: Model, subgraph_index: int) -> Plan:
    """Return the plan for LiteRT's GPU accelerator."""
    if request.dissect:
        raise UsageError("the GPU's kernels are timed one by one, so it has no use for dissect=")
    request.refuse("LiteRT on the GPU", "custom_ops", "delegate_options")
    if request.generation:
        raise UsageError("LiteRT can generate only on the CPU and on delegates from a library")
    graph = model.subgraphs[subgraph_index]

    def read(trace: bytes) -> Profile:
        return read_events(json.loads(trace), graph, request.model.name)

    options = GpuOptions(
        inputs=graph.inputs,
        results=graph.results,
        signature_index=_signature_index(model, subgraph_index),
    )
    return Plan(
        driver=_FOLDER / "gpu_driver.py",
        modules=[_FOLDER / name for name in _GPU_MODULES],
        read=read,
        options=options,
        inputs=graph.inputs,
        input_tensors=graph.input_tensors,
        output_tensors=graph.output_tensors,
    )


def _is_library_name(name: str) -> bool:
    return ".so" in name or ".dylib" in name


def _method(model: Model, subgraph_index: int) -> Method:
    graph = model.subgraphs[subgraph_index]
    return Method(subgraph=subgraph_index, inputs=graph.inputs, outputs=graph.outputs)


def _signature_index(model: Model, subgraph_index: int) -> int:
    """Return the place of a subgraph's signature among the model's, or 0 if it has none."""
    for place, index in enumerate(model.signatures.values()):
        if index == subgraph_index:
            return place
    return 0


def _check_delegate_ran(profile: Profile, delegate: str | None, model_name: str) -> None:
    """Raise RunnerError if the user asked for a delegate that took no node."""
    if delegate in (None, DEFAULT):
        return
    if not any(op.kind == DELEGATE_CALL for op in profile.ops):
        raise RunnerError(
            f"the delegate {delegate} took none of {model_name}, which ran on the "
            "CPU. Check that it supports the model's ops and types, or pass delegate=None."
        )
