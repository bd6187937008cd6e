"""An ONNX model's nodes, to give the optimiser's renamed and fused nodes their names back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pytest_edgeperf.extend import Artifact, EdgeperfError, Node, categorise
from pytest_edgeperf.formats.flatbuffer import contents, damage_as
from pytest_edgeperf.formats.protobuf import Message

# Ops that the optimiser folds into the convolution or product before them.
_FOLDED = {"Relu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "LeakyRelu"}
_FOLDED |= {"BatchNormalization", "Add", "Mul", "QuantizeLinear", "DequantizeLinear"}


@dataclass
class Graph:
    #: By name; a node that has none goes by the one that the profiler makes up.
    nodes: dict[str, Node] = field(default_factory=dict)
    #: The node that writes each tensor, and the nodes whose output each node reads.
    writers: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)
    #: Each node's first output.
    outputs: dict[str, str] = field(default_factory=dict)
    #: The model's own inputs, if all of them are tensors of a known rank.
    feeds: list[dict[str, Any]] = field(default_factory=list)

    def origin(self, name: str, op: str, ran: set[str]) -> Node | None:
        """The node that a profiler's row stands for, given the names of all the rows."""
        name = re.sub(r"^fused |(/\w+Fusion\w*/?|_quant|_token_\d+)+$", "", name)
        if name in self.nodes:
            return self.nodes[name]
        # The x86 layout pass names a convolution after the last tensor that it now writes.
        writer = self.writers.get(name.removesuffix("_nchwc")) if name.endswith("_nchwc") else None
        if writer is None:
            return None
        node = self.nodes[writer]
        return (
            node if node.category == categorise(op) else self._upstream(node, ran, categorise(op))
        )

    def _upstream(self, node: Node, ran: set[str], category: str) -> Node | None:
        """The one node of that category which `node` was folded into."""
        for _ in self.nodes:
            sources = [self.nodes[key] for key in self.inputs[node.id] if key not in ran]
            sources = [
                source for source in sources if f"{self.outputs[source.id]}_nchwc" not in ran
            ]
            if node.op not in _FOLDED or len(sources) != 1:
                return None
            if (node := sources[0]).category == category:
                return node
        return None

    def folded_into(self, timed: Iterable[str]) -> dict[str, list[Node]]:
        """For each timed node, those after it that left no row of their own."""
        hosts = {key: key for key in timed}
        folded: dict[str, list[Node]] = {key: [] for key in hosts}
        order = {key: index for index, key in enumerate(self.nodes)}
        for key, node in self.nodes.items():
            sources = [hosts[source] for source in self.inputs[key] if source in hosts]
            if key not in hosts and node.op in _FOLDED and sources:
                hosts[key] = max(sources, key=order.__getitem__)
                folded[hosts[key]].append(node)
        return folded


def read_graph(model: Artifact, error: type[EdgeperfError]) -> Graph:
    graph = Graph()
    with damage_as(error, model.name):
        graphs = Message(memoryview(contents(model))).messages(7)
        if not graphs:
            raise error(f"{model.name} is not an ONNX model: it holds no graph")
        for index, entry in enumerate(graphs[0].messages(1)):
            op = entry.text(4)
            name = entry.text(3) or f"{op}_{index}"
            graph.nodes[name] = Node(name, op, categorise(op), name)
            graph.inputs[name] = [graph.writers[t] for t in entry.texts(1) if t in graph.writers]
            graph.outputs[name] = next(iter(entry.texts(2)), "")
            graph.writers.update(dict.fromkeys(entry.texts(2), name))
        weights = {tensor.text(8) for tensor in graphs[0].messages(5)}
        feeds = [_feed(own) for own in graphs[0].messages(11) if own.text(1) not in weights]
        graph.feeds = feeds if all(feeds) else []
    return graph


def _feed(value: Message) -> dict[str, Any]:
    for tensor in (own for kind in value.messages(2) for own in kind.messages(1)):
        for shape in tensor.messages(2):
            # Some exporters write -1, which is a very large number here, for an unknown size.
            sizes = [own.text(2) or own.number(1) or None for own in shape.messages(1)]
            known = [None if isinstance(size, int) and size >> 62 else size for size in sizes]
            return {"name": value.text(1), "dtype": tensor.number(1), "shape": known}
    return {}
