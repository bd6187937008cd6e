"""ExecuTorch: .pte programs, traced with ETDump."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pytest_edgeperf.extend import (
    Argument,
    Packages,
    Plan,
    Profile,
    Request,
    RunnerError,
    Runtime,
    ToolPlan,
    TraceFile,
    UsageError,
    hookimpl,
    suggest,
)
from pytest_edgeperf.formats.flatbuffer import Buffer, mapped
from pytest_edgeperf.runtimes.executorch.etdump import is_etdump
from pytest_edgeperf.runtimes.executorch.etrecord import without_weights
from pytest_edgeperf.runtimes.executorch.inspector import is_inspector_table, read_inspector_table
from pytest_edgeperf.runtimes.executorch.language_model import recognise
from pytest_edgeperf.runtimes.executorch.pte import end_tensors
from pytest_edgeperf.runtimes.executorch.reader import EtdumpReader
from pytest_edgeperf.runtimes.executorch.runner import runner_plan
from pytest_edgeperf.runtimes.executorch.serial import etdump_in_log, etdumps_so_far

_TRACE = "the runtime's ETDump"
_ETRECORD = Argument(
    "etrecord",
    "file",
    "the ETRecord, if it is not beside the model",
    deployed=False,
    beside=".etrecord",
    for_traces=True,
    reduce=without_weights,
)


class ExecuTorch:
    name = "executorch"
    tested_version = "1.6.0"
    sample = Path(__file__).with_name("sample.pte")
    suffixes = (".pte",)
    arguments = (_ETRECORD, "method", "custom_ops", "native", "runner", "runner_args")
    program = "executor_runner"

    def packages(self, version: str) -> Packages:
        # The wheel declares torch, which it runs without, and links libcudart even with no GPU.
        cuda = "nvidia-cuda-runtime>=13,<14; sys_platform == 'linux'"
        return Packages([f"executorch=={version}", "numpy", cuda], with_dependencies=False)

    def firmware(self, request: Request) -> Callable[[str], Sequence[Profile]]:
        reader, name = (
            EtdumpReader(request.model, request.etrecord, RunnerError),
            "the firmware's ETDump",
        )
        read = functools.cache(lambda data: reader.read(data, name, request.method, unit="cycles"))
        return lambda text: list(map(read, etdumps_so_far(text)))

    def plan(self, request: Request) -> Plan | ToolPlan:
        reader = EtdumpReader(request.model, request.etrecord, RunnerError)
        language_model, decoding = (
            recognise(request.model, reader.methods) if request.generation else (None, {})
        )
        alone = "forward" not in reader.methods and (
            request.in_scenario or len(reader.methods) == 1
        )
        name = request.method or (next(iter(reader.methods)) if alone else "forward")
        if name not in reader.methods:
            raise UsageError(
                f"{request.model.name} has no method {name!r}. {suggest(name, reader.methods)}"
            )
        method = reader.methods[name]
        data_files = [file.name for file in request.files if file.name.endswith(".ptd")]
        if len(data_files) > 1:
            raise UsageError("ExecuTorch's Python runtime takes one .ptd file, and files= has more")
        if method.needs_data_file and not data_files:
            raise UsageError(f"{request.model.name} keeps its weights in a .ptd: pass it in files=")
        methods = list(reader.methods) if request.in_scenario else [name]
        inputs = {key: _inputs(reader, key) for key in methods}
        data_file = next(iter(data_files), None)
        if request.runner:
            return runner_plan(request, reader, name, inputs[name], data_file)
        request.refuse("executorch without a runner", "runner_args")
        instructions = (own for key in methods for own in reader.methods[key].instructions.values())
        kernels = sorted({own.name for own in instructions if own.kind == "kernel"})
        options = {"method": name, "inputs": inputs, "data_file": data_file, "kernels": kernels}
        return Plan(
            driver=Path(__file__).with_name("driver.py"),
            read=lambda trace: reader.read(trace, _TRACE, name),
            read_calls=lambda trace, own, calls: reader.read(
                trace, _TRACE, own or name, only=calls
            ),
            options=options | decoding,
            env={"EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT": "executorch"},
            inputs=inputs[name],
            input_tensors=end_tensors(
                reader.methods, "input", [own["name"] for own in inputs[name]]
            ),
            output_tensors=end_tensors(reader.methods, "output", [""] * method.output_count),
            language_model=language_model,
        )


def _inputs(reader: EtdumpReader, method: str) -> list[dict[str, Any]]:
    specs = reader.methods[method].inputs
    names = reader.graphs[method].input_names if method in reader.graphs else []
    names = names if len(names) == len(specs) else [""] * len(specs)
    return [spec | {"name": name} for spec, name in zip(specs, names, strict=True)]


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [ExecuTorch()]


@hookimpl(tryfirst=True)
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    data: Buffer | None
    if is_etdump(trace.head):
        data, unit = mapped(trace.path), trace.unit or "us"
    elif data := etdump_in_log(trace.text, trace.path.name):
        unit = "cycles"
    else:
        return read_inspector_table(trace) if is_inspector_table(trace.text) else None
    trace.takes("an ETDump", "model", "etrecord", "method", "warmup", "unit")
    reader = EtdumpReader(trace.model, trace.etrecord)
    return reader.read(data, trace.path.name, trace.method, trace.warmup, unit)
