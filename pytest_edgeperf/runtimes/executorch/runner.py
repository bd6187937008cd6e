"""Rounds through ExecuTorch's executor_runner."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pytest_edgeperf.extend import (
    ITERATIONS,
    WARMUP,
    Call,
    Profile,
    RawInputs,
    Request,
    RunnerError,
    ToolPlan,
    ToolRound,
    TraceError,
)
from pytest_edgeperf.runtimes.executorch.reader import EtdumpReader

_TRACED = "executor_runner cannot turn tracing off, so the total includes what tracing costs."
_NEEDS = {
    "etdump_path": "build it with -DEXECUTORCH_BUILD_DEVTOOLS=ON "
    "-DEXECUTORCH_ENABLE_EVENT_TRACER=ON",
    "num_executions": "it takes ExecuTorch 0.6 or later",
    "cpu_threads": "it takes ExecuTorch 0.6 or later",
    "inputs": "real inputs take ExecuTorch 1.0 or later",
    "data_path": "a .ptd file takes ExecuTorch 1.1 or later",
    "method_name": "a program with several methods takes ExecuTorch 1.3 or later",
}


def runner_plan(
    request: Request,
    reader: EtdumpReader,
    method: str,
    specs: Sequence[dict[str, Any]],
    data_file: str | None,
) -> ToolPlan:
    request.refuse("executor_runner", "custom_ops", "native", "shapes")
    # It sizes each input by the program, so a dynamic one at its upper bound.
    sized = [spec | {"shape": spec.get("bound", spec["shape"])} for spec in specs]
    inputs = RawInputs(request, sized, "executor_runner")
    files = inputs.files()
    # Older runners lack the newer flags, so each is passed only where it matters.
    flags = [f"--cpu_threads={request.threads}"]
    flags += [f"--method_name={method}"] if len(reader.methods) > 1 else []
    flags += [f"--data_path={data_file}"] if data_file else []
    flags += [f"--inputs={','.join(file.name for file in files)}"] if files else []
    warmup = 1 + (WARMUP if request.warmup is None else request.warmup)

    def one_round(run: ToolRound, call: Call) -> Profile:
        count = warmup + (run.iterations or ITERATIONS)
        own = [f"--model_path={run.model}", f"--etdump_path={run.output}"]
        try:
            output = call([*own, f"--num_executions={count}", *flags], {})
        except RunnerError as error:
            unknown = re.findall(r"unknown command line flag '-*(\w+)'", str(error))
            if advice := [f"It has no --{own}: {_NEEDS[own]}." for own in unknown if own in _NEEDS]:
                raise TraceError(" ".join(["the runner cannot be used.", *advice])) from error
            raise
        if not output.file:
            raise TraceError(f"the runner wrote no ETDump: {_NEEDS['etdump_path']}.")
        profile = reader.read(output.file, "the runner's ETDump", method, warmup)
        return replace(profile, inputs=inputs.described, notes=(*profile.notes, _TRACED))

    return ToolPlan(one_round, files, libraries=["*executorch*"])
