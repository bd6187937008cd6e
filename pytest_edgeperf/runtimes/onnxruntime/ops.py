"""Ops for the events of one inference: what each ran, where, and inside which loop or branch."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Node,
    Op,
    Shapes,
    among,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.limits import check_depth
from pytest_edgeperf.formats.onnx import Graph
from pytest_edgeperf.runtimes.onnxruntime.device import QUEUEING_PROVIDERS
from pytest_edgeperf.runtimes.onnxruntime.events import Event, node_name
from pytest_edgeperf.runtimes.onnxruntime.origins import Origin, Row, find_origins
from pytest_edgeperf.runtimes.onnxruntime.session import CPU, Partition, numpy_dtype

_COPIES = {"MemcpyToHost": "copy from the GPU", "MemcpyFromHost": "copy to the GPU"}
_CONTROL_FLOW = ("Loop", "If", "Scan", "SequenceMap")


def ops_of_run(
    events: Sequence[Event], graph: Graph, partitions: Sequence[Partition]
) -> dict[int, Op]:
    """Return an op without times for each node's event, by its index, in the order they started."""
    # Of two events that start together, the longer may hold the shorter.
    in_order = sorted(range(len(events)), key=lambda i: (events[i]["ts"], -events[i]["dur"]))
    parents = _find_parents(events, in_order)
    outermost = [index for index in in_order if index not in parents]
    rows = [_row(events[index]) for index in outermost]
    row_origins = find_origins(graph, rows, _delegated_nodes(partitions))
    origins = dict(zip(outermost, row_origins, strict=True))
    partition_nodes = _nodes_by_partition(events, graph, partitions)

    ops: dict[int, Op] = {}
    partitions_seen: Counter[str] = Counter()
    for index in in_order:
        event = events[index]
        parent = ops[parents[index]].id if index in parents else None
        op = _plain_op(event, parent, has_graph=bool(graph.nodes))
        if index in origins:
            op = _with_origin(op, origins[index], _input_dtype(event["args"]))

        provider = event["args"]["provider"]
        if provider in QUEUEING_PROVIDERS:
            op = _as_gpu_node(op, node_name(event), provider, has_graph=bool(graph.nodes))
        elif provider != CPU:
            number = partitions_seen[provider]
            partitions_seen[provider] += 1
            members = partition_nodes[provider][number] if provider in partition_nodes else ()
            op = _as_partition(op, provider, number, members)
        ops[index] = op
    return ops


def _find_parents(events: Sequence[Event], in_order: Sequence[int]) -> dict[int, int]:
    """Return, for each event that ran inside a loop or a branch, the index of the innermost."""
    parents = {}
    enclosing: list[int] = []
    for index in in_order:
        start = events[index]["ts"]
        enclosing = [outer for outer in enclosing if start < _end(events[outer])]
        if enclosing:
            parents[index] = enclosing[-1]
        if events[index]["args"]["op_name"] in _CONTROL_FLOW:
            enclosing.append(index)
            check_depth(len(enclosing))
    return parents


def _end(event: Event) -> float:
    end: float = event["ts"] + event["dur"]
    return end


def _row(event: Event) -> Row:
    arguments = event["args"]
    return Row(node_name(event), arguments["op_name"], on_cpu=arguments["provider"] == CPU)


def _delegated_nodes(partitions: Sequence[Partition]) -> set[str]:
    names = set()
    for partition in partitions:
        names.update(partition["nodes"])
    return names


def _nodes_by_partition(
    events: Sequence[Event], graph: Graph, partitions: Sequence[Partition]
) -> dict[str, list[tuple[Node, ...]]]:
    """Return, for each provider, the nodes in each of its partitions.

    Only their order matches events to partitions, so a provider is left out unless it has as many
    of one as of the other.
    """
    by_provider = defaultdict(list)
    for partition in partitions:
        nodes = [graph.nodes[name] for name in partition["nodes"] if name in graph.nodes]
        by_provider[partition["provider"]].append(tuple(nodes))
    event_counts = Counter(event["args"]["provider"] for event in events)
    matched = {}
    for provider, nodes_of_each in by_provider.items():
        if len(nodes_of_each) == event_counts[provider]:
            matched[provider] = nodes_of_each
    return matched


def _plain_op(event: Event, parent: str | None, has_graph: bool) -> Op:
    """Return the op as the event alone describes it, as if it had run on the CPU."""
    name = node_name(event)
    op_type = event["args"]["op_name"]
    kernel = op_type
    if "_nchwc" in name:
        kernel += " in NCHWc"
    # The graph gives a better layer, but it does not hold the bodies of loops and branches.
    layer = None
    if parent or not has_graph:
        layer = name
    return Op(
        id=f"{parent}>{name}" if parent else name,
        kind=OPERATOR_CALL,
        op=op_type,
        category=categorise(op_type),
        layer=layer,
        shapes=_shapes(event["args"]),
        kernel=kernel,
        parent=parent,
    )


def _with_origin(op: Op, origin: Origin, input_dtype: str | None) -> Op:
    """Return the op with the nodes that it ran, or may have run, and their layer and line."""
    if origin.nodes:
        main, *fused = origin.nodes
        main = replace(main, shapes=op.shapes, dtype=main.dtype or input_dtype)
        # Attention that was fused holds its projections too.
        heavy = [node for node in fused if node.category in ("conv", "matmul")]
        op = replace(
            op,
            nodes=(main, *fused),
            layer=common_layer([main, *heavy]),
            source=main.source,
            basis="inferred" if origin.inferred else op.basis,
        )
    if origin.candidates:
        op = replace(among(op, origin.candidates), basis="inferred")
    return op


def _as_gpu_node(op: Op, name: str, provider: str, has_graph: bool) -> Op:
    """Return the op as one of a provider that runs each node by itself."""
    if op.op in _COPIES:
        return replace(
            op,
            kind=DELEGATE_OP,
            op=_COPIES[op.op],
            category="layout",
            delegate=provider,
            layer=None,
            nodes=(),
            candidates=(),
            basis="measured",
        )
    op = replace(op, kind=DELEGATE_CALL, delegate=provider, hidden_because="it is a single node")
    if has_graph:
        return op
    # A change of layout renames a node, and adds nodes that go by their type.
    layer = re.sub(r"_token_\d+$", "", name)
    if layer == "Transpose":
        return replace(op, layer=None)
    return replace(op, layer=layer).standing_alone()


def _as_partition(op: Op, provider: str, number: int, members: tuple[Node, ...]) -> Op:
    """Return the op as a call into a provider. One that is known as a node keeps its names."""
    if not op.nodes:
        op = replace(op, op=provider, category="other", layer=common_layer(members), nodes=members)
    return replace(
        op,
        # Its own name holds a counter or a hash, which changes from process to process.
        id=f"{provider}#{number}",
        kind=DELEGATE_CALL,
        kernel=None,
        delegate=provider,
        hidden_because=f"{provider} reports no times inside a partition",
    )


def _input_dtype(arguments: dict[str, Any]) -> str | None:
    """Return the type of a node's first input. Each is listed like {"float": [1, 3]}."""
    for tensor in arguments.get("input_type_shape", ()):
        if tensor:
            element_type = next(iter(tensor))
            return numpy_dtype(element_type)
    return None


def _shapes(arguments: dict[str, Any]) -> Shapes:
    """Return the shapes of a node's inputs, and then that of its first output."""
    inputs = arguments.get("input_type_shape", ())
    outputs = arguments.get("output_type_shape", ())
    shapes = []
    for tensor in [*inputs, *outputs[:1]]:
        for shape in tensor.values():
            shapes.append(tuple(map(int, shape)))
    return tuple(shapes)
