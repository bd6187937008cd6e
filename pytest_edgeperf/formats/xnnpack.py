"""Layer names for XNNPACK's inner events, which carry none.

Convolutions and matrix products keep their order and are never fused into each other, so they
anchor the two sequences. Between anchors, events and nodes pair up where their numbers agree. An
event that is left over may be any of the nodes that are.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.formats.xnnpack_labels import (
    GLUE,
    KERNELS_BY_ANCHOR,
    family_of_event,
    family_of_node,
    kernel_of,
    plain_name,
    short_label,
)
from pytest_edgeperf.profile.layers import among, common_layer
from pytest_edgeperf.profile.op import Node, Op


@dataclass(frozen=True)
class Step:
    """A node of a partition, with what it takes to find the event that ran it."""

    node: Node
    #: A key of KERNELS_BY_ANCHOR, or None.
    anchor: str | None
    #: The ids of the nodes that it reads.
    inputs: tuple[str, ...]

    @property
    def family(self) -> str | None:
        return family_of_node(self.node.op)


@dataclass(frozen=True)
class _Gap:
    """The positions of the steps and of the events that lie between the same two anchors."""

    steps: range
    events: range


def cannot_be(steps: Sequence[Step], labels: Iterable[str]) -> bool:
    """Return whether events with these labels surely did not come from these steps.

    Matrix products can be rewritten and a batch norm can run as a depthwise convolution, but no
    other convolution appears or vanishes.
    """
    kernels = Counter(kernel_of(label) for label in labels)
    anchors = Counter(step.anchor for step in steps)
    batch_norms = sum("batch_norm" in step.node.op for step in steps)
    convolutions = anchors["conv"] + anchors["depthwise"]
    if kernels["conv"] + kernels["depthwise"] < convolutions:
        return True
    if kernels["conv"] > convolutions + anchors["pointwise"]:
        return True
    return kernels["depthwise"] > anchors["depthwise"] + batch_norms


def name_events(steps: Sequence[Step], events: Sequence[Op]) -> tuple[list[Op], str]:
    """Return the events with what is certain of their layers, and why a node may have no time.

    `steps` and `events` are those of one partition, each in running order.
    """
    events = [replace(event, kernel=short_label(event.op)) for event in events]
    step_anchors = [index for index, step in enumerate(steps) if step.anchor]
    event_anchors = [index for index, event in enumerate(events) if kernel_of(event.op)]
    if not _line_up([steps[at] for at in step_anchors], [events[at] for at in event_anchors]):
        return events, (
            f"XNNPACK ran {len(event_anchors)} convolutions and matrix products that do not line "
            f"up with the graph's {len(step_anchors)}"
        )

    gaps = _gaps(step_anchors, len(steps), event_anchors, len(events))
    step_of_event = dict(zip(event_anchors, step_anchors, strict=True))
    for gap in gaps:
        step_of_event.update(_pair_by_family(steps, events, gap))
    paired_steps = set(step_of_event.values())
    unpaired_steps = [index for index in range(len(steps)) if index not in paired_steps]

    candidates_of_event = {}
    for gap in gaps:
        for index in gap.events:
            if index not in step_of_event:
                label = events[index].op
                candidates_of_event[index] = _candidates(label, steps, unpaired_steps, gap.steps)

    fused = _fused_steps(steps, unpaired_steps, candidates_of_event.values())
    nodes_by_host = _nodes_by_host(steps, paired_steps, fused)
    named = []
    for index, event in enumerate(events):
        if index in step_of_event:
            host = steps[step_of_event[index]].node
            named.append(_with_nodes(event, nodes_by_host[host.id]))
        else:
            candidates = [steps[at].node for at in candidates_of_event[index]]
            named.append(_with_candidates(event, candidates))
    return named, "XNNPACK's events cannot be told apart at that point of the graph"


def _line_up(anchor_steps: Sequence[Step], anchor_events: Sequence[Op]) -> bool:
    """Return whether each anchor among the events can have run the step in the same place."""
    if len(anchor_steps) != len(anchor_events):
        return False
    for step, event in zip(anchor_steps, anchor_events, strict=True):
        if step.anchor is None or kernel_of(event.op) not in KERNELS_BY_ANCHOR[step.anchor]:
            return False
    return True


def _gaps(
    step_anchors: list[int], step_count: int, event_anchors: list[int], event_count: int
) -> list[_Gap]:
    """Return the gap before each anchor, and the one after the last."""
    step_stops = [*step_anchors, step_count]
    event_stops = [*event_anchors, event_count]
    gaps = []
    step_start = 0
    event_start = 0
    for step_stop, event_stop in zip(step_stops, event_stops, strict=True):
        gaps.append(_Gap(range(step_start, step_stop), range(event_start, event_stop)))
        step_start = step_stop + 1
        event_start = event_stop + 1
    return gaps


def _pair_by_family(steps: Sequence[Step], events: Sequence[Op], gap: _Gap) -> dict[int, int]:
    """Return the step of each event whose family has as many steps as events in this gap."""
    events_by_family = defaultdict(list)
    for index in gap.events:
        family = family_of_event(events[index].op)
        if family not in (None, "convert"):
            events_by_family[family].append(index)
    step_of_event: dict[int, int] = {}
    for family, family_events in events_by_family.items():
        family_steps = [index for index in gap.steps if steps[index].family == family]
        if len(family_events) == len(family_steps):
            step_of_event.update(zip(family_events, family_steps, strict=True))
    return step_of_event


def _candidates(label: str, steps: Sequence[Step], unpaired: list[int], gap: range) -> list[int]:
    """Return the steps that an unpaired event in this gap may have run, or worked for."""
    anchor_before = [gap.start - 1] if gap.start > 0 else []
    anchor_after = [gap.stop] if gap.stop < len(steps) else []
    family = family_of_event(label)
    quantises_dynamically = family == "convert" and ", QD" in label
    if label.startswith("Pack") or quantises_dynamically:
        # It prepares the input of the product that follows.
        return anchor_after

    same_family = []
    if family is not None:
        same_family = [index for index in unpaired if steps[index].family == family]
    if family in GLUE:
        return [index for index in same_family if index in gap and steps[index].node.layer]
    if same_family:
        return _preferring_gap(same_family, gap)
    computing = [index for index in unpaired if steps[index].family not in GLUE]
    if computing:
        return _preferring_gap(computing, gap)
    return anchor_before + anchor_after


def _preferring_gap(positions: list[int], gap: range) -> list[int]:
    """Return the positions that are in the gap, or all of them if none is."""
    inside = [position for position in positions if position in gap]
    return inside or positions


def _fused_steps(
    steps: Sequence[Step], unpaired: list[int], candidate_lists: Iterable[list[int]]
) -> list[Step]:
    """Return the unpaired steps that no event may have run, and so were fused into another."""
    may_have_run = set()
    for candidates in candidate_lists:
        for index in candidates:
            # A copy or a conversion has no time unless an event is surely its own.
            if steps[index].family not in GLUE:
                may_have_run.add(index)
    return [steps[index] for index in unpaired if index not in may_have_run]


def _nodes_by_host(
    steps: Sequence[Step], paired: set[int], fused: list[Step]
) -> dict[str, list[Node]]:
    """Return, by the id of each paired node, that node and then those that were fused into it."""
    nodes_by_host = {}
    for index in paired:
        node = steps[index].node
        nodes_by_host[node.id] = [node]
    finder = _HostFinder(steps, fused, timed=set(nodes_by_host))
    for step in finder.fused.values():
        host = finder.host_of(step)
        if host is not None:
            nodes_by_host[host].append(step.node)
    return nodes_by_host


class _HostFinder:
    """A search for the host of a fused node: the node whose event holds its time."""

    def __init__(self, steps: Sequence[Step], fused: list[Step], timed: set[str]) -> None:
        self.fused = {step.node.id: step for step in fused}
        self._timed = timed
        self._longest_path = len(steps)
        self._nodes = {step.node.id: step.node for step in steps}
        self._inputs = {step.node.id: step.inputs for step in fused}
        self._readers: dict[str, list[str]] = defaultdict(list)
        for step in steps:
            for input_id in step.inputs:
                self._readers[input_id].append(step.node.id)

    def host_of(self, step: Step) -> str | None:
        """Return the id of the timed node that produces a step's input, or of one that reads it."""
        producer = self._first_timed(step.node.id, self._inputs)
        reader = self._first_timed(step.node.id, self._readers)
        neighbours = [producer, reader]
        if "pad" in plain_name(step.node.op):
            # Padding is folded into what follows it.
            neighbours = [reader, producer]
        hosts = [neighbour for neighbour in neighbours if neighbour]
        if step.family in GLUE or step.node.category in ("layout", "bookkeeping"):
            # It costs nothing, so it should not bring another layer's time into its own.
            return self._nearest_by_layer(step.node.id, hosts)
        return hosts[0] if hosts else None

    def _first_timed(self, node_id: str, links: Mapping[str, Sequence[str]]) -> str | None:
        """Follow each node's first link past the fused nodes, and return the end if it is timed."""
        # The links of a damaged graph may run in a circle.
        for _ in range(self._longest_path):
            linked = links.get(node_id)
            if not linked:
                return None
            node_id = linked[0]
            if node_id not in self.fused:
                break
        return node_id if node_id in self._timed else None

    def _nearest_by_layer(self, node_id: str, hosts: list[str]) -> str | None:
        """Return the host that shares most of a node's layer. With none, any timed node will do."""

        def shared_length(host: str) -> int:
            layer = common_layer([self._nodes[host], self._nodes[node_id]])
            return len(layer or "")

        if not hosts:
            hosts = [host for host in self._nodes if host in self._timed]
        return max(hosts, key=shared_length, default=None)


def _with_nodes(event: Op, nodes: list[Node]) -> Op:
    """Return an event that is named after the first of the nodes that it ran."""
    host = nodes[0]
    return replace(
        event,
        category=host.category,
        layer=host.layer,
        source=host.source,
        shapes=host.shapes,
        nodes=tuple(nodes),
        basis="inferred",
    )


def _with_candidates(event: Op, candidates: list[Node]) -> Op:
    """Return an event that is named after what the nodes that it may have run have in common."""
    if not candidates:
        return event
    return replace(among(event, candidates), basis="inferred")
