"""Estimates for the layers inside opaque partitions, from the times of the graph's prefixes."""

import functools
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_edgeperf.agent.messages import Cutting, PrefixTimes
from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.executors.lengths import MOST_ROUNDS
from pytest_edgeperf.profile.layers import common_layer
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, Node, Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats
from pytest_edgeperf.request.request import Request

TimePrefixes = Callable[[Cutting], PrefixTimes]

# Every prefix is compiled, and all are held in memory at once.
MOST_PREFIXES = 64
_MOST_BYTES = 512 * 2**20
_LEAST_PREFIXES = 8
_PART_OF_TIMEOUT = 1 / 3


class _Delegated(NamedTuple):
    node: Node
    partition: Op


class _Group(NamedTuple):
    """The nodes between two cuts."""

    nodes: list[Node]
    #: For each round, what they added to the prefix's time in each pass.
    costs: list[Floats]


class _Estimate(NamedTuple):
    median: float
    low: float
    high: float


def dissect(
    profile: Profile, order: Sequence[str], request: Request, time_prefixes: TimePrefixes
) -> Callable[[Profile], Profile]:
    """Time the inside of each partition, and return what puts those estimates into a profile.

    `order` has the ids of the graph's nodes, as its prefixes grow.
    """
    places = {node_id: place for place, node_id in enumerate(order)}
    partitions = [op for op in profile.children[None] if op.kind == DELEGATE_CALL]
    delegated = {}
    for partition in partitions:
        for node in partition.nodes:
            delegated[places[node.id]] = _Delegated(node, partition)
    if not delegated:
        raise RunnerError(
            f"no delegate took any of {request.model.name}: there is nothing to dissect"
        )
    spans = _spans(delegated)
    cuts, costs = _measure(spans, sorted(delegated), request, time_prefixes)

    groups: dict[str, list[_Group]] = {partition.id: [] for partition in partitions}
    for row, (start, end) in enumerate(itertools.pairwise(cuts)):
        if any(first <= start and end <= last for first, last in spans):
            nodes = [delegated[place].node for place in range(start, end)]
            group = _Group(nodes, [of_round[row] for of_round in costs])
            groups[delegated[start].partition.id].append(group)
    return functools.partial(_with_estimates, groups)


def _with_estimates(groups: Mapping[str, list[_Group]], profile: Profile) -> Profile:
    """Replace what is known of each partition's inside. `groups` are by a partition's id."""
    ops = []
    for op in profile.ops:
        if op.id in groups:
            ops.append(replace(op, hidden_because="dissection could not cut the graph there"))
            ops += _estimated_ops(op, groups[op.id])
        elif not any(ancestor.id in groups for ancestor in profile.ancestors(op)):
            ops.append(op)
    return replace(profile, ops=tuple(ops))


def _spans(delegated: Mapping[int, _Delegated]) -> list[list[int]]:
    """Find the first place, and the one past the last, of each run of one partition's nodes."""
    spans: list[list[int]] = []
    for place in sorted(delegated):
        previous = delegated.get(place - 1)
        if previous and previous.partition.id == delegated[place].partition.id:
            spans[-1][1] = place + 1
        else:
            spans.append([place, place + 1])
    return spans


def _measure(
    spans: list[list[int]], delegated: list[int], request: Request, time_prefixes: TimePrefixes
) -> tuple[list[int], list[Floats]]:
    """Find the cuts in one round, and time them again in more.

    Returns the cuts, and for each round a row of costs for each two neighbouring cuts.
    """
    seconds = _PART_OF_TIMEOUT * request.timeout
    deadline = time.monotonic() + seconds
    fitting_in_memory = _MOST_BYTES // request.model.size
    cutting: Cutting = {
        "spans": spans,
        "delegated": delegated,
        "cuts": sorted(set(itertools.chain(*spans))),
        "refine": True,
        "most_cuts": max(_LEAST_PREFIXES, min(MOST_PREFIXES, fitting_in_memory)),
        "seconds": seconds,
    }
    rounds = [time_prefixes(cutting)]
    cuts = rounds[0]["cuts"]
    while len(rounds) < (request.rounds or MOST_ROUNDS) and time.monotonic() < deadline:
        rounds.append(time_prefixes({**cutting, "refine": False, "cuts": cuts}))
    return cuts, [np.diff(timed["times"], axis=0) for timed in rounds if timed["cuts"] == cuts]


def _estimated_ops(partition: Op, groups: list[_Group]) -> list[Op]:
    """Share a partition's time out among its groups."""
    assert partition.samples
    estimates = [_estimate(group.costs) for group in groups]
    partition_time = partition.samples.statistic("median")
    # The prefixes ran at another time, so only their proportions carry over to this profile.
    covers_all_nodes = sum(len(group.nodes) for group in groups) == len(partition.nodes)
    least_sum = 1e-9 if covers_all_nodes else partition_time
    cost_of_all = max(sum(estimate.median for estimate in estimates), least_sum)
    scale = partition_time / cost_of_all
    ops = []
    for group, estimate in zip(groups, estimates, strict=True):
        ops.append(
            replace(
                _op_of_group(partition, group.nodes),
                interval=(estimate.low * scale, estimate.high * scale),
                samples=partition.samples.scaled(estimate.median / cost_of_all),
            )
        )
    return ops


def _op_of_group(partition: Op, nodes: list[Node]) -> Op:
    heavy = [node for node in nodes if node.category in ("conv", "matmul")]
    main = heavy[0] if heavy else nodes[0]
    op = Op(
        id=f"{partition.id}/{nodes[0].id}",
        kind=DELEGATE_OP,
        op=main.op,
        category=main.category,
        layer=main.layer,
        shapes=main.shapes,
        delegate=partition.delegate,
        parent=partition.id,
        basis="estimated",
        nodes=tuple(nodes),
    )
    if len(nodes) == 1:
        return op
    return replace(op, op=f"group of {len(nodes)} layers", layer=common_layer(nodes), shapes=())


def _estimate(rounds: list[Floats]) -> _Estimate:
    """Take the median cost. Its interval spans that median's own, and the median of every round."""
    pooled = np.concatenate(rounds)
    reach = min(1 / np.sqrt(len(pooled)), 0.5)
    ends = [*np.quantile(pooled, [0.5 - reach, 0.5 + reach]), *map(np.median, rounds)]
    # Noise can make a longer prefix seem quicker.
    figures = np.clip([np.median(pooled), min(ends), max(ends)], 0, None)
    return _Estimate(*figures.tolist())
