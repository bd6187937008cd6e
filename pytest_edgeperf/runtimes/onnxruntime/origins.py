"""Which of the model's nodes each row of a profile ran, after the optimiser has rewritten them.

Most rows keep a name that leads back to a node. One that does not can only be a node that left no
row, and whose inputs had been made and whose outputs had not been used when the row ran.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_edgeperf.extend import Node, categorise
from pytest_edgeperf.formats.onnx import Graph
from pytest_edgeperf.runtimes.onnxruntime.fusion import FOLDED_OPS, find_hosts, fused_from
from pytest_edgeperf.runtimes.onnxruntime.neighbours import placed_neighbours, readers_of

# What the optimiser adds to a node's name: "fused conv1", "fc/MatMulAddFusion", "relu_token_3".
_ADDED_TO_NAME = re.compile(r"^fused |(/\w+Fusion\w*/?|/duplicated|_quant|_token_\d+)$")
# A product that becomes a Gemm gets a reshape on each side. This is how far on the Gemm's row is.
_DISTANCE_TO_GEMM = {"gemm_input_reshape": 1, "gemm_output_reshape": -1}
# A shape may be known before its tensor is, so these need not wait for their input.
_READS_ONLY_SHAPE = ("Shape", "Size")
# These keep the search short in a long graph. So many candidates would say nothing anyway.
_MOST_CANDIDATES = 500
_MOST_PASSES = 20


class Row(NamedTuple):
    """A node of the optimised graph, as the profile names it."""

    name: str
    op: str
    #: Another provider's nameless row is a whole partition, and not the optimiser's work.
    on_cpu: bool


@dataclass
class Origin:
    """The nodes of the model that a row stands for."""

    #: The node that a row ran, and then those that were fused into it.
    nodes: list[Node] = field(default_factory=list)
    #: If that is not known, or the model does not say where the node belongs: what it may be.
    candidates: list[Node] = field(default_factory=list)
    #: Whether the order of the rows told the node, and not the row's name.
    inferred: bool = False


@dataclass
class _Window:
    """The rows between which a node that left no row must have run."""

    #: The last row that the node needs.
    after: int
    #: The first row that needs the node.
    before: int


class _OpenNodes:
    """The nodes whose windows hold a row, as that row moves on from the first to the last."""

    def __init__(self, graph: Graph, windows: Mapping[str, _Window]) -> None:
        self._graph = graph
        self._windows = windows
        self._place_in_model = {name: place for place, name in enumerate(windows)}
        # In both lists, the last is the next.
        self._to_open = sorted(windows, key=lambda name: -windows[name].after)
        self._to_close = sorted(windows, key=lambda name: -windows[name].before)
        self._names_by_type: defaultdict[str, set[str]] = defaultdict(set)

    def move_to(self, row: int) -> None:
        while self._to_open and self._windows[self._to_open[-1]].after < row:
            name = self._to_open.pop()
            if self._windows[name].before > row:
                self._names_by_type[self._graph.nodes[name].op].add(name)
        while self._to_close and self._windows[self._to_close[-1]].before <= row:
            self.close(self._to_close.pop())

    def close(self, name: str) -> None:
        self._names_by_type[self._graph.nodes[name].op].discard(name)

    def of_types(self, op_types: Iterable[str]) -> list[Node]:
        """List the open nodes of these types in the model's order, or none if they are many."""
        groups = [self._names_by_type[op_type] for op_type in op_types]
        if sum(map(len, groups)) > _MOST_CANDIDATES:
            return []
        names = sorted(itertools.chain(*groups), key=self._place_in_model.__getitem__)
        return [self._graph.nodes[name] for name in names]

    def of_any_type(self) -> list[Node]:
        return self.of_types(list(self._names_by_type))


def find_origins(graph: Graph, rows: Sequence[Row], delegated: Iterable[str]) -> list[Origin]:
    """Return each row's origin.

    `rows` are in the order in which they started. `delegated` names the nodes that other providers
    took into their partitions.
    """
    search = _Search(graph, rows, delegated)
    search.place_by_name()
    # Each row that is placed narrows down the others.
    for _ in range(_MOST_PASSES):
        if not search.place_by_order():
            break
    search.add_fused_nodes()
    search.add_neighbours_of_unplaced_nodes()
    search.place_gemm_reshapes()
    return search.origins


class _Search:
    """What is known so far of the origins of one inference's rows."""

    def __init__(self, graph: Graph, rows: Sequence[Row], delegated: Iterable[str]) -> None:
        self.origins = [Origin() for _ in rows]
        self._graph = graph
        self._rows = rows
        self._readers = readers_of(graph)
        # For each node that is known to have a row, the index of that row.
        self._row_of_node: dict[str, int] = {}
        # These nodes leave no row, and their work is in none of the CPU's.
        self._skipped = graph.constant | set(delegated)

    def place_by_name(self) -> None:
        """Give each row the node that its name leads back to, if there is one."""
        row_names = {row.name for row in self._rows}
        for index, row in enumerate(self._rows):
            node = _node_by_name(self._graph, row, row_names)
            if node:
                self._place(index, Origin([node]))

    def place_by_order(self) -> bool:
        """Give each nameless row its candidates. Return whether any was left with one alone."""
        nameless = self._nameless_rows()
        if not nameless:
            return False
        windows = _find_windows(self._graph, self._row_of_node, len(self._rows))
        for name in self._skipped:
            windows.pop(name, None)
        placed_before = len(self._row_of_node)
        open_nodes = _OpenNodes(self._graph, windows)
        for index in nameless:
            open_nodes.move_to(index)
            self._choose_among(index, open_nodes)
        return len(self._row_of_node) > placed_before

    def add_fused_nodes(self) -> None:
        """Add each node that left no row to the row that holds its work, if one does."""
        changed_type = set()
        for name, index in self._row_of_node.items():
            if self._rows[index].op != self._graph.nodes[name].op:
                changed_type.add(name)
        timed = set(self._row_of_node)
        hosts = find_hosts(self._graph, self._readers, timed, changed_type, self._skipped)
        for name, host in hosts.items():
            self.origins[self._row_of_node[host]].nodes.append(self._graph.nodes[name])

    def add_neighbours_of_unplaced_nodes(self) -> None:
        """Where the model records no module for a row's node, let its neighbours stand in."""
        for origin in self.origins:
            if origin.nodes and origin.nodes[0].id in self._graph.unplaced:
                origin.candidates = placed_neighbours(
                    self._graph, self._readers, origin.nodes[0].id
                )

    def place_gemm_reshapes(self) -> None:
        """Give the reshapes around a product that became a Gemm the layer of that product."""
        for index, row in enumerate(self._rows):
            distance = _distance_to_gemm(row)
            if distance is None:
                continue
            gemm_index = index + distance
            if not 0 <= gemm_index < len(self._rows):
                continue
            if "/MatMulAddFusion" in self._rows[gemm_index].name:
                gemm = self.origins[gemm_index]
                self.origins[index].candidates = gemm.candidates or gemm.nodes[:1]

    def _place(self, index: int, origin: Origin) -> None:
        self.origins[index] = origin
        self._row_of_node[origin.nodes[0].id] = index

    def _nameless_rows(self) -> list[int]:
        """Return the indices of the optimiser's rows whose node is still to be found."""
        indices = []
        for index, row in enumerate(self._rows):
            if row.on_cpu and not self.origins[index].nodes and _distance_to_gemm(row) is None:
                indices.append(index)
        return indices

    def _choose_among(self, index: int, possible: _OpenNodes) -> None:
        """Place a row if just one possible node is of a type to match. Else note its candidates."""
        row = self._rows[index]
        matching_types = {row.op.removeprefix("QLinear"), *fused_from(row.op)}
        matching = possible.of_types(matching_types)
        if categorise(row.op) == "layout":
            # The optimiser adds these as freely as it merges them.
            self.origins[index].candidates = matching
            return
        if len(matching) == 1:
            self._place(index, Origin(matching, inferred=True))
            possible.close(matching[0].id)
            return
        # A cast that the optimiser adds is named after the tensor that it converts.
        writer = self._graph.writers.get(row.name.removeprefix("InsertedPrecisionFreeCast_"))
        if writer:
            self.origins[index].candidates = [self._graph.nodes[writer]]
        else:
            self.origins[index].candidates = matching or possible.of_any_type()


def _distance_to_gemm(row: Row) -> int | None:
    """Return how many rows on its Gemm is, or None if the row is not one of a Gemm's reshapes."""
    return _DISTANCE_TO_GEMM.get(row.name.partition("_token_")[0])


def _node_by_name(graph: Graph, row: Row, row_names: set[str]) -> Node | None:
    """Return the node that a row is named after, if any."""
    name = row.name
    while name not in graph.nodes and _ADDED_TO_NAME.search(name):
        name = _ADDED_TO_NAME.sub("", name, count=1)
    # Transpose_token_3 is a new node, whether or not the model has one that is called Transpose.
    is_new_node = name != row.name and name == row.op
    if name in graph.nodes and not is_new_node:
        return graph.nodes[name]
    # The x86 layout pass names a convolution after the last tensor that it writes once fused.
    if name.endswith("_nchwc"):
        return _node_behind_tensor(graph, name.removesuffix("_nchwc"), row, row_names)
    return None


def _node_behind_tensor(graph: Graph, tensor: str, row: Row, row_names: set[str]) -> Node | None:
    """Return the node of the row's category that writes a tensor, maybe through folded ops."""
    if tensor not in graph.writers:
        return None
    category = categorise(row.op)
    node = graph.nodes[graph.writers[tensor]]
    while node.category != category:
        sources = []
        for source in graph.inputs[node.id]:
            has_a_row = source in row_names or f"{graph.outputs[source]}_nchwc" in row_names
            if not has_a_row and source not in graph.constant:
                sources.append(source)
        if node.op not in FOLDED_OPS or len(sources) != 1:
            return None
        node = graph.nodes[sources[0]]
    return node


def _find_windows(
    graph: Graph, row_of_node: Mapping[str, int], row_count: int
) -> dict[str, _Window]:
    """Return the window of each node that left no row, in the model's order."""
    windows = {}
    for name in graph.nodes:
        if name not in row_of_node:
            windows[name] = _Window(after=-1, before=row_count)

    # Forwards: a node runs after all that it reads.
    for name, window in windows.items():
        if graph.nodes[name].op in _READS_ONLY_SHAPE:
            continue
        for source in graph.inputs[name]:
            if source in row_of_node:
                window.after = max(window.after, row_of_node[source])
            else:
                window.after = max(window.after, windows[source].after)

    # Backwards: a node runs before all that read it.
    for name in reversed(graph.nodes):
        if name in row_of_node:
            needed_by = row_of_node[name]
        elif graph.nodes[name].op in _READS_ONLY_SHAPE:
            continue
        else:
            needed_by = windows[name].before
        for source in graph.inputs[name]:
            if source in windows:
                windows[source].before = min(windows[source].before, needed_by)
    return windows
