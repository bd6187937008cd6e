"""Arm NN, through its ExecuteNetwork."""

from dataclasses import replace

from pytest_edgeperf.extend import (
    DEFAULT,
    DELEGATE_CALL,
    FIRST_INFERENCE,
    OPERATOR_CALL,
    Call,
    Profile,
    RawInputs,
    Request,
    RunnerError,
    Runtime,
    Samples,
    ToolPlan,
    ToolRound,
    TraceError,
    TraceFile,
    UsageError,
    after_warmup,
    hookimpl,
    listed,
    suggest,
)
from pytest_edgeperf.formats.tflite import read_model
from pytest_edgeperf.runtimes.armnn.reader import is_output, logged_times, read_output

# The profiler's cost grows faster than the number of iterations.
_ITERATIONS = 20
_MODES = ("parser", "delegate", "opaquedelegate")
_SWITCHES = {"fast_math": "--enable-fast-math", "fp16": "--fp16-turbo-mode"}
_NAME = "ExecuteNetwork's output"


class ArmNN:
    name = "armnn"
    program = "ExecuteNetwork"
    suffixes = (".armnn",)
    arguments = frozenset({"runner", "runner_args", "delegate", "delegate_options"})

    def plan(self, request: Request) -> ToolPlan:
        if not request.runner:
            raise UsageError("armnn needs runner=: ExecuteNetwork, its folder or its archive")
        if not isinstance(request.delegate, str):
            raise UsageError('for armnn, delegate= names back ends, such as "GpuAcc,CpuAcc"')
        asked = "CpuAcc,CpuRef" if request.delegate == DEFAULT else request.delegate
        backends = [name.strip() for name in asked.split(",")]
        flags = ["-c", ",".join(backends), "-N", "--number-of-threads", str(request.threads)]
        flags += _option_flags(dict(request.delegate_options))
        model, inputs, files = None, None, []
        if request.model.name.endswith(".tflite"):
            model = read_model(request.model, RunnerError)
            specs = model.subgraphs[0].inputs
            inputs = RawInputs(request, specs, "ExecuteNetwork")
            for spec, array in zip(specs, inputs.arrays, strict=True):
                if list(array.shape) != list(spec["stored_shape"]):
                    raise UsageError(
                        f"ExecuteNetwork cannot resize a .tflite, whose input {spec['name']!r} has "
                        f"shape {list(spec['stored_shape'])}, not {list(array.shape)}: export the "
                        "model with that shape"
                    )
            if files := inputs.files(as_text=True):
                flags += ["-d", ",".join(file.name for file in files)]
        else:
            request.refuse("ExecuteNetwork with a model other than .tflite", "samples", "shapes")
        warmup = 1 + (request.warmup or 0)

        def one_round(run: ToolRound, call: Call) -> Profile:
            own = ["-m", run.model, "-I", str(warmup + (run.iterations or _ITERATIONS)), *flags]
            log = call(own, {}).log
            if "opaquedelegate" in flags and "ArmNN v33.0." in log:
                raise TraceError(
                    "the opaque delegate of Arm NN 23.08 ignores the back ends and all other "
                    'options: use mode="delegate", or a later release'
                )
            times = logged_times(log, _NAME)
            profile = read_output(call([*own, "-e"], {}).log, _NAME, model, warmup)
            return replace(
                profile.with_metrics({FIRST_INFERENCE: Samples.of(times[:1])}),
                total=Samples.of(times[after_warmup(len(times), warmup, _NAME)]),
                inputs=inputs.described if inputs else None,
                software={},
                incidents=_fallbacks(profile, backends[0]),
            )

        return ToolPlan(one_round, files, libraries=["*armnn*", "*tensorflow*", "*[lL]ite[rR]t*"])


def _option_flags(options: dict[str, str]) -> list[str]:
    mode = options.pop("mode", "parser")
    if mode not in _MODES:
        raise UsageError(f"armnn has no mode {mode!r}. {suggest(mode, _MODES)}")
    for key, value in options.items():
        if key not in _SWITCHES or value not in ("true", "false"):
            raise UsageError(
                f"armnn's delegate_options are mode, and fast_math and fp16 as True or False, not "
                f"{key}={value}. Other flags go in runner_args."
            )
    return ["-T", mode, *(_SWITCHES[key] for key, value in options.items() if value == "true")]


def _fallbacks(profile: Profile, wanted: str) -> tuple[str, ...]:
    """Arm NN moves to the next back end without a word."""
    layers = [op for op in profile.ops if op.kind != DELEGATE_CALL and op.samples]
    strays = [op for op in layers if (op.delegate or "").lower() != wanted.lower()]
    places = " and ".join(dict.fromkeys(str(op.delegate) for op in strays))
    if strays and len(strays) == len(layers):
        raise TraceError(f"{wanted} took none of the model, which fell back to {places}")
    left = [op for op in profile.ops if op.kind == OPERATOR_CALL and not op.samples]
    reports = {f"Fell back from {wanted} to {places}": strays, "Left to TFLite": left}
    return tuple(f"{title}: {listed(ops)}." for title, ops in reports.items() if ops)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [ArmNN()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    # benchmark_model can load Arm NN as a delegate, and then its table is the profile.
    if not is_output(trace.text) or "times called" in trace.text:
        return None
    trace.takes(_NAME, "model", "warmup")
    model = read_model(trace.model, TraceError) if trace.model else None
    return read_output(trace.text, trace.path.name, model, trace.warmup)
