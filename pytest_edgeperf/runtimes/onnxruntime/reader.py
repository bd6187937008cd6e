"""A Profile from the JSON that ONNX Runtime's profiler writes."""

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Op,
    Profile,
    Samples,
    among,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.limits import check_depth
from pytest_edgeperf.formats.onnx import Graph
from pytest_edgeperf.runtimes.onnxruntime.device import KERNEL_TIME, QUEUEING, Event, device_work
from pytest_edgeperf.runtimes.onnxruntime.origins import HEAVY, Origin, Row, origins

CPU = "CPUExecutionProvider"
_ON_DEVICE = "A node on the GPU has the time of its kernels there. A copy may have no time."
_ONLY_QUEUED = (
    "This profile tells only how long it took to queue the GPU's work, so those nodes have no "
    "times. Device times take onnxruntime-webgpu 1.27, or for CUDA a build with CUDA profiling."
)
_UNSURE = "DirectML's nodes are timed on the CPU, which may be done long before the GPU."
_COPIES = {"MemcpyToHost": "copy from the GPU", "MemcpyFromHost": "copy to the GPU"}
_CONTROL_FLOW = ("Loop", "If", "Scan", "SequenceMap")

#: A provider, and the names of the nodes in one of its partitions.
Assignment = tuple[str, list[str]]


def slimmer() -> Callable[[Event], Event]:
    """A hook for the JSON parser. A node repeats its arguments, most of the file, in each run."""
    firsts: dict[str, Event] = {}

    def slim(event: Event) -> Event:
        if isinstance(event.get("dur"), str):
            event |= {"ts": float(event["ts"]), "dur": float(event["dur"])}
        if not {"name", "ts", "dur", "args"} <= event.keys():
            return event
        first = firsts.setdefault(event["name"], event)
        same = first["args"] == event["args"]
        shared = {
            "cat": first.get("cat"),
            "name": first["name"],
            "args": (first if same else event)["args"],
        }
        return shared | {"ts": event["ts"], "dur": event["dur"]}

    return slim


def model_runs(events: Sequence[Event]) -> list[Event]:
    return sorted((e for e in events if e["name"] == "model_run"), key=lambda e: e["ts"])


def read_events(
    events: Sequence[Event],
    graph: Graph,
    warmup: int,
    partitions: Sequence[Assignment] = (),
    only: Sequence[int] | None = None,
) -> Profile:
    every = model_runs(events)
    kept = range(warmup, len(every)) if only is None else [warmup + index for index in only]
    runs, work = [every[index] for index in kept], device_work(events, every)
    starts = [run["ts"] for run in runs]
    kernels: list[list[Event]] = [[] for _ in runs]
    for event in events:
        index = bisect.bisect(starts, event["ts"]) - 1
        inside = index >= 0 and event["ts"] <= starts[index] + runs[index]["dur"]
        if inside and event["name"].endswith(KERNEL_TIME):
            kernels[index].append(event if "args" in event else event | {"args": _guessed(event)})
    alike = defaultdict(list)
    for index, own in enumerate(kernels):
        alike[tuple(event["name"] for event in own)].append(index)
    recorded = CallTimes(len(runs))
    for indices in alike.values():
        times = np.array([[event["dur"] for event in kernels[index]] for index in indices], float)
        names = [event["name"] for event in kernels[indices[0]]]
        for op, column in _ops(kernels[indices[0]], graph, partitions):
            if op.delegate in QUEUEING:
                done = [work[kept[index]].get(names[column]) if work else None for index in indices]
                # A node with no kernel did no work, but a copy's time is just not told.
                idle = 0 if work and op.kind == DELEGATE_CALL else np.nan
                calls = names.count(names[column])
                times[:, column] = [own.microseconds / calls if own else idle for own in done]
                op = replace(op, kernel=" + ".join(done[0].kernels) if done[0] else op.op)
            recorded.add(op, indices, times[:, column])
    ops, total = recorded.ops(), Samples.of([run["dur"] for run in runs])
    providers = {op.delegate for op in ops}
    notes = {
        _ON_DEVICE: work and providers & {*QUEUEING},
        _ONLY_QUEUED: not work and providers & {*QUEUEING},
        _UNSURE: "DmlExecutionProvider" in providers,
    }
    said = tuple(text for text, applies in notes.items() if applies)
    return Profile(runtime="onnxruntime", ops=ops, total=total, traced_total=total, notes=said)


def _guessed(event: Event) -> dict[str, str]:
    """Some builds write no arguments, which leaves the node's name to go by."""
    name = event["name"].removesuffix(KERNEL_TIME)
    provider = "DmlExecutionProvider" if name.startswith("DmlFusedNode") else CPU
    return {"op_name": name.rpartition("/")[2], "provider": provider}


def _ops(
    events: list[Event], graph: Graph, partitions: Sequence[Assignment]
) -> Iterator[tuple[Op, int]]:
    columns = sorted(range(len(events)), key=lambda c: (events[c]["ts"], -events[c]["dur"]))
    names = {column: events[column]["name"].removesuffix(KERNEL_TIME) for column in columns}
    parents = _parents(events, columns)
    delegated = [name for _, members in partitions for name in members if name in graph.nodes]
    top = [column for column in columns if not parents[column]]
    kinds = (events[column]["args"] for column in top)
    rows = [
        Row(names[c], own["op_name"], own["provider"] == CPU)
        for c, own in zip(top, kinds, strict=True)
    ]
    found = dict(zip(top, origins(graph, rows, delegated), strict=True))
    providers = Counter(event["args"]["provider"] for event in events)
    seen: Counter[str] = Counter()
    ids: dict[int, str] = {}
    for column in columns:
        arguments, origin, name = events[column]["args"], found.get(column, Origin()), names[column]
        op_name, provider = arguments["op_name"], arguments["provider"]
        parent = next((ids[own] for own in parents[column][-1:]), None)
        op = Op(
            id=f"{parent}>{name}" if parent else name,
            kind=OPERATOR_CALL,
            op=op_name,
            category=categorise(op_name),
            layer=name if parent or not graph.nodes else None,
            shapes=_shapes(arguments),
            kernel=op_name + " in NCHWc" * ("_nchwc" in name),
            parent=parent,
        )
        op, node = _with_origin(op, origin, _dtype(arguments)), bool(origin.nodes)
        if provider in QUEUEING:
            op = _on_gpu(op, name, provider, bool(graph.nodes))
        elif provider != CPU:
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
                kernel=None,
                delegate=provider,
                nodes=nodes,
                hidden_because=f"{provider} reports no times inside a partition",
            )
            seen[provider] += 1
        ids[column] = op.id
        yield op, column


def _on_gpu(op: Op, name: str, provider: str, has_graph: bool) -> Op:
    """Such a provider runs each node by itself."""
    op = replace(op, kind=DELEGATE_CALL, delegate=provider, hidden_because="it is a single node")
    if op.op in _COPIES:
        bare = replace(
            op, layer=None, nodes=(), candidates=(), basis="measured", hidden_because=None
        )
        return replace(bare, kind=DELEGATE_OP, op=_COPIES[op.op], category="layout")
    if has_graph:
        return op
    # A change of layout renames a node, and adds nodes that go by their type.
    layer = re.sub(r"_token_\d+$", "", name)
    return (
        replace(op, layer=None)
        if layer == "Transpose"
        else replace(op, layer=layer).standing_alone()
    )


def _parents(events: list[Event], columns: list[int]) -> dict[int, list[int]]:
    """For each event, the loops and branches that it ran in."""
    parents: dict[int, list[int]] = {}
    enclosing: list[int] = []
    for column in columns:
        start = events[column]["ts"]
        enclosing = [own for own in enclosing if start < events[own]["ts"] + events[own]["dur"]]
        parents[column] = enclosing
        if events[column]["args"]["op_name"] in _CONTROL_FLOW:
            enclosing = [*enclosing, column]
            check_depth(len(enclosing))
    return parents


def _with_origin(op: Op, origin: Origin, dtype: str | None) -> Op:
    if origin.nodes:
        main, *fused = origin.nodes
        main = replace(main, shapes=op.shapes, dtype=main.dtype or dtype)
        # Attention that was fused holds its projections too.
        layer = common_layer([main, *(node for node in fused if node.category in HEAVY)])
        basis = "inferred" if origin.inferred else op.basis
        op = replace(op, nodes=(main, *fused), layer=layer, source=main.source, basis=basis)
    return replace(among(op, origin.candidates), basis="inferred") if origin.candidates else op


def _dtype(arguments: dict[str, Any]) -> str | None:
    first = next((key for entry in arguments.get("input_type_shape", ()) for key in entry), None)
    return {"float": "float32", "double": "float64"}.get(first or "", first)


def _shapes(arguments: dict[str, Any]) -> tuple[tuple[int, ...], ...]:
    typed = [*arguments.get("input_type_shape", ()), *arguments.get("output_type_shape", ())[:1]]
    return tuple(tuple(map(int, shape)) for entry in typed for shape in entry.values())
