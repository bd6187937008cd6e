"""Make a Profile from what the probe delegate recorded."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Op,
    Profile,
    TraceError,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.tflite import Model, Subgraph
from pytest_edgeperf.formats.xnnpack import Step, name_events
from pytest_edgeperf.runtimes.litert.lite_messages import ProbeTrace, Slot

_XNNPACK = "TfLiteXNNPackDelegate"
#: What TFLite puts in place of a loop's output that nothing reads.
_UNUSED_TENSOR = -1
_OPAQUE_NOTE = "Ops that use TFLite's opaque kernel API have no time of their own."

#: (slot, start, end) for a node, and (label, microseconds) for an op inside a delegate.
_Event = tuple[Any, ...]


class _InnerEvent(NamedTuple):
    """An op that a delegate reported. A column is an event's place in its inference."""

    column: int
    label: str


class _Call(NamedTuple):
    """One call of a node, with the ops that were reported during it."""

    column: int
    slot: int
    start: int
    inner_events: list[_InnerEvent]


def read_probe_trace(
    data: bytes, model: Model, subgraph: int, only: Sequence[int] | None = None
) -> Profile:
    """Return the profile of one round.

    Args:
        data: A ProbeTrace, in JSON.
        model: The model that ran.
        subgraph: The index of the subgraph that was invoked.
        only: The places of the inferences to read, if not all.
    """
    trace: ProbeTrace = json.loads(data)
    slots = trace["slots"]
    runs = trace["runs"]
    if only is not None:
        runs = [runs[index] for index in only]
    model_indices = _match_subgraphs(slots, model)
    steps_of_slots = []
    for slot in slots:
        graph = model.subgraphs[model_indices[slot["subgraph"]]]
        steps_of_slots.append(_steps_of(slot, graph))

    call_times = CallTimes(len(runs))
    for run_indices in _group_alike(runs):
        times = np.array([_durations(runs[index]) for index in run_indices])
        for op, column in _ops(runs[run_indices[0]], slots, steps_of_slots):
            call_times.add(op, run_indices, times[:, column])

    untimed = []
    for slot, steps in zip(slots, steps_of_slots, strict=True):
        if not slot["timed"] and model_indices[slot["subgraph"]] == subgraph:
            untimed.append(_node_op(slot, steps))
    return Profile(
        runtime="litert",
        ops=(*call_times.ops(), *untimed),
        total=None,
        traced_total=None,
        notes=(_OPAQUE_NOTE,) if untimed else (),
    )


def _group_alike(runs: list[list[_Event]]) -> list[list[int]]:
    """Group the indices of inferences that ran the same ops, so that those are named only once."""
    groups = defaultdict(list)
    for index, events in enumerate(runs):
        slots_and_labels = tuple(event[0] for event in events)
        groups[slots_and_labels].append(index)
    return list(groups.values())


def _durations(events: list[_Event]) -> list[float]:
    """Return the microseconds of each event."""
    durations = []
    for event in events:
        if isinstance(event[0], str):
            _, microseconds = event
            durations.append(float(microseconds))
        else:
            _, start, end = event
            durations.append((end - start) / 1000)
    return durations


def _match_subgraphs(slots: list[Slot], model: Model) -> dict[int, int]:
    """Return the index in the model of each subgraph that the probe saw. TFLite skips some."""
    slots_by_subgraph = defaultdict(list)
    for slot in slots:
        slots_by_subgraph[slot["subgraph"]].append(slot)
    model_indices = {}
    index = -1
    for number in sorted(slots_by_subgraph):
        earliest = max(number, index + 1)
        index = _find_subgraph(slots_by_subgraph[number], model, earliest)
        model_indices[number] = index
    return model_indices


def _find_subgraph(slots: list[Slot], model: Model, earliest: int) -> int:
    """Return the index of the first subgraph, from `earliest` on, that has all these nodes."""
    for index in range(earliest, len(model.subgraphs)):
        if all(_fits(slot, model.subgraphs[index]) for slot in slots):
            return index
    raise TraceError("the nodes that this build of TFLite shows are not those of the model")


def _fits(slot: Slot, graph: Subgraph) -> bool:
    """Return whether a slot's outputs are tensors that its nodes write in this graph."""
    members = slot["members"]
    if members is not None:
        if max(members) >= len(graph.written):
            return False
        written_by_members = set()
        for member in members:
            written_by_members.update(graph.written[member])
        return written_by_members.issuperset(slot["outputs"])

    if slot["node"] >= len(graph.written):
        return False
    written = graph.written[slot["node"]]
    if len(written) != len(slot["outputs"]):
        return False
    pairs = zip(slot["outputs"], written, strict=True)
    return all(output in (tensor, _UNUSED_TENSOR) for output, tensor in pairs)


def _steps_of(slot: Slot, graph: Subgraph) -> list[Step]:
    """Return the members of a partition, or else the slot's one node."""
    indices = slot["members"] or [slot["node"]]
    return [graph.steps[index] for index in indices]


def _ops(
    events: list[_Event], slots: list[Slot], steps_of_slots: list[list[Step]]
) -> Iterator[tuple[Op, int]]:
    """Yield each op of an inference with the column of its time, a parent before its children."""
    # The loops and branches that have started and not ended, outermost first.
    enclosing_ids: list[str] = []
    enclosing_columns: list[int] = []
    for call in _calls_by_start(events):
        # Events are recorded as they end, so a call that holds this one has a later column.
        while enclosing_columns and enclosing_columns[-1] < call.column:
            enclosing_ids.pop()
            enclosing_columns.pop()
        steps = steps_of_slots[call.slot]
        op = _node_op(slots[call.slot], steps)
        if enclosing_ids:
            parent = enclosing_ids[-1]
            op = replace(op, id=f"{parent}>{op.id}", parent=parent)
        enclosing_ids.append(op.id)
        enclosing_columns.append(call.column)

        inner_events = call.inner_events if op.delegate else []
        inner_ops = _inner_ops(op, inner_events)
        if inner_ops and op.delegate == _XNNPACK:
            inner_ops, why_hidden = name_events(steps, inner_ops)
            op = replace(op, hidden_because=f"{why_hidden}; dissect=True estimates each layer")
        yield op, call.column
        for inner_op, event in zip(inner_ops, inner_events, strict=True):
            yield inner_op, event.column


def _calls_by_start(events: list[_Event]) -> list[_Call]:
    """Return the calls of nodes in the order in which they started, the outer first in a tie."""
    calls = []
    # A delegate reports its ops before its partition ends.
    inner_events: list[_InnerEvent] = []
    for column, event in enumerate(events):
        if isinstance(event[0], str):
            label, _ = event
            inner_events.append(_InnerEvent(column, label))
        else:
            slot, start, _ = event
            calls.append(_Call(column, slot, start, inner_events))
            inner_events = []
    return sorted(calls, key=lambda call: (call.start, -call.column))


def _node_op(slot: Slot, steps: list[Step]) -> Op:
    """Return the op of a node or of a partition, without its time."""
    nodes = tuple(step.node for step in steps)
    if slot["members"] is None:
        return Op.of(nodes[0], OPERATOR_CALL)
    name = slot["name"] or "delegate"
    return Op(
        id=f"{nodes[0].id}:{name}",
        kind=DELEGATE_CALL,
        op=name,
        category="other",
        layer=common_layer(nodes),
        delegate=name,
        nodes=nodes,
        hidden_because=f"{name} does not name the layers that it runs; dissect=True estimates them",
    )


def _inner_ops(partition: Op, events: list[_InnerEvent]) -> list[Op]:
    """Return an op for each event that a partition's delegate reported."""
    ops = []
    for position, event in enumerate(events):
        op = Op(
            id=f"{partition.id}/{position}:{event.label}",
            kind=DELEGATE_OP,
            op=event.label,
            category=categorise(event.label),
            delegate=partition.delegate,
            parent=partition.id,
        )
        ops.append(op)
    return ops
