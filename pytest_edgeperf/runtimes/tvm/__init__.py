"""Apache TVM: libraries from export_library."""

import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from pytest_edgeperf.extend import (
    DEFAULT,
    Packages,
    Plan,
    Profile,
    Request,
    RunnerError,
    Runtime,
    Samples,
    TraceFile,
    UsageError,
    hookimpl,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.machine import machine_of
from pytest_edgeperf.runtimes.tvm.kernels import kernel_ops
from pytest_edgeperf.runtimes.tvm.reports import read_report


class Tvm:
    name = "tvm"
    tested_version = "0.27.0.post1"
    sample = "tvm"
    suffixes = (".so",)
    arguments = frozenset({"method", "custom_ops", "delegate", "native"})

    def packages(self, version: str) -> Packages:
        # 0.25 sets no upper bound on its FFI package, and fails to import with a later one.
        ffi = ["apache-tvm-ffi==0.1.12"] if version.startswith("0.25.") else []
        return Packages([f"apache-tvm=={version}", *ffi])

    def plan(self, request: Request) -> Plan:
        if not isinstance(request.delegate, str):
            raise UsageError("TVM's back ends are compiled in: delegate= can only name one of them")
        asked = [] if request.delegate == DEFAULT else [request.delegate]

        def read(data: bytes) -> Profile:
            profile = _read(data, asked)
            if asked and all(op.delegate != asked[0].replace("-", "_") for op in profile.ops):
                raise RunnerError(f"{request.model.name} made no call into the back end {asked[0]}")
            return profile

        return Plan(
            driver=Path(__file__).with_name("driver.py"),
            read=read,
            # Left to bind its threads, TVM overrides the board's `cpus`.
            env={"TVM_BIND_THREADS": "0"},
            machine=machine_of(request.model),
        )


def _read(data: bytes, back_ends: list[str]) -> Profile:
    trace = json.loads(data)
    runs = trace["runs"]
    alike = defaultdict(list)
    for index, calls in enumerate(runs):
        alike[tuple(name for name, _ in calls)].append(index)
    # Shapes are recorded once, by position, so they hold only if every inference went one way.
    shapes = [tuple(map(tuple, each)) for each in trace["shapes"] if len(alike) == 1]
    recorded = CallTimes(len(runs))
    for names, indices in alike.items():
        times = np.array([[ns for _, ns in runs[index]] for index in indices]) / 1000
        calls = zip(names, itertools.chain(shapes, itertools.repeat(())), strict=False)
        for column, op in enumerate(kernel_ops(calls, back_ends)):
            recorded.add(op, indices, times[:, column])
    totals = Samples.of(np.array(trace["totals"]) / 1000) if "totals" in trace else None
    return Profile(runtime="tvm", ops=recorded.ops(), total=None, traced_total=totals)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [Tvm()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    return read_report(trace)
