"""A profile as node data, which Model Explorer lays over the model's graph."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.op import DELEGATE_CALL
from pytest_edgeperf.profile.summary import OpSummary, ProfileSummary
from pytest_edgeperf.reports.exports.fields import Changes, change_of

#: The figures whose sum over a group of nodes means something.
_TIME_STATISTICS = ("mean", "median", "min", "max")
#: The figures that are not in the profile's unit.
_OTHER_UNITS = {"count": "inferences", "change": "%"}
_GRADIENT = [{"stop": 0, "bgColor": "#fff8e1"}, {"stop": 1, "bgColor": "#e8590c"}]
# The id of a node of a .tflite file, such as 0:17
_TFLITE_NODE = re.compile(r"(?P<subgraph>\d+):(?P<index>\d+)")
#: In place of a graph's name: whichever graph is open.
_OPEN_GRAPH = ""


class _Node(NamedTuple):
    """A node and its graph, as Model Explorer's adapters name them."""

    graph: str
    name: str


def as_overlays(profile: ProfileSummary, changes: Changes) -> dict[str, str]:
    """Return, by file name, the node data of each figure."""
    files = {}
    for figure, values in _figures(profile, changes).items():
        unit = _OTHER_UNITS.get(figure, profile.unit)
        title = f"{figure} ({unit})"
        files[f"{figure}.json"] = _overlay(title, values, adds_up=figure in _TIME_STATISTICS)
    return files


def _figures(profile: ProfileSummary, changes: Changes) -> Mapping[str, Mapping[_Node, float]]:
    """Return, by figure, the value of each node that has one."""
    placed_ops = _ops_with_nodes(profile)
    if not placed_ops:
        raise UsageError(
            "no op is tied to a graph node: pass the model or the file that has its graph"
        )
    parents = {op.parent for op, _ in placed_ops}
    figures: dict[str, dict[_Node, float]] = defaultdict(lambda: defaultdict(float))
    for op, nodes in placed_ops:
        if op.kind == DELEGATE_CALL:
            if op.mean is not None:
                figures["partition"].update(dict.fromkeys(nodes, op.middle))
            # A partition's time is a node's only if it has one node, and no ops inside it.
            if op.id in parents or len(nodes) > 1:
                continue
        # The nodes that were fused into the first get nothing, so that Model Explorer's sums hold.
        node = nodes[0]
        for statistic in _TIME_STATISTICS:
            time = getattr(op, statistic)
            if time is not None:
                figures[statistic][node] += time
        if op.n is not None:
            figures["count"][node] = op.n
        change = change_of(op, changes)
        if change is not None:
            figures["change"][node] = 100 * change
    return figures


def _ops_with_nodes(profile: ProfileSummary) -> list[tuple[OpSummary, list[_Node]]]:
    """List the ops that Model Explorer can show, each with its nodes."""
    first_node_id = _first_node_id(profile)
    placed_ops = []
    for op in profile.ops:
        if nodes := _nodes_of(op, first_node_id):
            placed_ops.append((op, nodes))
    return placed_ops


def _first_node_id(profile: ProfileSummary) -> str:
    for op in profile.ops:
        if op.nodes:
            return op.nodes[0]
    return ""


def _nodes_of(op: OpSummary, first_node_id: str) -> list[_Node]:
    nodes = []
    for node_id in op.nodes:
        if in_tflite := _TFLITE_NODE.fullmatch(node_id):
            # An overlay is for one subgraph of a .tflite: that of the first node that ran.
            if first_node_id.startswith(f"{in_tflite['subgraph']}:"):
                nodes.append(_Node(_OPEN_GRAPH, in_tflite["index"]))
        elif node_id.isidentifier() and ":" in op.id:
            # An exported program has a graph for each method, with which an op's id starts.
            method = op.id.partition(":")[0]
            nodes.append(_Node(method, f"{node_id}_"))
    return nodes


def _overlay(title: str, values: Mapping[_Node, float], adds_up: bool) -> str:
    """Return the text of one file of node data."""
    graphs: dict[str, dict[str, Any]] = {}
    for node, value in values.items():
        if node.graph not in graphs:
            graphs[node.graph] = {"name": title, "results": {}, "gradient": _GRADIENT}
            if not adds_up:
                graphs[node.graph]["hideAggregatedStats"] = ["sum"]
        graphs[node.graph]["results"][node.name] = {"value": round(value, 3)}
    # Data with no graph's name around it goes to the graph that is open.
    document = graphs.get(_OPEN_GRAPH, graphs)
    return json.dumps(document, indent=1) + "\n"
