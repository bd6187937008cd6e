"""Which nodes of the graph a partition holds.

The parts of a decomposed op, such as attention, share one debug handle and can end up in many
instructions. The partition's own graph says which of them it has, and in which order.
"""

from collections.abc import Sequence

from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.formats.xnnpack_labels import plain_name
from pytest_edgeperf.runtimes.executorch.graph import Graph
from pytest_edgeperf.runtimes.executorch.program import Instruction
from pytest_edgeperf.runtimes.executorch.xnn_graph import XnnNode


def claim_partition_steps(
    graph: Graph, index: int, instruction: Instruction, claimed: set[str]
) -> list[Step]:
    """Return the steps of the partition at instruction `index`, in running order if that is known.

    `claimed` holds the ids of the nodes that other instructions have. Those are left out, and the
    ids of the nodes that are surely this partition's are added.
    """
    handles = graph.handles.get(index, [])
    if instruction.xnn_nodes is None:
        return [step for step in graph.steps_of_handles(handles) if step.node.id not in claimed]
    places = _claim_steps(graph, handles, instruction.xnn_nodes, claimed)
    steps = []
    for handle in dict.fromkeys(handles):
        steps.extend(_steps_held(graph, handle, places, claimed))
    if any(step.anchor and step.node.id not in places for step in steps):
        # With an anchor whose place is unknown, only the graph's order is left.
        return steps
    return _in_running_order(steps, places)


def _claim_steps(
    graph: Graph, handles: list[int], xnn_nodes: Sequence[XnnNode], claimed: set[str]
) -> dict[str, int]:
    """Claim the step that each XNNPACK node was made from. Return their places, by node id."""
    places = {}
    for place, xnn_node in enumerate(xnn_nodes):
        if xnn_node.handle not in handles:
            continue
        for step in graph.steps.get(xnn_node.handle, []):
            if step.node.id not in claimed and plain_name(step.node.op) in xnn_node.operators:
                claimed.add(step.node.id)
                places[step.node.id] = place
                break
    return places


def _steps_held(graph: Graph, handle: int, places: dict[str, int], claimed: set[str]) -> list[Step]:
    """Return the steps with this handle that the partition holds, or may hold."""
    parts = graph.steps.get(handle, [])
    if handle not in graph.shared_handles:
        return [step for step in parts if step.node.id in places or step.node.id not in claimed]
    placed = [step for step in parts if step.node.id in places]
    if placed:
        return placed
    # Nothing says which part it has. One with weights would have been found.
    return [step for step in parts if not step.anchor and step.node.id not in claimed]


def _in_running_order(steps: list[Step], places: dict[str, int]) -> list[Step]:
    """Sort steps by their places. A step that has none stays behind the one before it."""
    sort_keys = {}
    place = -1
    for step in steps:
        place = places.get(step.node.id, place)
        sort_keys[step.node.id] = place
    return sorted(steps, key=lambda step: sort_keys[step.node.id])
