"""TensorRT, through its trtexec."""

import hashlib
import posixpath
import re
from dataclasses import replace

from pytest_edgeperf.extend import (
    ITERATIONS,
    Call,
    Profile,
    RawInputs,
    Request,
    RunnerError,
    Runtime,
    ToolPlan,
    ToolRound,
    TraceError,
    TraceFile,
    UsageError,
    hookimpl,
)
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.formats.onnx import read_graph
from pytest_edgeperf.formats.text import cleaned
from pytest_edgeperf.runtimes.tensorrt.reader import is_output, read_output

_NAME = "trtexec's output"
_BUILD_SECONDS = 3 * 3600
_NO_ENGINE = re.compile(
    r"Error opening engine file|deseriali[sz]|[Ee]ngine (creation|set up) failed"
)


class TensorRT:
    name = "tensorrt"
    program = "trtexec"
    suffixes = (".engine", ".plan", ".trt")
    arguments = frozenset({"runner", "runner_args"})

    def plan(self, request: Request) -> ToolPlan:
        if not request.runner:
            raise UsageError('tensorrt needs runner=: on a Jetson, "/usr/src/tensorrt/bin/trtexec"')
        if request.warmup is not None:
            raise UsageError('trtexec warms up by time: pass runner_args=["--warmUp=500"], in ms')
        request.refuse("trtexec", "threads")
        return _Trtexec(request).plan


class _Trtexec:
    def __init__(self, request: Request) -> None:
        self._request, self._graph = request, None
        self._inputs, self._shapes, self._values, files = None, [], [], []
        if request.model.name.endswith(".onnx"):
            self._graph = read_graph(request.model, RunnerError)
            self._inputs = RawInputs(request, self._graph.feeds, "trtexec")
            files, names = self._inputs.files(), [f"'{own['name']}'" for own in self._graph.feeds]
            shapes = ("x".join(map(str, array.shape)) for array in self._inputs.arrays)
            if any(not isinstance(n, int) for own in self._graph.feeds for n in own["shape"]):
                self._shapes = [
                    f"--shapes={','.join(map(':'.join, zip(names, shapes, strict=True)))}"
                ]
            if files:
                pairs = zip(names, (file.name for file in files), strict=True)
                self._values = [f"--loadInputs={','.join(map(':'.join, pairs))}"]
        else:
            request.refuse(
                "trtexec with an engine, whose inputs go in runner_args,", "samples", "shapes"
            )
        self.plan = ToolPlan(
            self._round, files, wants_help=True, libraries=["*nvinfer*", "*cudnn*"]
        )

    def _round(self, run: ToolRound, call: Call) -> Profile:
        if "--timingCacheFile" not in run.help:
            raise TraceError("this trtexec is not supported: it takes TensorRT 8.0 or later")
        version = "".join(re.findall(r"\[TensorRT (v\d+)\]", run.help)[:1])
        key = repr((version, self._shapes, self._request.runner_args)).encode()
        engine = (
            f"edgeperf-{hashlib.sha256(key).hexdigest()[:16]}.engine" if self._graph else run.model
        )
        flags = [
            f"--loadEngine={engine}",
            f"--iterations={run.iterations or ITERATIONS}",
            "--duration=0",
        ]
        flags += ["--dumpProfile", "--separateProfileRun", f"--exportTimes={run.output}"]
        flags += self._shapes + self._values
        try:
            output = call(flags, {})
        except RunnerError as error:
            if not (self._graph and _NO_ENGINE.search(str(error))):
                raise
            # With one cache of timings, two models get the same kernels for the same layers.
            cache = posixpath.normpath(f"{run.output}/../../tensorrt-{version}.timings")
            only = "--skipInference" if "--skipInference" in run.help else "--buildOnly"
            build = [
                f"--onnx={run.model}",
                f"--saveEngine={engine}",
                f"--timingCacheFile={cache}",
                only,
            ]
            call(build + self._shapes, {}, _BUILD_SECONDS)
            output = call(flags, {})
        profile = read_output(
            f"{output.log}\n{output.file.decode(errors='replace')}", _NAME, self._graph
        )
        if not (profile.total and profile.ops):
            raise TraceError("trtexec did not report both its GPU compute time and its layers")
        return replace(profile, inputs=self._inputs.described if self._inputs else None)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [TensorRT()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    text = trace.text
    if trace.path.is_dir():
        files = (held_in_memory(path) for path in sorted(trace.path.glob("*.json")))
        texts = (cleaned(path.read_text("utf-8-sig", "replace")) for path in files)
        text = "\n".join(filter(is_output, texts))
    if not is_output(text):
        return None
    trace.takes(_NAME, "model")
    return read_output(
        text, trace.path.name, read_graph(trace.model, TraceError) if trace.model else None
    )
