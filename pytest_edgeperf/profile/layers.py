"""Paths of layers, and the modules that hold them."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_edgeperf.profile.op import Node, Op


def common_layer(nodes: Iterable[Op | Node]) -> str | None:
    """The innermost module that holds all of the nodes."""
    shared = [set(_modules(node.layer or "")) for node in nodes]
    return max(set.intersection(*shared), key=len, default=None) if shared else None


def among(op: Op, candidates: Sequence[Node]) -> Op:
    """An op that ran one or more of these nodes, with all that they have in common."""
    sources = {node.source for node in candidates}
    source = sources.pop() if len(sources) == 1 else None
    return replace(op, layer=common_layer(candidates), source=source, candidates=tuple(candidates))


def spellings(item: Op | Node) -> tuple[str, ...]:
    """Every name that selects an item as a layer."""
    alias = item.alias if isinstance(item, Node) else None
    return _spellings(item.layer or "") + _modules(alias or "")


def dotted(path: str) -> str:
    """As PyTorch writes it. Its older ONNX exporter has /layer1/layer1.0/conv for layer1.0.conv."""
    parts = path.removeprefix("/").split("/")
    kept = (own for own, below in itertools.pairwise(parts) if not below.startswith(f"{own}."))
    return ".".join([*kept, parts[-1]])


@functools.lru_cache(maxsize=2**16)
def _spellings(layer: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*_modules(layer), *map(dotted, _modules(layer))]))


def _modules(layer: str) -> tuple[str, ...]:
    """A layer and every module above it."""
    return tuple(layer[: cut.start()] for cut in re.finditer(r"[./]|\Z", layer) if cut.start())
