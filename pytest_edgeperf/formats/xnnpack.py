"""Layer names for XNNPACK's inner events, which carry none.

Convolutions and matrix products keep their order and are never fused into each other, so they
anchor the two sequences. Between anchors, events and nodes pair up only where their numbers agree.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.profile.op import Node, Op

# The kernels that can run each kind of anchor.
_ANCHORS = {
    "conv": {"conv"},
    "pointwise": {"conv", "dense"},
    "depthwise": {"depthwise", "conv"},
    "deconv": {"deconv"},
    "dense": {"dense"},
    "bmm": {"bmm", "dense"},
}
_KERNELS = {
    "depthwise": r"^Convolution.*(DWConv|VMulCAddC)",
    "conv": r"^Convolution",
    "deconv": r"^Deconvolution",
    "dense": r"^(Dynamic )?Fully Connected",
    "bmm": r"^Batch Matrix Multiply",
}
# For each family: the label of its events, and the names of its nodes in any framework.
_FAMILIES = {
    "add": (r"Add", r"add"),
    "subtract": (r"Subtract", r"sub"),
    "multiply": (r"Multiply", r"mul"),
    "divide": (r"Divide", r"div"),
    "max pool": (r"Max Pooling", r"max_pool_?2d.*"),
    "mean": (r"Mean|(Global )?Average Pooling", r"mean|(avg|average)_pool_?2d"),
    "softmax": (r"Softmax", r"softmax"),
    "sigmoid": (r"Sigmoid", r"sigmoid|logistic"),
    "tanh": (r"Tanh", r"tanh"),
    "hardswish": (r"HardSwish", r"hard_?swish"),
    "gelu": (r"GELU", r"gelu"),
    "leaky relu": (r"Leaky ReLU", r"leaky_relu"),
    "prelu": (r"PReLU", r"prelu"),
    "resize": (r"Resize Bilinear", r"upsample_bilinear2d|resize_bilinear"),
    "pad": (r"Constant Pad", r"constant_pad_nd|pad"),
    "clamp": (r"Clamp", r"relu6?|relu_n1_to_1|hardtanh|clamp"),
}
# Events that XNNPACK adds on its own, and nodes that it folds into a neighbour.
_GLUE = re.compile(r"Transpose|Convert|Copy|Pack|Static (Reshape|Expand)|Fuse Dims|Split Dims")
_FREE = re.compile(r"(de)?quantize.*|choose_qparams.*|view|reshape|(un)?squeeze|clone|getitem")
_FOLDED = re.compile(r"relu6?|relu_n1_to_1|hardtanh|clamp|.*batch_norm.*|constant_pad_nd|pad")
_TRANSPOSES = re.compile(r"permute|transpose|t")


@dataclass(frozen=True)
class Step:
    """A node of a partition, with what naming its event takes."""

    node: Node
    #: A key of _ANCHORS, or None.
    anchor: str | None
    #: The ids of the nodes that it reads.
    inputs: tuple[str, ...]


def plain_name(op: str) -> str:
    """An operator's name without namespace, case or variant suffix."""
    return op.rpartition("::")[2].lower().strip("_").removesuffix("_copy")


def conv_anchor(kernel_area: int, groups: int, channels_per_group: int) -> str:
    if groups > 1 and channels_per_group == 1:
        return "depthwise"
    return "pointwise" if kernel_area == 1 else "conv"


def kernel_of(label: str) -> str | None:
    return next((kernel for kernel, text in _KERNELS.items() if re.search(text, label)), None)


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
    """The events with layer names where those are certain, and why others have none."""
    at_steps = [index for index, step in enumerate(steps) if step.anchor]
    at_events = [index for index, event in enumerate(events) if kernel_of(event.op)]
    if len(at_steps) != len(at_events) or any(
        kernel_of(events[event].op) not in _ANCHORS[steps[step].anchor or ""]
        for step, event in zip(at_steps, at_events, strict=True)
    ):
        return list(events), (
            f"XNNPACK ran {len(at_events)} convolutions and matrix products that do not line up "
            f"with the graph's {len(at_steps)}"
        )
    owners = {steps[step].node.id: event for step, event in zip(at_steps, at_events, strict=True)}
    fused: list[Step] = []
    for step_gap, event_gap in zip(
        _gaps(at_steps, len(steps)), _gaps(at_events, len(events)), strict=True
    ):
        labels = {index: events[index].op for index in event_gap}
        fused += _pair_gap([steps[index] for index in step_gap], labels, owners)
    nodes = {owners[step.node.id]: [step.node] for step in steps if step.node.id in owners}
    for node, host in _hosts(steps, fused, set(owners)):
        nodes[owners[host]].append(node)
    named = [_named(event, nodes[i]) if i in nodes else event for i, event in enumerate(events)]
    return named, "XNNPACK's events cannot be told apart at that point of the graph"


def _gaps(anchors: Sequence[int], length: int) -> list[range]:
    return [range(a + 1, b) for a, b in zip([-1, *anchors], [*anchors, length], strict=True)]


def _pair_gap(steps: list[Step], labels: dict[int, str], owners: dict[str, int]) -> list[Step]:
    """Give the gap's events to its nodes in `owners`; return the nodes that left no event."""
    for label_text, name_text in _FAMILIES.values():
        events = [i for i, label in labels.items() if re.match(rf"({label_text})\b", label, re.I)]
        kin = [step for step in steps if re.fullmatch(name_text, plain_name(step.node.op))]
        if len(events) == len(kin):
            owners.update((step.node.id, event) for step, event in zip(kin, events, strict=True))
    left = [label for index, label in labels.items() if index not in owners.values()]
    eventless = [_FREE]
    if all(map(_GLUE.match, left)):
        eventless.append(_FOLDED)
    if not any(label.startswith("Transpose") for label in left):
        eventless.append(_TRANSPOSES)
    return [
        step
        for step in steps
        if step.node.id not in owners
        and any(pattern.fullmatch(plain_name(step.node.op)) for pattern in eventless)
    ]


def _hosts(steps: Sequence[Step], fused: list[Step], timed: set[str]) -> list[tuple[Node, str]]:
    """For each fused node, the timed node that produces its input, or else one that reads it."""
    passable = {step.node.id: step for step in fused}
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
        backward = walk(key, lambda at: passable[at].inputs)
        forward = walk(key, readers.__getitem__)
        pads = "pad" in plain_name(step.node.op)
        if host := (forward or backward) if pads else (backward or forward):
            hosts.append((step.node, host))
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
