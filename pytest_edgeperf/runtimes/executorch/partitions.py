"""Which nodes of the graph a partition holds.

The parts of a decomposed op, such as attention, share one debug handle and can end up in many
instructions. The partition's own graph says which of them it has, and in which order.
"""

from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.formats.xnnpack_labels import plain_name
from pytest_edgeperf.runtimes.executorch.graph import Graph
from pytest_edgeperf.runtimes.executorch.pte import Instruction


def partition_steps(graph: Graph, index: int, own: Instruction, claimed: set[str]) -> list[Step]:
    """Those that are not `claimed` yet, to which the ones that are surely its own are added."""
    handles = graph.handles.get(index, [])
    if own.nodes is None:
        return [step for step in graph.steps_of(handles) if step.node.id not in claimed]
    places: dict[str, int] = {}
    for place, node in enumerate(own.nodes):
        for step in graph.steps.get(node.handle, []) if node.handle in handles else ():
            if step.node.id not in claimed and plain_name(step.node.op) in node.operators:
                claimed.add(step.node.id)
                places[step.node.id] = place
                break
    steps = []
    for handle in dict.fromkeys(handles):
        parts = graph.steps.get(handle, [])
        whole = handle not in graph.shared_handles
        if not whole and not any(step.node.id in places for step in parts):
            # Nothing says which part it has. One with weights would have been found.
            whole, parts = True, [step for step in parts if not step.anchor]
        steps += [s for s in parts if s.node.id in places or (whole and s.node.id not in claimed)]
    if any(step.anchor and step.node.id not in places for step in steps):
        return steps
    order, place = {}, -1
    for step in steps:
        order[step.node.id] = place = places.get(step.node.id, place)
    return sorted(steps, key=lambda step: order[step.node.id])
