"""The graph that a .pte holds for an XNNPACK partition, after ExecuTorch 1.5's schema.fbs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pytest_edgeperf.formats.flatbuffer import Reader, Table

# In the header of a partition's data: its marker, and the offset of its graph.
_MARKER = b"XH00"
_MARKER_AT = 4
_GRAPH_OFFSET_AT = 10

# The numbers of the fields that are read, each named for its table and then for itself.
_GRAPH_NODES = 1
_GRAPH_VALUES = 2
_NODE_TYPE = 0
_NODE_BODY = 1
_NODE_DEBUG_HANDLE = 2
_VALUE_TYPE = 0
_VALUE_BODY = 1
_QUANTISED_TENSOR = 0
_TENSOR_DIMS = 2
_TENSOR_ID = 6
_DENSE_FILTER_ID = 1
_CONV_FILTER_ID = 16

_QUANTISED_VALUE_TYPE = 2
# A damaged file may claim any number of dimensions, whose product would take long.
_MOST_DIMS = 8


class _NodeType(NamedTuple):
    """What is known of one type in the union XNodeUnion."""

    #: The plain names of the operators that it is made from.
    operators: tuple[str, ...]
    #: For a layer with weights: its kind of anchor, and the field that holds their id.
    anchor: str | None = None
    filter_field: int = 0


_NODE_TYPES = {
    1: _NodeType(("add",)),
    2: _NodeType(("linear", "addmm", "mm"), "dense", _DENSE_FILTER_ID),
    3: _NodeType(("softmax",)),
    4: _NodeType(("sigmoid",)),
    5: _NodeType(("permute",)),
    6: _NodeType(("relu", "hardtanh", "clamp")),
    7: _NodeType(("convolution",), "conv", _CONV_FILTER_ID),
    8: _NodeType(("div",)),
    13: _NodeType(("convolution",), "depthwise", _CONV_FILTER_ID),
    15: _NodeType(("mul",)),
    16: _NodeType(("sub",)),
    20: _NodeType(("view", "unsqueeze", "squeeze")),
    35: _NodeType(("slice",)),
    37: _NodeType(("bmm",)),
    39: _NodeType(("convolution",), "deconv", _CONV_FILTER_ID),
    46: _NodeType(("clone_dim_order", "clone")),
}
_UNKNOWN_TYPE = _NodeType(())


@dataclass(frozen=True)
class Weights:
    """The weights of one layer: the layer's kind of anchor, and how many they are."""

    anchor: str
    count: int


@dataclass(frozen=True)
class XnnNode:
    """One node of a partition, as XNNPACK is given it."""

    #: The debug handle of the node that it was made from. A node that lowering added has none
    #: that the ETRecord knows.
    handle: int
    #: The plain names of the operators that it may be made from. Empty for an unknown type.
    operators: tuple[str, ...]
    weights: Weights | None


def read_xnn_graph(reader: Reader, start: int) -> tuple[XnnNode, ...] | None:
    """Read the nodes of the delegate data at `start`. Return None if it is not XNNPACK's."""
    marker_start = start + _MARKER_AT
    if reader.data[marker_start : marker_start + len(_MARKER)] != _MARKER:
        return None
    graph_offset = reader.unpack("I", start + _GRAPH_OFFSET_AT)[0]
    graph = reader.root(start + graph_offset)
    element_counts = _element_counts(graph)
    return tuple(_read_node(node, element_counts) for node in graph.tables(_GRAPH_NODES))


def _element_counts(graph: Table) -> dict[int, int]:
    """Return how many elements each tensor has, by its id."""
    counts = {}
    for value in graph.tables(_GRAPH_VALUES):
        is_quantised = value.number(_VALUE_TYPE, "B") == _QUANTISED_VALUE_TYPE
        tensor = value.table(_VALUE_BODY)
        if is_quantised:
            tensor = tensor.table(_QUANTISED_TENSOR)
        dims = tensor.numbers(_TENSOR_DIMS, "I")
        counts[tensor.number(_TENSOR_ID, "I")] = math.prod(dims[:_MOST_DIMS])
    return counts


def _read_node(node: Table, element_counts: dict[int, int]) -> XnnNode:
    node_type = _NODE_TYPES.get(node.number(_NODE_TYPE, "B"), _UNKNOWN_TYPE)
    weights = None
    if node_type.anchor is not None:
        filter_id = node.table(_NODE_BODY).number(node_type.filter_field, "I")
        weights = Weights(node_type.anchor, element_counts.get(filter_id, 0))
    return XnnNode(node.number(_NODE_DEBUG_HANDLE, "I"), node_type.operators, weights)
