"""The layers in one of Arm NN's profiling documents."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_OP,
    OPERATOR_CALL,
    Floats,
    Op,
    Samples,
    TraceError,
    categorise,
)
from pytest_edgeperf.formats.tflite import Model

Event = dict[str, Any]

_BACKENDS = {"Ref": "CpuRef", "Neon": "CpuAcc", "Cl": "GpuAcc"}
_ON_CPU = ("Ref", "Neon", "Tosa")
_WORKLOAD = re.compile(r"(?:(.*)_)?(([A-Z][a-z]+)(\w*?)Workload)_Execute", re.DOTALL)
# The parser writes Conv2D:subgraph:index, the delegate Convolution2d:index.
_NODE = re.compile(r"\w+:(?:(\d{1,9}):)?(\d{1,9})(:\w+)?")


def children(event: Event, prefix: str) -> list[Event]:
    """Names end with a running number, which changes from run to run."""
    return [value for key, value in event.items() if key.startswith(prefix)]


def wall_clock(event: Event) -> Floats:
    (clock,) = children(event, "Wall clock time_")
    return np.array(clock["raw"], float).ravel()


def workloads(inference: Event, model: Model | None, kept: slice) -> Iterator[Op]:
    """Copies, constants and allocations are not layers, and are left to the unaccounted time."""
    seen: Counter[str] = Counter()
    (execute,) = children(inference, "Execute_")
    for key, event in execute.items():
        name = key.rpartition("_#")[0]
        if not (found := _WORKLOAD.fullmatch(name)) or found[4] == "Constant":
            continue
        layer, workload, prefix, kind = found.groups()
        seen[name] += 1
        times = _times(event, on_gpu=prefix == "Cl")
        op = Op(
            id=f"{name}#{seen[name]}",
            kind=OPERATOR_CALL if prefix in _ON_CPU else DELEGATE_OP,
            op=workload,
            category=_category(kind),
            layer=layer.rpartition("-into-")[2] if layer else None,
            delegate=_BACKENDS.get(prefix, prefix),
            samples=None if times is None else Samples.of(times[kept]),
        )
        yield _named(op, model) if model else op


def _category(kind: str) -> str:
    plain = re.fullmatch("Activation|Addition|Multiplication|Subtraction|Division", kind)
    return "elementwise" if plain else categorise(kind)


def _times(event: Event, on_gpu: bool) -> Floats | None:
    if not on_gpu:
        return wall_clock(event)
    # The wall clock of a GPU layer is only the time to queue it. Timers that are off read zero.
    timers = [timer["raw"] for timer in children(event, "OpenClKernelTimer/")]
    times: Floats = np.array(timers, float).sum(axis=0)
    return times if np.any(times) else None


def _named(op: Op, model: Model) -> Op:
    if not (found := _NODE.fullmatch(op.layer or "")):
        return op
    steps = [
        step
        for graph in model.subgraphs[int(found[1] or 0) :][:1]
        for step in graph.steps[int(found[2]) :][:1]
    ]
    if not steps or (op.category in ("conv", "matmul") and steps[0].node.category != op.category):
        raise TraceError(f"the model does not belong to this trace: it has no {op.layer}")
    node = steps[0].node
    # An activation that was not fused has the index of the layer before it.
    own = not found[3] and (op.category != "elementwise" or node.category == "elementwise")
    return replace(op, layer=node.layer, shapes=node.shapes, nodes=(node,) if own else ())
