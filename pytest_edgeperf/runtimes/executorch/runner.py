"""Rounds through ExecuTorch's executor_runner."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pytest_edgeperf.extend import (
    ITERATIONS,
    WARMUP,
    Call,
    InputSpec,
    Profile,
    RawInputs,
    Request,
    RunnerError,
    ToolOutput,
    ToolPlan,
    ToolRound,
    TraceError,
)
from pytest_edgeperf.runtimes.executorch.program import largest_shape
from pytest_edgeperf.runtimes.executorch.reader import EtdumpReader

_ALWAYS_TRACED_NOTE = (
    "executor_runner cannot turn tracing off, so the total includes what tracing costs."
)
# By flag, what to tell a user whose runner lacks it.
_ADVICE = {
    "etdump_path": (
        "build it with -DEXECUTORCH_BUILD_DEVTOOLS=ON -DEXECUTORCH_ENABLE_EVENT_TRACER=ON"
    ),
    "num_executions": "it takes ExecuTorch 0.6 or later",
    "cpu_threads": "it takes ExecuTorch 0.6 or later",
    "inputs": "real inputs take ExecuTorch 1.0 or later",
    "data_path": "a .ptd file takes ExecuTorch 1.1 or later",
    "method_name": "a program with several methods takes ExecuTorch 1.3 or later",
}
# ERROR: unknown command line flag 'etdump_path'
_UNKNOWN_FLAG = re.compile(r"unknown command line flag '-*(\w+)'")


def runner_plan(
    request: Request,
    reader: EtdumpReader,
    method: str,
    specs: Sequence[InputSpec],
    data_file: str | None,
) -> ToolPlan:
    """Return the plan that runs a method with executor_runner.

    `specs` describes the method's inputs, and `data_file` is the name of its .ptd, if it has one.
    """
    request.refuse("executor_runner", "custom_ops", "native", "shapes")
    inputs = RawInputs(request, [_at_largest(spec) for spec in specs], "executor_runner")
    input_files = inputs.files()

    # Older runners lack the newer flags, so each is passed only where it matters.
    flags = [f"--cpu_threads={request.threads}"]
    if len(reader.methods) > 1:
        flags.append(f"--method_name={method}")
    if data_file:
        flags.append(f"--data_path={data_file}")
    if input_files:
        flags.append(f"--inputs={','.join(file.name for file in input_files)}")

    warmup = WARMUP if request.warmup is None else request.warmup
    # The first inference is a figure of its own, and comes before the warm-up.
    left_out = 1 + warmup

    def run_round(tool_round: ToolRound, call: Call) -> Profile:
        executions = left_out + (tool_round.iterations or ITERATIONS)
        arguments = [
            f"--model_path={tool_round.model}",
            f"--etdump_path={tool_round.output}",
            f"--num_executions={executions}",
            *flags,
        ]
        output = _call_runner(call, arguments)
        if not output.file:
            raise TraceError(f"the runner wrote no ETDump: {_ADVICE['etdump_path']}.")
        profile = reader.read(output.file, "the runner's ETDump", method, warmup=left_out)
        notes = (*profile.notes, _ALWAYS_TRACED_NOTE)
        return replace(profile, inputs=inputs.described, notes=notes)

    return ToolPlan(run_round, input_files, libraries=["*executorch*"])


def _at_largest(spec: InputSpec) -> InputSpec:
    """Return an input as the runner sizes it: by the program, so a dynamic one at its bound."""
    sized = spec.copy()
    sized["shape"] = list(largest_shape(spec))
    return sized


def _call_runner(call: Call, arguments: Sequence[str]) -> ToolOutput:
    """Run the runner once. Raise TraceError, with advice, if it lacks one of the flags."""
    try:
        return call(arguments, {})
    except RunnerError as error:
        advice = []
        for flag in _UNKNOWN_FLAG.findall(str(error)):
            if flag in _ADVICE:
                advice.append(f"It has no --{flag}: {_ADVICE[flag]}.")
        if not advice:
            raise
        raise TraceError(f"the runner cannot be used. {' '.join(advice)}") from error
