"""TensorRT's layers, whose names hold those of the ONNX nodes that were fused into them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_edgeperf.extend import (
    DELEGATE_OP,
    Node,
    Op,
    Samples,
    TraceError,
    among,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.onnx import Graph

_REFORMAT = re.compile(
    r"Reformatting CopyNode for .*? to (.*)|(.*) (?:input|output) reformatter \d+"
)
_RANGE = re.compile(r"\{ForeignNode\[(.*?)\.\.\.(.*)\]\}")
_BETWEEN = re.compile(r" \+ | \|\| |\+(?=/)|PWN\(|\{ForeignNode\[|\]\}|, |\)(?=[,)]| \+|$)")
_GENERATED = re.compile(r"__myl|\(Unnamed Layer")


def layer_ops(rows: Sequence[tuple[str, Samples]], graph: Graph | None, name: str) -> Iterator[Op]:
    seen: Counter[str] = Counter()
    named = False
    for title, samples in rows:
        seen[title] += 1
        op = Op(
            id=f"{title}#{seen[title]}" if seen[title] > 1 else title,
            kind=DELEGATE_OP,
            op=title,
            category="other",
            delegate="TensorRT",
            samples=samples,
        )
        op = _named(op, graph)
        named |= bool(op.nodes or op.candidates)
        yield op
    if graph and not named and not all(_GENERATED.match(title) for title, _ in rows):
        raise TraceError(f"the model does not belong to {name}: it has none of its layers")


def _named(op: Op, graph: Graph | None) -> Op:
    if copy := _REFORMAT.fullmatch(op.op):
        served = _nodes(copy[1] or copy[2], graph)
        return replace(op, category="layout", layer=served[0].layer if served else None)
    if span := _RANGE.fullmatch(op.op):
        order = list(graph.nodes) if graph else []
        first, last = (_nodes(end, graph) for end in span.groups())
        if graph and last:
            held = order[order.index(first[0].id) if first else 0 : order.index(last[-1].id) + 1]
            inside = [graph.nodes[key] for key in held if key not in graph.constant]
            return replace(among(op, inside), basis="inferred") if inside else op
        return replace(
            op, hidden_because="TensorRT fused a range of nodes, and only the model tells which"
        )
    if not (nodes := _nodes(op.op, graph)):
        return replace(op, hidden_because="TensorRT gave this layer a name of its own")
    heavy = [node for node in nodes if node.category in ("conv", "matmul")] or nodes[:1]
    main, layer = heavy[0], common_layer(heavy) or heavy[0].layer
    rest = (node for node in nodes if node is not main)
    return replace(op, nodes=(main, *rest), category=main.category, layer=layer, source=main.source)


def _nodes(title: str, graph: Graph | None) -> list[Node]:
    parts = (re.sub(r"_myl\d+_\d+$", "", part.strip()) for part in _BETWEEN.split(title))
    names = dict.fromkeys(part for part in parts if part and not _GENERATED.match(part))
    if graph:
        return [graph.nodes[key] for key in names if key in graph.nodes]
    # Exporters end a node's name with its type. An int8 layer lists its weights too.
    nodes = [key for key in names if not key.endswith((".weight", ".bias"))]
    kinds = {key: re.sub(r"_\d+$", "", key.rpartition("/")[2]) for key in nodes}
    return [Node(key, kind, categorise(kind), key) for key, kind in kinds.items()]
