"""Which of the model's nodes each row of a profile ran, after the optimiser has rewritten them.

Most rows keep a name that leads back to a node. One that does not can only be a node that left no
row, and whose inputs had been made and whose outputs had not been used when the row ran.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_edgeperf.extend import Node, categorise, common_layer
from pytest_edgeperf.formats.onnx import Graph

# Ops that the optimiser folds into the convolution or product before them.
_FOLDED = {"Relu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "LeakyRelu"}
_FOLDED |= {"BatchNormalization", "Add", "Mul", "QuantizeLinear", "DequantizeLinear"}
_ADDED = re.compile(r"^fused |(/\w+Fusion\w*/?|/duplicated|_quant|_token_\d+)$")
# For each op that fusion makes: of the nodes that it replaces, exactly one is of these types.
_MADE_FROM = {
    r"(Bias|Fast)?Gelu": {"Erf", "Tanh", "Gelu"},
    r"QuickGelu": {"Sigmoid"},
    r"\w*LayerNormalization": {"LayerNormalization", "RMSNormalization", "Sqrt"},
    r"\w*(Attention|Softmax)": {"Softmax"},
    r"DynamicQuantizeMatMul|MatMulIntegerToFloat": {"MatMulInteger"},
    r"\w*(MatMul|Gemm)\w*": {"MatMul", "Gemm"},
    r"\w*Conv": {"Conv"},
}
# A product that becomes a Gemm gets these two. Each has the distance to that Gemm's row.
_OWN_RESHAPES = {"gemm_input_reshape": 1, "gemm_output_reshape": -1}
HEAVY = ("conv", "matmul")


class Row(NamedTuple):
    name: str
    op: str
    #: Another provider's nameless row is a whole partition, and not the optimiser's work.
    on_cpu: bool


@dataclass
class Origin:
    #: The node that a row ran, and then those that were fused into it.
    nodes: list[Node] = field(default_factory=list)
    #: If that is not known, or the model does not say where the node belongs: what it may be.
    candidates: list[Node] = field(default_factory=list)
    inferred: bool = False


def origins(graph: Graph, rows: Sequence[Row], delegated: Iterable[str]) -> list[Origin]:
    """`rows` are in the order in which they started."""
    ran = {row.name for row in rows}
    found = [
        Origin([node] if (node := _by_name(graph, row.name, row.op, ran)) else []) for row in rows
    ]
    timed = {own.nodes[0].id: index for index, own in enumerate(found) if own.nodes}
    skipped = graph.constant | set(delegated)
    # Each row that is placed narrows down the others.
    while _place_by_order(graph, rows, found, timed, skipped):
        pass
    fused = {key for key, index in timed.items() if rows[index].op != graph.nodes[key].op}
    readers = _readers(graph)
    for node, host in _hosts(graph, readers, set(timed), fused, skipped):
        found[timed[host]].nodes.append(node)
    for own in found:
        if own.nodes and own.nodes[0].id in graph.unplaced:
            own.candidates = _placed_neighbours(graph, readers, own.nodes[0].id)
    for index, row in enumerate(rows):
        gemm = index + _to_gemm(row)
        if gemm != index and gemm in range(len(rows)) and "/MatMulAddFusion" in rows[gemm].name:
            found[index].candidates = found[gemm].candidates or found[gemm].nodes[:1]
    return found


def _to_gemm(row: Row) -> int:
    return _OWN_RESHAPES.get(row.name.partition("_token_")[0], 0)


def _by_name(graph: Graph, name: str, op: str, ran: set[str]) -> Node | None:
    shorter = name
    while shorter not in graph.nodes and _ADDED.search(shorter):
        shorter = _ADDED.sub("", shorter, count=1)
    # Transpose_token_3 is a new node, whether or not the model has one that is called Transpose.
    if shorter in graph.nodes and (shorter == name or shorter != op):
        return graph.nodes[shorter]
    # The x86 layout pass names a convolution after the last tensor that it now writes.
    tensor = shorter.removesuffix("_nchwc")
    if tensor == shorter or tensor not in graph.writers:
        return None
    node, category = graph.nodes[graph.writers[tensor]], categorise(op)
    while node.category != category:
        sources = [
            graph.nodes[key]
            for key in graph.inputs[node.id]
            if ran.isdisjoint([key, f"{graph.outputs[key]}_nchwc"]) and key not in graph.constant
        ]
        if node.op not in _FOLDED or len(sources) != 1:
            return None
        node = sources[0]
    return node


def _place_by_order(
    graph: Graph,
    rows: Sequence[Row],
    found: list[Origin],
    timed: dict[str, int],
    skipped: set[str],
) -> bool:
    """Give each nameless row its candidates. Returns whether any was left with one alone."""
    nameless = [
        index
        for index, row in enumerate(rows)
        if row.on_cpu and not (found[index].nodes or _to_gemm(row))
    ]
    windows = _windows(graph, timed, len(rows)) if nameless else {}
    missing = [graph.nodes[key] for key in windows if key not in skipped]
    before = len(timed)
    for index in nameless:
        name, op, _ = rows[index]
        possible = [
            node
            for node in missing
            if windows[node.id][0] < index < windows[node.id][1] and node.id not in timed
        ]
        kinds = next((own for text, own in _MADE_FROM.items() if re.fullmatch(text, op)), set())
        alike = [node for node in possible if node.op in (op.removeprefix("QLinear"), *kinds)]
        if categorise(op) == "layout":
            # The optimiser adds these as freely as it merges them.
            found[index].candidates = alike
        elif len(alike) == 1:
            found[index], timed[alike[0].id] = Origin(alike, inferred=True), index
        else:
            cast = graph.writers.get(name.removeprefix("InsertedPrecisionFreeCast_"))
            found[index].candidates = [graph.nodes[cast]] if cast else alike or possible
    return len(timed) > before


def _windows(graph: Graph, timed: dict[str, int], count: int) -> dict[str, list[int]]:
    """For each node that left no row: the last row that it needs, and the first that needs it."""
    windows = {key: [-1, count] for key in graph.nodes if key not in timed}
    for key, window in windows.items():
        # A shape may be known before its tensor is.
        for source in graph.inputs[key] if graph.nodes[key].op not in ("Shape", "Size") else ():
            window[0] = max(window[0], timed[source] if source in timed else windows[source][0])
    for key in reversed(graph.nodes):
        if key in timed or graph.nodes[key].op not in ("Shape", "Size"):
            needed = timed[key] if key in timed else windows[key][1]
            for source in filter(windows.__contains__, graph.inputs[key]):
                windows[source][1] = min(windows[source][1], needed)
    return windows


def _hosts(
    graph: Graph, readers: dict[str, list[str]], timed: set[str], fused: set[str], skipped: set[str]
) -> Iterator[tuple[Node, str]]:
    """Each node that left no row, with the timed node whose row holds its work, if any."""
    order = {key: index for index, key in enumerate(graph.nodes)}
    ups, downs = {key: key for key in timed}, {key: key for key in timed}
    missing = [key for key in graph.nodes if key not in timed and key not in skipped]
    for key in missing:
        if near := [ups[own] for own in graph.inputs[key] if own in ups]:
            ups[key] = max(near, key=order.__getitem__)
    for key in reversed(missing):
        if near := [downs[own] for own in readers[key] if own in downs]:
            downs[key] = min(near, key=order.__getitem__)
    folded = timed | skipped
    for key in missing:
        node, up, down = graph.nodes[key], ups.get(key), downs.get(key)
        hosts = [own for own in (up, down) if own in fused]
        hosts.sort(key=lambda own: -len(common_layer([node, graph.nodes[own]]) or ""))
        if up and node.op in _FOLDED and folded.issuperset(graph.inputs[key]):
            folded.add(key)
            hosts = [up] if graph.nodes[up].category == "conv" or not hosts else hosts
        yield from ((node, host) for host in hosts[:1])


def _readers(graph: Graph) -> dict[str, list[str]]:
    readers = defaultdict(list)
    for key, sources in graph.inputs.items():
        for source in sources:
            readers[source].append(key)
    return readers


def _placed_neighbours(graph: Graph, readers: dict[str, list[str]], key: str) -> list[Node]:
    """The nearest nodes on both sides whose modules are known."""
    neighbours = []
    for links in graph.inputs, readers:
        waiting, seen = [key], {key, *graph.constant}
        while waiting:
            for other in (own for own in links[waiting.pop()] if own not in seen):
                seen.add(other)
                if other in graph.unplaced:
                    waiting.append(other)
                else:
                    neighbours.append(replace(graph.nodes[other], alias=None))
    return neighbours
