"""Rounds through benchmark_model."""

import re
from dataclasses import replace

from pytest_edgeperf.extend import (
    DEFAULT,
    DELEGATE_CALL,
    DELEGATE_OP,
    FIRST_INFERENCE,
    ITERATIONS,
    LOAD_TIME,
    OPERATOR_CALL,
    PEAK_MEMORY,
    WARMUP,
    Artifact,
    Call,
    Op,
    Profile,
    RawInputs,
    Request,
    Samples,
    ToolPlan,
    ToolRound,
    TraceError,
    UsageError,
    local_name,
)
from pytest_edgeperf.formats.text import lines_with
from pytest_edgeperf.formats.tflite import Subgraph
from pytest_edgeperf.runtimes.litert.benchmark import log
from pytest_edgeperf.runtimes.litert.benchmark.table import has_table
from pytest_edgeperf.runtimes.litert.driver import cut
from pytest_edgeperf.runtimes.litert.vivante import DRIVER_ENV

# It can load Arm NN as a delegate.
_LIBRARIES = ("*tensorflow*", "*[lL]ite[rR]t*", "*armnn*")
_OLD_DELEGATES = ("xnnpack", "gpu", "nnapi", "hexagon")
_NEW_DELEGATES = ("xnnpack", "gpu", "npu")


class BenchmarkModel:
    def __init__(self, request: Request, graph: Subgraph) -> None:
        request.refuse("benchmark_model", "custom_ops", "native")
        self._request, self._graph = request, graph
        self._inputs = RawInputs(request, graph.inputs, "benchmark_model")
        self._files = self._inputs.files()
        self._delegate = None if request.delegate is None else local_name(request.delegate)
        self._external = ".so" in (self._delegate or "")
        if not self._external:
            self._delegate = self._delegate and self._delegate.lower()
            if self._delegate not in (None, DEFAULT, *_OLD_DELEGATES, *_NEW_DELEGATES):
                raise UsageError(
                    'with benchmark_model the delegate is "xnnpack", "gpu", "nnapi", "hexagon", '
                    f'"npu", None or a shared library, not {request.delegate!r}'
                )
        self.order = [step.node.id for step in graph.steps]

    def plan(self) -> ToolPlan:
        return ToolPlan(
            self._round, self._files, wants_help=True, dissector=self, libraries=_LIBRARIES
        )

    def prefix(self, count: int) -> Artifact:
        with self._request.model.open() as file:
            model = bytearray(file.read())
        cut(model, self._graph.cutting, count)
        return Artifact.from_bytes(f"prefix-{count}.tflite", bytes(model))

    def time(self, run: ToolRound, call: Call, count: int, delegated: list[int]) -> float | None:
        graph = replace(self._graph, steps=self._graph.steps[:count])
        text = self._log(run, call, traced=True, whole=False)
        top = log.read_log(text, "its log", graph).children[None]
        on_cpu = {node.id for op in top if op.kind == OPERATOR_CALL for node in op.nodes}
        if on_cpu != set(self.order[:count]) - {self.order[index] for index in delegated}:
            return None
        parts = (op.samples for op in top if op.kind != OPERATOR_CALL and op.samples)
        return sum(samples.statistic("mean") for samples in parts)

    def _round(self, run: ToolRound, call: Call) -> Profile:
        plain, text = self._log(run, call, traced=False), self._log(run, call, traced=True)
        if not has_table(text):
            raise TraceError("benchmark_model printed no table of ops, although it was asked to")
        profile = log.read_log(text, "benchmark_model's log", self._graph)
        self._check_delegate(profile, text)
        if self._request.driver_log and all(op.parent is None for op in profile.ops):
            raise TraceError("the Vivante driver logged no layer times for a single partition")
        figures = log.timings(plain)
        # LiteRT's headline has only two decimals of a millisecond.
        if not figures["total"] or not (total := log.regular_runs(plain)):
            raise TraceError("benchmark_model's log ends before its timings")
        profile = replace(
            profile,
            total=total,
            inputs=self._inputs.described,
        ).with_metrics({m: figures[m.name] for m in (LOAD_TIME, FIRST_INFERENCE, PEAK_MEMORY)})
        return self._as_one_partition(profile) if self._request.dissect else profile

    def _check_delegate(self, profile: Profile, text: str) -> None:
        took = {op.delegate or "" for op in profile.ops if op.kind != OPERATOR_CALL}
        if self._delegate != "xnnpack":
            took = {name for name in took if "xnnpack" not in name.lower()}
        idle = lines_with(log.IDLE_DELEGATE, text)
        if not profile.ops and self._delegate not in (None, DEFAULT, "xnnpack"):
            # The rows of a loop cannot be timed, but they still show who ran them.
            took = set(re.findall(r"DISPATCH_OP|LITERT_[A-Z]+|TfLiteGpuDelegate", text))
        if (
            self._delegate not in (None, DEFAULT)
            and not took
            and (idle or profile.ops or self._delegate != "xnnpack")
        ):
            raise TraceError(
                f"the delegate {self._delegate} took none of the model, which ran on the CPU. "
                + " ".join(idle)
            )

    def _as_one_partition(self, profile: Profile) -> Profile:
        """Dissection needs a partition, and XNNPACK and the GPU list only their events."""
        loose = [op for op in profile.children[None] if op.kind == DELEGATE_OP]
        if not loose or any(op.kind == DELEGATE_CALL for op in profile.ops):
            return profile
        on_cpu = [op for op in profile.ops if op.kind == OPERATOR_CALL]
        taken = {node.id for op in on_cpu for node in op.nodes}
        partition = Op(
            id="delegated",
            kind=DELEGATE_CALL,
            op=loose[0].delegate or "delegate",
            category="other",
            delegate=loose[0].delegate,
            nodes=tuple(step.node for step in self._graph.steps if step.node.id not in taken),
            samples=Samples.summed([op.samples for op in loose if op.samples]),
        )
        note = "benchmark_model lists no partitions of this delegate, so they are shown as one."
        return replace(profile, ops=(partition, *on_cpu), notes=(*profile.notes, note))

    def _log(self, run: ToolRound, call: Call, traced: bool, whole: bool = True) -> str:
        request, new = self._request, "--use_profiler" in run.help
        flags = {
            "graph": run.model,
            "num_threads": request.threads,
            "num_runs": run.iterations or ITERATIONS,
            "min_secs": 0,
            "warmup_runs": 1 + (WARMUP if request.warmup is None else request.warmup),
            "warmup_min_secs": 0,
        }
        if request.method and whole:
            flags["signature_to_run_for"] = request.method
        if traced and new:
            flags["use_profiler"] = "true"
        elif traced:
            flags["enable_op_profiling"] = "true"
            flags["max_profiling_buffer_entries"] = 1024 + 16 * len(self.order)
        flags |= self._input_flags(new) | self._delegate_flags(new, run.help)
        env = DRIVER_ENV if traced and whole and request.driver_log else {}
        text = call([f"--{name}={value}" for name, value in flags.items()], env).log
        if ignored := lines_with("Unconsumed cmdline flags", text):
            raise TraceError(f"benchmark_model ignored a flag: {ignored[0]}")
        log.check_log(text, "benchmark_model's log")
        return text

    def _input_flags(self, new: bool) -> dict[str, str]:
        if not self._files:
            return {}
        if new:
            raise UsageError("LiteRT's benchmark_model makes its own inputs, and takes no shapes")
        names = [spec["tensor"] for spec in self._graph.inputs]
        # In this one flag, a colon in a name is written twice.
        pairs = (
            f"{n.replace(':', '::')}:{f.name}" for n, f in zip(names, self._files, strict=True)
        )
        return {
            "input_layer": ",".join(names),
            "input_layer_shape": self._inputs.shapes(),
            "input_layer_value_files": ",".join(pairs),
        }

    def _delegate_flags(self, new: bool, usage: str) -> dict[str, str]:
        name, options = self._delegate, dict(self._request.delegate_options)
        if new and name not in (DEFAULT, *_NEW_DELEGATES):
            raise UsageError(
                f'LiteRT\'s benchmark_model has "xnnpack", "gpu" and "npu", not {name}'
            )
        if self._external:
            if any(re.search("[:;]", key + value) for key, value in options.items()):
                raise UsageError("benchmark_model takes no colon or semicolon in delegate_options")
            joined = ";".join(f"{key}:{value}" for key, value in options.items())
            options = {"external_delegate_options": joined} if joined else {}
            options["external_delegate_path"] = str(name)
        elif name not in (None, DEFAULT):
            options["use_cpu" if new and name == "xnnpack" else f"use_{name}"] = "true"
        # Left on, XNNPACK would take what the delegate left, and so hide a fallback.
        has_xnnpack = "--use_xnnpack" in usage or "--num_runs" not in usage
        if not new and has_xnnpack and name not in (DEFAULT, "xnnpack"):
            options["use_xnnpack"] = "false"
        return options
