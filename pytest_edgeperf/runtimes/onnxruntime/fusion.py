"""What ONNX Runtime's optimiser fuses, and which row holds the work of a node that it removed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from pytest_edgeperf.extend import common_layer
from pytest_edgeperf.formats.onnx import Graph
from pytest_edgeperf.runtimes.onnxruntime.neighbours import Links

#: Ops that the optimiser folds into the convolution or product before them.
FOLDED_OPS = {
    "Add",
    "BatchNormalization",
    "Clip",
    "DequantizeLinear",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Mul",
    "QuantizeLinear",
    "Relu",
    "Sigmoid",
    "Tanh",
}
# By a pattern for the type of an op that fusion makes. The first that matches counts.
_FUSED_FROM = {
    r"(Bias|Fast)?Gelu": {"Erf", "Tanh", "Gelu"},
    r"QuickGelu": {"Sigmoid"},
    r"\w*LayerNormalization": {"LayerNormalization", "RMSNormalization", "Sqrt"},
    r"\w*(Attention|Softmax)": {"Softmax"},
    r"DynamicQuantizeMatMul|MatMulIntegerToFloat": {"MatMulInteger"},
    r"\w*(MatMul|Gemm)\w*": {"MatMul", "Gemm"},
    r"\w*Conv": {"Conv"},
}


def fused_from(op_type: str) -> Collection[str]:
    """Return types such that, of the nodes that a fused op replaces, exactly one is of them."""
    for pattern, source_types in _FUSED_FROM.items():
        if re.fullmatch(pattern, op_type):
            return source_types
    return ()


def find_hosts(
    graph: Graph, readers: Links, timed: set[str], changed_type: set[str], skipped: set[str]
) -> dict[str, str]:
    """Return, for each node that left no row, the timed node whose row holds its work, if any.

    `timed` names the nodes that have a row, and `changed_type` those of them whose row is of
    another type, which is the sign of a fusion. The work of the `skipped` nodes is in no such row.
    """
    position = {name: index for index, name in enumerate(graph.nodes)}
    missing = [name for name in graph.nodes if name not in timed and name not in skipped]
    upstream = _nearest_timed(missing, graph.inputs, timed, position, latest=True)
    downstream = _nearest_timed(reversed(missing), readers, timed, position, latest=False)

    hosts = {}
    # The nodes whose output is complete in some row, so that an op that reads it can be folded.
    settled = timed | skipped
    for name in missing:
        before = upstream.get(name)
        after = downstream.get(name)
        fusions = [neighbour for neighbour in (before, after) if neighbour in changed_type]
        host = _closest_by_layer(graph, name, fusions)
        if before and graph.nodes[name].op in FOLDED_OPS and settled.issuperset(graph.inputs[name]):
            settled.add(name)
            if host is None or graph.nodes[before].category == "conv":
                host = before
        if host is not None:
            hosts[name] = host
    return hosts


def _nearest_timed(
    missing: Iterable[str], links: Links, timed: set[str], position: Mapping[str, int], latest: bool
) -> dict[str, str]:
    """Return, for each missing node, the nearest timed node that its `links` lead to, if any.

    Each node must come after those that it links to. Of several timed nodes, the nearest is the
    `latest` in the model's order, or else the earliest.
    """
    choose = max if latest else min
    nearest = {name: name for name in timed}
    for name in missing:
        reached = [nearest[linked] for linked in links[name] if linked in nearest]
        if reached:
            nearest[name] = choose(reached, key=position.__getitem__)
    return nearest


def _closest_by_layer(graph: Graph, name: str, others: Sequence[str]) -> str | None:
    """Return whichever of the other nodes shares the innermost module with this one."""

    def shared_length(other: str) -> int:
        shared = common_layer([graph.nodes[name], graph.nodes[other]])
        return len(shared or "")

    return max(others, key=shared_length, default=None)
