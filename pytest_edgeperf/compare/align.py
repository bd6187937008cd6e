"""Which op of one export is which op of another.

Indices, generated names and partitions all shift when a layer is added, so the graphs' nodes are
matched first, by layer, shapes, operator and order, and ops follow their nodes.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, OPERATOR_CALL, Node, Op


@dataclass(frozen=True)
class Placed:
    node: Node
    #: The index of the partition that holds it, if any.
    partition: int | None
    #: The index of the op that is timed under its name, if any.
    op: int | None
    #: Whether its time counts with a neighbour's.
    fused: bool

    def among(self, indices: Sequence[int]) -> "Placed":
        """With its indices looked up in these."""
        partition, op = (None if own is None else indices[own] for own in (self.partition, self.op))
        return Placed(self.node, partition, op, self.fused)


@dataclass(frozen=True)
class Alignment:
    #: Indices, before and after, of ops that did the same job in the same place.
    pairs: list[tuple[int, int]]
    added: list[Placed]
    removed: list[Placed]
    fell_back: list[tuple[Placed, Placed]]


def align(before: Sequence[Op], after: Sequence[Op]) -> Alignment:
    if not (before and after):
        # A trace that has only a total says nothing of what came or went.
        return Alignment([], [], [], [])
    whole = Alignment([], [], [], [])
    for group in dict.fromkeys((op.phase, op.model) for op in (*after, *before)):
        was, now = (
            [i for i, op in enumerate(ops) if (op.phase, op.model) == group]
            for ops in (before, after)
        )
        part = _aligned([before[i] for i in was], [after[j] for j in now])
        whole.pairs.extend((was[i], now[j]) for i, j in part.pairs)
        whole.added.extend(own.among(now) for own in part.added)
        whole.removed.extend(own.among(was) for own in part.removed)
        whole.fell_back.extend((old.among(was), new.among(now)) for old, new in part.fell_back)
    return whole


def _aligned(before: Sequence[Op], after: Sequence[Op]) -> Alignment:
    old, new = _place(before), _place(after)
    twins = _match([placed.node for placed in old], [placed.node for placed in new])
    pairs, fell_back = [], []
    for was, now in ((old[i], new[j]) for i, j in twins.items()):
        if was.partition is not None and now.partition is None:
            fell_back += [(was, now)] if now.node.category != "bookkeeping" else []
        elif was.op is not None and now.op is not None:
            pairs.append((was.op, now.op))
    kept = set(twins.values())
    return Alignment(
        pairs=sorted(pairs + _partition_pairs(before, after, old, new, twins)),
        added=[placed for index, placed in enumerate(new) if index not in kept],
        removed=[placed for index, placed in enumerate(old) if index not in twins],
        fell_back=fell_back,
    )


def _place(ops: Sequence[Op]) -> list[Placed]:
    inner = {op.nodes[0].id: i for i, op in enumerate(ops) if op.kind == DELEGATE_OP and op.nodes}
    fused = {node.id for op in ops if op.kind == DELEGATE_OP for node in op.nodes[1:]}
    placed = []
    for index, op in enumerate(ops):
        if op.kind == DELEGATE_CALL:
            placed += [Placed(n, index, inner.get(n.id), n.id in fused) for n in op.nodes]
        elif op.kind == OPERATOR_CALL or op.parent is None:
            own = Node(op.id, op.op, op.category, op.layer, op.source, op.shapes)
            partition = None if op.kind == OPERATOR_CALL else index
            placed.append(Placed(op.nodes[0] if op.nodes else own, partition, index, fused=False))
    return placed


def _partition_pairs(
    before: Sequence[Op],
    after: Sequence[Op],
    old: Sequence[Placed],
    new: Sequence[Placed],
    twins: dict[int, int],
) -> list[tuple[int, int]]:
    """Partitions that hold the same nodes, and the nameless events inside them."""

    def by_content(
        ops: Sequence[Op], members: dict[int | None, set[int]]
    ) -> dict[Hashable, list[int]]:
        inner = _inner(ops)
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, op in enumerate(ops):
            if op.kind == DELEGATE_CALL:
                # With no nodes to go by, the kinds of its events say what a partition holds.
                events = tuple(ops[i].category for i in inner[op.id])
                groups[frozenset(members[index]) or events].append(index)
        return groups

    was: dict[int | None, set[int]] = defaultdict(set)
    now: dict[int | None, set[int]] = defaultdict(set)
    for index, placed in enumerate(old):
        was[placed.partition].add(twins.get(index, -1))
    for index, placed in enumerate(new):
        now[placed.partition].add(index)
    candidates = by_content(after, now)
    inner_before, inner_after = _inner(before), _inner(after)
    pairs = []
    for content, indices in by_content(before, was).items():
        if len(indices) != len(candidates[content]):
            continue
        for i, j in zip(indices, candidates[content], strict=True):
            pairs.append((i, j))
            ours = [k for k in inner_before[before[i].id] if not before[k].nodes]
            theirs = [k for k in inner_after[after[j].id] if not after[k].nodes]
            if [before[k].category for k in ours] == [after[k].category for k in theirs]:
                pairs += zip(ours, theirs, strict=True)
    return pairs


def _inner(ops: Sequence[Op]) -> defaultdict[str | None, list[int]]:
    inner = defaultdict(list)
    for index, op in enumerate(ops):
        inner[op.parent].append(index)
    return inner


def _match(old: Sequence[Node], new: Sequence[Node]) -> dict[int, int]:
    def exact(nodes: Sequence[Node]) -> dict[Hashable, list[int]]:
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, node in enumerate(nodes):
            groups[node.layer, node.op, node.shapes].append(index)
        return groups

    candidates = exact(new)
    twins: dict[int, int] = {}
    for key, indices in exact(old).items():
        if len(indices) == len(candidates[key]):
            twins.update(zip(indices, candidates[key], strict=True))
    ours = [index for index in range(len(old)) if index not in twins]
    theirs = sorted(set(range(len(new))) - set(twins.values()))
    for i, j in _in_order([old[i] for i in ours], [new[j] for j in theirs]):
        twins[ours[i]] = theirs[j]
    return twins


def _in_order(old: Sequence[Node], new: Sequence[Node]) -> list[tuple[int, int]]:
    """The order-keeping matching with the highest likeness."""
    if not old or not new:
        return []
    codes: dict[Hashable, int] = {}

    def encoded(nodes: Sequence[Node]) -> list[list[int]]:
        return [[codes.setdefault(t, len(codes)) if t else -1 for t in _traits(n)] for n in nodes]

    theirs = np.array(encoded(new)).T
    best = np.zeros((len(old) + 1, len(new) + 1), np.int32)
    for row, traits in enumerate(np.array(encoded(old))[:, :, None], 1):
        layer, stem, op, category, shapes = (theirs == traits) & (traits >= 0)
        nameless = (traits[0] < 0) | (theirs[0] < 0)
        allowed = layer | (op & (stem | shapes | nameless)) | (category & shapes & stem)
        # Equal shapes outweigh an equal path: a path in a Sequential moves to another layer.
        likeness = allowed * (3 * layer + stem + op + category + 4 * (shapes & category))
        best[row, 1:] = np.maximum.accumulate(
            np.maximum(best[row - 1, 1:], best[row - 1, :-1] + likeness)
        )
    matched = []
    i, j = len(old), len(new)
    while i and j:
        if best[i, j] == best[i, j - 1]:
            j -= 1
        elif best[i, j] == best[i - 1, j]:
            i -= 1
        else:
            i, j = i - 1, j - 1
            matched.append((i, j))
    return matched


def _traits(node: Node) -> tuple[Hashable, ...]:
    def stem(name: str | None) -> str:
        return re.sub(r"_?\d+", "", name or "")

    # Quantisers mark the layers that they replace.
    layer = node.layer and re.sub(r"_quant(ized)?$", "", node.layer)
    return (
        layer,
        layer and f"{stem(layer)}.",
        stem(node.op),
        node.category,
        node.shapes,
    )
