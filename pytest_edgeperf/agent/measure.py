"""One round: load, warm up and time the model, then do the same with tracing on."""

from __future__ import annotations

import gc
import io
import math
import resource
import sys
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import numpy as np

from .inputs import describe, input_sets

if TYPE_CHECKING:
    from .protocol import Array, Driver, Session

# Left to itself a round takes the larger count, or fewer if that would outlast the time in us.
_WARMUP = (1, 5, 250_000)
_ITERATIONS = (5, 30, 500_000)
# An inference this long averages out its own noise, and warms itself up.
_SLOW, _SLOW_ITERATIONS = 500_000, 2


def perform(driver: Driver, job: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
    start = perf_counter_ns()
    session = driver.load(traced=False)
    load_time = (perf_counter_ns() - start) / 1000
    sets = input_sets(session.inputs, job)
    gc.disable()

    infer = session.bind(sets[0])
    start = perf_counter_ns()
    result = infer()
    first = (perf_counter_ns() - start) / 1000
    outputs = [_packed(array) for array in session.outputs(result)] if job["first"] else []

    warmup, iterations = job["warmup"], job["iterations"]
    warm = run(session, sets, 1 if warmup is None else warmup) or [first]
    if warmup is None:
        warmup = 0 if warm[0] > _SLOW and len(sets) == 1 else _count(_WARMUP, warm[0])
        warm += run(session, sets, max(warmup - 1, len(sets) - 1))
    if iterations is None:
        wanted = _SLOW_ITERATIONS if min(warm) > _SLOW else _count(_ITERATIONS, min(warm))
        iterations = math.ceil(wanted / len(sets)) * len(sets)
    total = run(session, sets, iterations)
    peak_memory = _peak_memory()

    # A board may have room for one copy of the model only.
    del session, infer, result
    gc.collect(0)
    session = driver.load(traced=True)
    run(session, sets, 1 + warmup)
    session.start_trace()
    traced_total = run(session, sets, iterations)
    facts = {
        "load_time": [load_time],
        "first_inference": [first],
        "peak_memory": [peak_memory],
        "total": total,
        "traced_total": traced_total,
        "inputs": [" ".join(describe(array) for array in arrays) for arrays in sets],
    }
    return facts, [session.take_trace(), *outputs]


def run(session: Session, sets: list[list[Array]], count: int) -> list[float]:
    """The times in us of `count` inferences, the input sets taking turns."""
    times = []
    for index in range(count):
        if index == 0 or len(sets) > 1:
            infer = session.bind(sets[index % len(sets)])
        start = perf_counter_ns()
        infer()
        times.append((perf_counter_ns() - start) / 1000)
    return times


def _count(bounds: tuple[int, int, int], each: float) -> int:
    fewest, most, time = bounds
    return max(fewest, min(most, int(time / each)))


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def _packed(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
