"""Reads the layers in one of Arm NN's profiling documents.

A workload is Arm NN's word for the code with which one back end runs one layer.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_OP,
    OPERATOR_CALL,
    Floats,
    Node,
    Op,
    Samples,
    TraceError,
    categorise,
)
from pytest_edgeperf.formats.tflite import Model

#: A JSON object that holds its timers, and the events inside it, by their names.
Event = dict[str, Any]

# Back ends, by the prefix of their workloads.
_BACKENDS = {"Ref": "CpuRef", "Neon": "CpuAcc", "Cl": "GpuAcc"}
_CPU_PREFIXES = ("Ref", "Neon", "Tosa")
_GPU_PREFIX = "Cl"
_ELEMENTWISE = ("Activation", "Addition", "Multiplication", "Subtraction", "Division")
# Such as "Conv2D:0:3_NeonConvolution2dWorkload_Execute". The layer's name may be missing.
_WORKLOAD = re.compile(
    r"(?:(?P<layer>.*)_)?(?P<workload>(?P<prefix>[A-Z][a-z]+)(?P<operation>\w*?)Workload)_Execute",
    re.DOTALL,
)
# The parser writes Conv2D:subgraph:index, the delegate Convolution2d:index.
_LAYER_NAME = re.compile(r"\w+:(?:(?P<subgraph>\d{1,9}):)?(?P<index>\d{1,9})(?P<suffix>:\w+)?")


def children(event: Event, prefix: str) -> list[Event]:
    """Return the timers and events in `event` whose names start with `prefix`.

    Names end with a running number, which changes from run to run.
    """
    return [child for name, child in event.items() if name.startswith(prefix)]


def wall_clock(event: Event) -> Floats:
    """Return an event's time in each inference, in us."""
    (clock,) = children(event, "Wall clock time_")
    return np.array(clock["raw"], float).ravel()


def read_layers(measurement: Event, model: Model | None, kept: slice) -> list[Op]:
    """Return an op for each layer of one network, with its times in the `kept` inferences.

    Copies, constants and allocations are not layers, and are left to the unaccounted time.
    """
    (execution,) = children(measurement, "Execute_")
    occurrences: Counter[str] = Counter()
    layers = []
    for numbered_name, event in execution.items():
        name = numbered_name.rpartition("_#")[0]
        parts = _WORKLOAD.fullmatch(name)
        if not parts or parts["operation"] == "Constant":
            continue
        occurrences[name] += 1
        op = _op(f"{name}#{occurrences[name]}", parts, event, kept)
        if model:
            op = _named_by_model(op, model)
        layers.append(op)
    return layers


def _op(op_id: str, parts: re.Match[str], event: Event, kept: slice) -> Op:
    """Return the op of a workload's event, whose name has these `parts`."""
    prefix = parts["prefix"]
    times = _kernel_times(event) if prefix == _GPU_PREFIX else wall_clock(event)
    layer = None
    if parts["layer"]:
        # A fused layer is called "fused-ACTIVATION-into-LAYER".
        layer = parts["layer"].rpartition("-into-")[2]
    return Op(
        id=op_id,
        kind=OPERATOR_CALL if prefix in _CPU_PREFIXES else DELEGATE_OP,
        op=parts["workload"],
        category=_category(parts["operation"]),
        layer=layer,
        delegate=_BACKENDS.get(prefix, prefix),
        samples=None if times is None else Samples.of(times[kept]),
    )


def _category(operation: str) -> str:
    if operation in _ELEMENTWISE:
        return "elementwise"
    return categorise(operation)


def _kernel_times(event: Event) -> Floats | None:
    """Return how long a GPU layer's kernels took in each inference, or None if they were untimed.

    The wall clock of a GPU layer is only the time to queue it.
    """
    timers = [timer["raw"] for timer in children(event, "OpenClKernelTimer/")]
    times: Floats = np.array(timers, float).sum(axis=0)
    # Timers that are off read zero.
    if not np.any(times):
        return None
    return times


def _named_by_model(op: Op, model: Model) -> Op:
    """Return the op with the name and the shapes of the node that its layer's name points to."""
    place = _LAYER_NAME.fullmatch(op.layer or "")
    if not place:
        return op
    node = _node_at(model, int(place["subgraph"] or 0), int(place["index"]))
    if node is None or (op.category in ("conv", "matmul") and node.category != op.category):
        raise TraceError(f"the model does not belong to this trace: it has no {op.layer}")

    named = replace(op, layer=node.layer, shapes=node.shapes)
    # An activation that was not fused has the index of the layer before it.
    is_unfused_activation = op.category == "elementwise" and node.category != "elementwise"
    if place["suffix"] or is_unfused_activation:
        return named
    return replace(named, nodes=(node,))


def _node_at(model: Model, subgraph: int, index: int) -> Node | None:
    if subgraph >= len(model.subgraphs):
        return None
    steps = model.subgraphs[subgraph].steps
    if index >= len(steps):
        return None
    return steps[index].node
