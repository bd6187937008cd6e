"""The graph that a .pte holds for an XNNPACK partition, after ExecuTorch 1.5's schema.fbs."""

import math
from dataclasses import dataclass

from pytest_edgeperf.formats.flatbuffer import Reader

# By node type: the anchor, and the field that holds the id of the weights.
_WEIGHTED = {2: ("dense", 1), 7: ("conv", 16), 13: ("depthwise", 16), 39: ("deconv", 16)}
# By node type, the operators that it is made from.
_OPERATORS = {
    1: "add",
    2: "linear addmm mm",
    3: "softmax",
    4: "sigmoid",
    5: "permute",
    6: "relu hardtanh clamp",
    7: "convolution",
    8: "div",
    13: "convolution",
    15: "mul",
    16: "sub",
    20: "view unsqueeze squeeze",
    35: "slice",
    37: "bmm",
    39: "convolution",
    46: "clone_dim_order clone",
}


@dataclass(frozen=True)
class XnnNode:
    #: That of the node that it was made from. One that was added has none that the graph knows.
    handle: int
    #: Empty for a type that is not known.
    operators: tuple[str, ...]
    #: If it has weights, its anchor and how many they are.
    weights: tuple[str, int] | None


def read_xnn_graph(reader: Reader, start: int) -> tuple[XnnNode, ...] | None:
    if reader.data[start + 4 : start + 8] != b"XH00":
        return None
    graph = reader.root(start + reader.unpack("I", start + 10)[0])
    sizes = {}
    for value in graph.tables(2):
        tensor = value.table(1).table(0) if value.number(0, "B") == 2 else value.table(1)
        sizes[tensor.number(6, "I")] = math.prod(tensor.numbers(2, "I")[:8])
    nodes = []
    for node in graph.tables(1):
        kind, weights = node.number(0, "B"), None
        if found := _WEIGHTED.get(kind):
            weights = found[0], sizes.get(node.table(1).number(found[1], "I"), 0)
        nodes.append(XnnNode(node.number(2, "I"), tuple(_OPERATORS.get(kind, "").split()), weights))
    return tuple(nodes)
