"""Layer names for XNNPACK's inner events, which carry none.

Convolutions and matrix products keep their order and are never fused into each other, so they
anchor the two sequences. Between anchors, events and nodes pair up where their numbers agree. An
event that is left over may be any of the nodes that are.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.formats.xnnpack_labels import (
    ANCHORS,
    GLUE,
    family_of_event,
    family_of_node,
    kernel_of,
    plain_name,
    short_kernel,
)
from pytest_edgeperf.profile.layers import among, common_layer
from pytest_edgeperf.profile.op import Node, Op

#: The positions of some steps, and of the events that lie between the same two anchors.
_Gap = tuple[range, range]


@dataclass(frozen=True)
class Step:
    """A node of a partition, with what naming its event takes."""

    node: Node
    #: A key of ANCHORS, or None.
    anchor: str | None
    #: The ids of the nodes that it reads.
    inputs: tuple[str, ...]

    @property
    def family(self) -> str | None:
        return family_of_node(self.node.op)


def cannot_be(steps: Sequence[Step], labels: Iterable[str]) -> bool:
    """Whether events with these labels surely did not come from these nodes."""
    ran, held = Counter(map(kernel_of, labels)), Counter(step.anchor for step in steps)
    # Matrix products can be rewritten and a batch norm can run as a depthwise convolution, but
    # no other convolution appears or vanishes.
    norms = sum("batch_norm" in step.node.op for step in steps)
    needed = held["conv"] + held["depthwise"]
    return (
        ran["conv"] + ran["depthwise"] < needed
        or ran["conv"] > needed + held["pointwise"]
        or ran["depthwise"] > held["depthwise"] + norms
    )


def name_events(steps: Sequence[Step], events: Sequence[Op]) -> tuple[list[Op], str]:
    """The events with what is certain of their layers, and why a node may have no time."""
    events = [replace(event, kernel=short_kernel(event.op)) for event in events]
    at_steps = [index for index, step in enumerate(steps) if step.anchor]
    at_events = [index for index, event in enumerate(events) if kernel_of(event.op)]
    if len(at_steps) != len(at_events) or any(
        kernel_of(events[event].op) not in ANCHORS[steps[step].anchor or ""]
        for step, event in zip(at_steps, at_events, strict=True)
    ):
        return events, (
            f"XNNPACK ran {len(at_events)} convolutions and matrix products that do not line up "
            f"with the graph's {len(at_steps)}"
        )
    gaps = list(zip(_gaps(at_steps, len(steps)), _gaps(at_events, len(events)), strict=True))
    families = [family_of_event(event.op) for event in events]
    owners = dict(zip(at_events, at_steps, strict=True))
    for gap in gaps:
        owners |= _paired(steps, families, gap)
    owned = set(owners.values())
    left = [index for index in range(len(steps)) if index not in owned]
    candidates = {
        index: _candidates(steps, left, gap[0], families[index], events[index].op)
        for gap in gaps
        for index in gap[1]
        if index not in owners
    }
    # A copy or a conversion takes no time of its own unless an event is surely its own.
    doubtful = {i for own in candidates.values() for i in own if steps[i].family not in GLUE}
    nodes = {steps[step].node.id: [steps[step].node] for step in owned}
    for node, host in _hosts(steps, [steps[i] for i in left if i not in doubtful], set(nodes)):
        nodes[host].append(node)
    named = [
        _named(event, nodes[steps[owners[index]].node.id])
        if index in owners
        else _within(event, [steps[i].node for i in candidates[index]])
        for index, event in enumerate(events)
    ]
    return named, "XNNPACK's events cannot be told apart at that point of the graph"


def _gaps(anchors: Sequence[int], length: int) -> list[range]:
    return [range(a + 1, b) for a, b in zip([-1, *anchors], [*anchors, length], strict=True)]


def _paired(steps: Sequence[Step], families: Sequence[str | None], gap: _Gap) -> dict[int, int]:
    """The step of each event whose family has as many steps as events."""
    owners: dict[int, int] = {}
    for family in {families[index] for index in gap[1]} - {None, "convert"}:
        events = [index for index in gap[1] if families[index] == family]
        kin = [index for index in gap[0] if steps[index].family == family]
        if len(events) == len(kin):
            owners.update(zip(events, kin, strict=True))
    return owners


def _candidates(
    steps: Sequence[Step], left: list[int], gap: range, family: str | None, label: str
) -> list[int]:
    """The steps that an event may have run, of those that are `left` with no event."""
    following = [gap.stop] if gap.stop < len(steps) else []
    if label.startswith("Pack") or (family == "convert" and ", QD" in label):
        # It prepares the input of the product that follows.
        return following
    kin = [index for index in left if family and steps[index].family == family]
    if family in GLUE:
        return [index for index in kin if index in gap and steps[index].node.layer]
    working = [index for index in left if steps[index].family not in GLUE]
    for pool in (kin, working):
        if found := [index for index in pool if index in gap] or pool:
            return found
    return [gap.start - 1] * bool(gap.start) + following


def _hosts(steps: Sequence[Step], fused: list[Step], timed: set[str]) -> list[tuple[Node, str]]:
    """For each fused node, the timed node that produces its input, or one that reads it."""
    passable = {step.node.id: step for step in fused}
    by_id = {step.node.id: step.node for step in steps}
    readers = defaultdict(list)
    for step in steps:
        for source in step.inputs:
            readers[source].append(step.node.id)

    def walk(start: str, onward: Callable[[str], Sequence[str]]) -> str | None:
        for _ in steps:
            start = next(iter(onward(start)), "")
            if start not in passable:
                break
        return start if start in timed else None

    hosts = []
    for key, step in passable.items():
        found = [walk(key, lambda at: passable[at].inputs), walk(key, readers.__getitem__)]
        near = list(filter(None, found[::-1] if "pad" in plain_name(step.node.op) else found))
        if step.family in GLUE or step.node.category in ("layout", "bookkeeping"):
            # It costs nothing, so it should not bring another layer's time into its own.
            near += [own for own in by_id if own in timed] if not near else []
            near.sort(key=lambda own: -len(common_layer([by_id[own], by_id[key]]) or ""))
        hosts += [(step.node, host) for host in near[:1]]
    return hosts


def _named(event: Op, nodes: list[Node]) -> Op:
    own = nodes[0]
    return replace(
        event,
        category=own.category,
        layer=own.layer,
        source=own.source,
        shapes=own.shapes,
        nodes=tuple(nodes),
        basis="inferred",
    )


def _within(event: Op, nodes: list[Node]) -> Op:
    return replace(among(event, nodes), basis="inferred") if nodes else event
