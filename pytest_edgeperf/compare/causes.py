"""What differs between the two sides of a finding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_edgeperf.compare.comparison import Cause, Comparison, Finding
from pytest_edgeperf.profile.op import Node, Op, Shape

CPU = "CPU"
SAME_GRAPH = (
    "Where the graph and the kernel are the same, look at the values of the weights: numbers very "
    "close to zero (denormals) are slow on many processors."
)


def with_causes(finding: Finding, was: Op, now: Op) -> Finding:
    """For a finding on an op that both sides have."""
    old, new = (_main_node(op) for op in (was, now))
    causes = [
        *node_causes(old, new),
        *_changed("kernel", *_kernels(was, now)),
        *_changed("placement", was.delegate or CPU, now.delegate or CPU),
        *_changed("calls", f"{was.calls:.3g}", f"{now.calls:.3g}"),
    ]
    same = not causes and bool(old.shapes and new.shapes) and _outline(was) == _outline(now)
    return replace(finding, cause=tuple(causes), same_graph=same)


def node_causes(was: Node, now: Node) -> list[Cause]:
    return [*_shapes(was, now), *_changed("dtype", was.dtype, now.dtype)]


def with_setup(comparison: Comparison, changes: Sequence[Cause]) -> Comparison:
    """Add the options and the runtime that changed to each finding that they may explain."""

    def explained(finding: Finding) -> Finding:
        if not changes or finding.type in ("added", "removed") or finding.metric == "model_size":
            return finding
        return replace(finding, cause=(*finding.cause, *changes), same_graph=False)

    total, decided_by = comparison.total, comparison.decided_by
    return replace(
        comparison,
        findings=tuple(map(explained, comparison.findings)),
        total=total and explained(total),
        decided_by=decided_by and explained(decided_by),
        notes=tuple(note for note in comparison.notes if not (changes and note == SAME_GRAPH)),
    )


def causes_in_words(finding: Finding, *kinds: str) -> str:
    """Those of these kinds, or all."""
    if finding.same_graph:
        return "same graph and kernel"
    causes = [cause for cause in finding.cause if not kinds or cause.what in kinds]
    return "; ".join(text for cause in causes for text in _phrases(cause))


def _phrases(cause: Cause) -> Iterator[str]:
    if cause.what == "shapes":
        for old, new in zip(cause.before.split(", "), cause.after.split(", "), strict=False):
            yield f"{old} -> {new.partition(' ')[2]}"
    elif cause.what == "option":
        yield f"{cause.before.replace('=', ' ', 1)} -> {cause.after.partition('=')[2]}"
    else:
        title = {"dtype": "type", "placement": "runs on"}.get(cause.what, cause.what)
        yield f"{title} {cause.before} -> {cause.after}"


def _changed(what: str, before: str | None, after: str | None) -> list[Cause]:
    return [Cause(what, before, after)] if before and after and before != after else []


def _main_node(op: Op) -> Node:
    if op.is_partition:
        return Node(op.id, op.op, op.category, shapes=op.shapes)
    own = (op.nodes or op.standing_alone().nodes)[0]
    return replace(own, shapes=op.shapes or own.shapes)


def _outline(op: Op) -> object:
    return [(node.op, node.shapes, node.weights, node.dtype) for node in op.nodes]


def _kernels(was: Op, now: Op) -> tuple[str, str] | tuple[None, None]:
    if was.kernel and now.kernel:
        # Of "GEMM (F32)" and "IGEMM (F32)", only the first words matter.
        old, new = was.kernel.split(" ("), now.kernel.split(" (")
        return (old[0], new[0]) if old[1:] == new[1:] else (was.kernel, now.kernel)
    # An older baseline has only the label of an op that now names its kernel.
    return (None, None) if was.kernel or now.kernel else (_unnumbered(was), _unnumbered(now))


def _unnumbered(op: Op) -> str:
    return re.sub(r" #\d+$", "", op.op)


def _shapes(was: Node, now: Node) -> list[Cause]:
    parts: dict[str, tuple[Sequence[Shape], Sequence[Shape]]] = {}
    if was.weights and now.weights:
        parts["weights"] = [was.weights], [now.weights]
    if was.shapes and now.shapes:
        old, new = was.shapes[:-1], now.shapes[:-1]
        if was.weights or now.weights:
            parts["input"] = _activation(was), _activation(now)
        elif len(old) == len(new):
            parts["inputs" if old[1:] else "input"] = old, new
        parts["output"] = was.shapes[-1:], now.shapes[-1:]
    changed = {name: both for name, both in parts.items() if all(both) and both[0] != both[1]}
    before, after = (
        ", ".join(f"{name} {'/'.join(map(_text, both[side]))}" for name, both in changed.items())
        for side in (0, 1)
    )
    return _changed("shapes", before, after)


def _activation(node: Node) -> list[Shape]:
    """A bias, or a deconvolution's output size, may come first."""
    return [shape for shape in node.shapes[:-1] if shape[1:]][:1]


def _text(shape: Shape) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"
