"""A Profile from the JSON that ONNX Runtime's profiler writes."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    OPERATOR_CALL,
    Op,
    Profile,
    Samples,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.limits import check_depth
from pytest_edgeperf.runtimes.onnxruntime.graph import Graph

CPU = "CPUExecutionProvider"
_KERNEL = "_kernel_time"
_CONTROL_FLOW = ("Loop", "If", "Scan", "SequenceMap")

Event = dict[str, Any]
#: A provider, and the names of the nodes in one of its partitions.
Assignment = tuple[str, list[str]]


def slimmer() -> Callable[[Event], Event]:
    """A hook for the JSON parser. A node repeats its arguments, most of the file, in each run."""
    firsts: dict[str, Event] = {}

    def slim(event: Event) -> Event:
        if not {"name", "ts", "dur", "args"} <= event.keys():
            return event
        first = firsts.setdefault(event["name"], event)
        same = first["args"] == event["args"]
        shared = {"name": first["name"], "args": (first if same else event)["args"]}
        return shared | {"ts": event["ts"], "dur": event["dur"]}

    return slim


def model_runs(events: Sequence[Event]) -> list[Event]:
    return sorted((e for e in events if e["name"] == "model_run"), key=lambda e: e["ts"])


def read_events(
    events: Sequence[Event], graph: Graph, warmup: int, partitions: Sequence[Assignment] = ()
) -> Profile:
    runs = model_runs(events)[warmup:]
    starts = [run["ts"] for run in runs]
    kernels: list[list[Event]] = [[] for _ in runs]
    for event in events:
        index = bisect.bisect(starts, event["ts"]) - 1
        inside = index >= 0 and event["ts"] <= starts[index] + runs[index]["dur"]
        if inside and event["name"].endswith(_KERNEL):
            kernels[index].append(event if "args" in event else event | {"args": _guessed(event)})
    alike = defaultdict(list)
    for index, own in enumerate(kernels):
        alike[tuple(event["name"] for event in own)].append(index)
    recorded = CallTimes(len(runs))
    for indices in alike.values():
        times = np.array([[event["dur"] for event in kernels[index]] for index in indices], float)
        for op, column in _ops(kernels[indices[0]], graph, partitions):
            recorded.add(op, indices, times[:, column])
    total = Samples.of([run["dur"] for run in runs])
    return Profile(runtime="onnxruntime", ops=recorded.ops(), total=total, traced_total=total)


def _guessed(event: Event) -> dict[str, str]:
    """Some builds write no arguments, which leaves the node's name to go by."""
    name = event["name"].removesuffix(_KERNEL)
    provider = "DmlExecutionProvider" if name.startswith("DmlFusedNode") else CPU
    return {"op_name": name.rpartition("/")[2], "provider": provider}


def _ops(
    events: list[Event], graph: Graph, partitions: Sequence[Assignment]
) -> Iterator[tuple[Op, int]]:
    names = [event["name"].removesuffix(_KERNEL) for event in events]
    ran = set(names)
    origins = [
        graph.origin(name, event["args"]["op_name"], ran)
        for name, event in zip(names, events, strict=True)
    ]
    delegated = [name for _, members in partitions for name in members if name in graph.nodes]
    folded = graph.folded_into([*(node.id for node in origins if node), *delegated])
    providers = Counter(event["args"]["provider"] for event in events)
    seen: Counter[str] = Counter()
    enclosing: list[tuple[str, float]] = []
    for column in sorted(range(len(events)), key=lambda c: (events[c]["ts"], -events[c]["dur"])):
        event, node, name = events[column], origins[column], names[column]
        op_name, provider = event["args"]["op_name"], event["args"]["provider"]
        while enclosing and enclosing[-1][1] <= event["ts"]:
            enclosing.pop()
        parent = enclosing[-1][0] if enclosing else None
        op = Op(
            id=f"{parent}>{name}" if parent else name,
            kind=OPERATOR_CALL,
            op=op_name,
            category=categorise(op_name),
            # With the graph at hand, a row that is not in it is the optimiser's own.
            layer=node.layer if node else name if parent or not graph.nodes else None,
            shapes=_shapes(event["args"]),
            parent=parent,
        )
        if node:
            op = replace(op, nodes=(replace(node, shapes=op.shapes), *folded[node.id]))
        if provider != CPU:
            own = [members for name, members in partitions if name == provider]
            # Its own name holds a counter or a hash, which changes from process to process.
            members = own[seen[provider]] if len(own) == providers[provider] else []
            nodes = op.nodes or tuple(graph.nodes[key] for key in members if key in graph.nodes)
            op = replace(
                op,
                id=f"{provider}#{seen[provider]}",
                kind=DELEGATE_CALL,
                op=op_name if node else provider,
                category=op.category if node else "other",
                layer=op.layer if node else common_layer(nodes),
                delegate=provider,
                nodes=nodes,
                hidden_because=f"{provider} reports no times inside a partition",
            )
            seen[provider] += 1
        if op_name in _CONTROL_FLOW:
            enclosing.append((op.id, event["ts"] + event["dur"]))
            check_depth(len(enclosing))
        yield op, column


def _shapes(arguments: dict[str, Any]) -> tuple[tuple[int, ...], ...]:
    typed = [*arguments.get("input_type_shape", ()), *arguments.get("output_type_shape", ())[:1]]
    return tuple(tuple(map(int, shape)) for entry in typed for shape in entry.values())
