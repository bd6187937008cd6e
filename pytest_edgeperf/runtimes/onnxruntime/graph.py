"""An ONNX model's nodes, to give the optimiser's renamed and fused nodes their names back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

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
    return graph
