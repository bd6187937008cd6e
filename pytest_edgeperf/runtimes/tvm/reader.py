"""A Profile from the trace that the driver took."""

import json
from collections import defaultdict

import numpy as np

from pytest_edgeperf.extend import Profile, Samples, Shapes
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.runtimes.tvm.driver import Trace
from pytest_edgeperf.runtimes.tvm.kernels import kernel_ops

_NANOSECONDS_PER_MICROSECOND = 1000


def read_driver_trace(data: bytes, back_end: str | None) -> Profile:
    """Read one round. `back_end` is one that the user named, to look for beside the known ones."""
    trace: Trace = json.loads(data)
    runs = trace["runs"]
    # The indices of the runs that called the same kernels in the same order, by those kernels.
    alike_runs = defaultdict(list)
    for index, calls in enumerate(runs):
        kernels = tuple(kernel for kernel, _ in calls)
        alike_runs[kernels].append(index)
    # Shapes are recorded once, by position, so they hold only if every inference went one way.
    recorded_shapes = trace["shapes"] if len(alike_runs) == 1 else []

    call_times = CallTimes(len(runs))
    for kernels, indices in alike_runs.items():
        # A row for each run, and a column for each call.
        nanoseconds = np.array([_durations(runs[index]) for index in indices])
        times = nanoseconds / _NANOSECONDS_PER_MICROSECOND
        shapes = [_shapes_at(recorded_shapes, column) for column in range(len(kernels))]
        ops = kernel_ops(zip(kernels, shapes, strict=True), back_end)
        for column, op in enumerate(ops):
            call_times.add(op, indices, times[:, column])

    traced_total = None
    if trace["totals"] is not None:
        traced_total = Samples.of(np.array(trace["totals"]) / _NANOSECONDS_PER_MICROSECOND)
    return Profile(runtime="tvm", ops=call_times.ops(), total=None, traced_total=traced_total)


def _durations(calls: list[tuple[str, float]]) -> list[float]:
    return [nanoseconds for _, nanoseconds in calls]


def _shapes_at(recorded_shapes: list[list[list[int]]], position: int) -> Shapes:
    """Return the shapes of the arguments of the call at this position, if they were recorded."""
    if position >= len(recorded_shapes):
        return ()
    return tuple(tuple(shape) for shape in recorded_shapes[position])
