"""Walking a graph from a node to those around it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_edgeperf.extend import Node
from pytest_edgeperf.formats.onnx import Graph

#: For each node, the names of the nodes next to it in one direction.
Links = Mapping[str, Sequence[str]]
# A module that is more nodes away than this says nothing of where a node belongs.
_FURTHEST = 200


def readers_of(graph: Graph) -> Links:
    """Return, for each node, the nodes that read its output."""
    readers: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for name, sources in graph.inputs.items():
        for source in sources:
            readers[source].append(name)
    return readers


def placed_neighbours(graph: Graph, readers: Links, name: str) -> list[Node]:
    """Return the nearest nodes, on both sides of this one, whose modules are known."""
    return _nearest_placed(graph, graph.inputs, name) + _nearest_placed(graph, readers, name)


def _nearest_placed(graph: Graph, links: Links, start: str) -> list[Node]:
    placed = []
    waiting = [start]
    seen = {start}
    while waiting:
        if len(seen) > _FURTHEST:
            return []
        for name in links[waiting.pop()]:
            if name in seen or name in graph.constant:
                continue
            seen.add(name)
            if name in graph.unplaced:
                waiting.append(name)
            else:
                # A neighbour lends its module, but its own name must not select the op.
                placed.append(replace(graph.nodes[name], alias=None))
    return placed
