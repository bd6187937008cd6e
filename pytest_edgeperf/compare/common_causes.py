"""Changes that many layers share, and changes in what a model returns."""

import math
from collections import defaultdict
from collections.abc import Iterable

from pytest_edgeperf.compare.causes import op_causes, shapes_in_words
from pytest_edgeperf.compare.comparison import Cause, CommonCause
from pytest_edgeperf.compare.rounds import RoundStats

_FEWEST_LAYERS = 4
# Shapes differ from layer to layer, so they stay in each layer's own row.
_KINDS = ("dtype", "attribute", "kernel")
_LEAST_CHANGE_OF_SIZE = 0.01


def causes_of_ops(
    before: RoundStats, after: RoundStats, pairs: Iterable[tuple[int, int]]
) -> dict[int, list[Cause]]:
    """Return what differs in each matched op that differs at all, by its place in `after`."""
    causes_by_place = {}
    for old_index, new_index in pairs:
        if causes := op_causes(before.ops[old_index], after.ops[new_index]):
            causes_by_place[new_index] = causes
    return causes_by_place


def common_causes(
    after: RoundStats, causes_by_place: dict[int, list[Cause]]
) -> tuple[CommonCause, ...]:
    """List what changed alike in many layers of one category, the most widespread first."""
    layers: dict[tuple[str, Cause], set[object]] = defaultdict(set)
    for place, causes in causes_by_place.items():
        op = after.ops[place]
        for cause in causes:
            if cause.what in _KINDS:
                # A layer that runs in two phases is one layer.
                layers[op.category, cause].add((op.model, op.layer or op.id))
    common = [
        CommonCause(count=len(names), category=category, cause=cause)
        for (category, cause), names in layers.items()
        if len(names) >= _FEWEST_LAYERS
    ]
    common.sort(key=lambda shared: (-shared.count, _KINDS.index(shared.cause.what)))
    return tuple(common)


def output_causes(before: RoundStats, after: RoundStats) -> list[Cause]:
    """Return a cause if the same inputs now give more or less output, as a slower voice does."""
    old_size = sum(map(math.prod, before.output_shapes))
    new_size = sum(map(math.prod, after.output_shapes))
    if not old_size or not new_size or abs(new_size / old_size - 1) < _LEAST_CHANGE_OF_SIZE:
        return []
    new_shapes = f"{shapes_in_words(after.output_shapes)} ({new_size / old_size - 1:+.1%})"
    return [Cause("outputs", shapes_in_words(before.output_shapes), new_shapes)]
