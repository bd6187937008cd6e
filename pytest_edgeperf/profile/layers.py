"""Paths of layers, and the modules that hold them."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_edgeperf.profile.op import Node, Op

_END_OF_MODULE = re.compile(r"[./]|\Z")


def common_layer(nodes: Iterable[Op | Node]) -> str | None:
    """Return the innermost module that holds all of the nodes, or None if no module does.

    Args:
        nodes: Nodes or ops. One that has no layer is in no module.
    """
    modules_of_nodes = [set(_modules(node.layer or "")) for node in nodes]
    if not modules_of_nodes:
        return None
    shared = set.intersection(*modules_of_nodes)
    return max(shared, key=len, default=None)


def among(op: Op, candidates: Sequence[Node]) -> Op:
    """Give an op the layer and the source line that all of its possible nodes have in common.

    Args:
        op: An op of which the trace does not say exactly what it ran.
        candidates: The nodes of which it ran one or more.
    """
    sources = {node.source for node in candidates}
    source = sources.pop() if len(sources) == 1 else None
    return replace(op, layer=common_layer(candidates), source=source, candidates=tuple(candidates))


def layers_of(op: Op) -> list[str]:
    """List the layers of an op's nodes in order, each once."""
    return list(dict.fromkeys(node.layer for node in op.nodes if node.layer))


def spellings(item: Op | Node) -> tuple[str, ...]:
    """Return every name that selects an item as a layer."""
    names = _spellings_of_layer(item.layer or "")
    if isinstance(item, Node) and item.alias:
        names += _modules(item.alias)
    return names


def dotted(path: str) -> str:
    """Write a layer's path as PyTorch does.

    Its older ONNX exporter has /layer1/layer1.0/conv for layer1.0.conv.
    """
    parts = path.removeprefix("/").split("/")
    kept = []
    for outer, inner in itertools.pairwise(parts):
        if not inner.startswith(f"{outer}."):
            kept.append(outer)
    kept.append(parts[-1])
    return ".".join(kept)


@functools.lru_cache(maxsize=2**16)
def _spellings_of_layer(layer: str) -> tuple[str, ...]:
    """Return a layer and the modules above it, both as given and as PyTorch writes them."""
    modules = _modules(layer)
    return tuple(dict.fromkeys([*modules, *map(dotted, modules)]))


def _modules(layer: str) -> tuple[str, ...]:
    """Return every module above a layer and then the layer: a, a.b and a.b.c for a.b.c."""
    modules = []
    for end in _END_OF_MODULE.finditer(layer):
        if end.start() > 0:
            modules.append(layer[: end.start()])
    return tuple(modules)
