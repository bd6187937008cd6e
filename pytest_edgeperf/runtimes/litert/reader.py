"""A Profile from what the probe delegate recorded."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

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

XNNPACK = "TfLiteXNNPackDelegate"


def read_probe_trace(
    data: bytes, model: Model, subgraph: int, only: Sequence[int] | None = None
) -> Profile:
    trace = json.loads(data)
    slots, runs = trace["slots"], trace["runs"]
    runs = runs if only is None else [runs[index] for index in only]
    subgraphs = _subgraphs(slots, model)
    members = [_members(slot, model.subgraphs[subgraphs[slot["subgraph"]]]) for slot in slots]
    alike = defaultdict(list)
    for index, events in enumerate(runs):
        alike[tuple(event[0] for event in events)].append(index)
    recorded = CallTimes(len(runs))
    for indices in alike.values():
        times = np.array([list(map(_microseconds, runs[index])) for index in indices])
        for op, column in _ops(runs[indices[0]], slots, members):
            recorded.add(op, indices, times[:, column])
    untimed = [
        _node_op(slot, steps)
        for slot, steps in zip(slots, members, strict=True)
        if not slot["timed"] and subgraphs[slot["subgraph"]] == subgraph
    ]
    notes = ("Ops that use TFLite's opaque kernel API have no time of their own.",) * bool(untimed)
    return Profile(
        runtime="litert",
        ops=(*recorded.ops(), *untimed),
        total=None,
        traced_total=None,
        notes=notes,
    )


def _microseconds(event: list[Any]) -> float:
    return float(event[1] if isinstance(event[0], str) else (event[2] - event[1]) / 1000)


def _subgraphs(slots: list[dict[str, Any]], model: Model) -> dict[int, int]:
    """Which of the model's subgraphs each one that the probe saw is: TFLite skips some."""

    def fits(slot: dict[str, Any], own: Subgraph) -> bool:
        if slot["members"] is None:
            # A loop's output that nothing reads is replaced by -1.
            return any(
                len(written) == len(slot["outputs"])
                and all(seen in (t, -1) for seen, t in zip(slot["outputs"], written, strict=True))
                for written in own.written[slot["node"] : slot["node"] + 1]
            )
        written = {t for i in slot["members"] if i < len(own.written) for t in own.written[i]}
        return max(slot["members"]) < len(own.written) and set(slot["outputs"]) <= written

    found = {}
    remaining = iter(enumerate(model.subgraphs))
    for seen in sorted({slot["subgraph"] for slot in slots}):
        ours = [slot for slot in slots if slot["subgraph"] == seen]
        fitting = (i for i, own in remaining if i >= seen and all(fits(slot, own) for slot in ours))
        if (index := next(fitting, None)) is None:
            raise TraceError("the nodes that this build of TFLite shows are not those of the model")
        found[seen] = index
    return found


def _members(slot: dict[str, Any], subgraph: Subgraph) -> list[Step]:
    return [subgraph.steps[index] for index in slot["members"] or [slot["node"]]]


def _node_op(slot: dict[str, Any], steps: list[Step]) -> Op:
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


def _ops(
    events: list[list[Any]], slots: list[dict[str, Any]], members: list[list[Step]]
) -> Iterator[tuple[Op, int]]:
    """Each op with the column of its time. Events come as they end, so inner ones come first."""
    calls: list[tuple[int, list[int]]] = []
    labelled: list[int] = []
    for column, event in enumerate(events):
        if isinstance(event[0], str):
            labelled.append(column)
        else:
            calls.append((column, labelled))
            labelled = []
    enclosing: list[tuple[Op, int]] = []
    for column, columns in sorted(calls, key=lambda call: (events[call[0]][1], -call[0])):
        slot = events[column][0]
        while enclosing and enclosing[-1][1] < column:
            enclosing.pop()
        op = _node_op(slots[slot], members[slot])
        if enclosing:
            parent = enclosing[-1][0].id
            op = replace(op, id=f"{parent}>{op.id}", parent=parent)
        inner = [
            Op(
                id=f"{op.id}/{position}:{events[at][0]}",
                kind=DELEGATE_OP,
                op=events[at][0],
                category=categorise(events[at][0]),
                delegate=op.delegate,
                parent=op.id,
            )
            for position, at in enumerate(columns if op.delegate else ())
        ]
        if inner and op.delegate == XNNPACK:
            inner, why = name_events(members[slot], inner)
            op = replace(op, hidden_because=f"{why}; dissect=True estimates each layer")
        enclosing.append((op, column))
        yield op, column
        yield from zip(inner, columns, strict=False)
