"""Estimates for the layers inside opaque partitions, from the times of the graph's prefixes."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.profile.layers import common_layer
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, Node, Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats
from pytest_edgeperf.request.request import Request

#: Times prefixes as the agent's `dissect` task does, given its details.
Ask = Callable[[dict[str, Any]], dict[str, Any]]

# Every prefix is compiled, and all are held in memory at once.
MOST_PREFIXES = 64
_MOST_BYTES = 512 * 2**20
_LEAST_PREFIXES = 8


def dissect(profile: Profile, order: Sequence[str], request: Request, ask: Ask) -> Profile:
    """Replace what is known of each partition's inside with estimates."""
    position = {node: index for index, node in enumerate(order)}
    partitions = [op for op in profile.children[None] if op.kind == DELEGATE_CALL]
    owners = {position[node.id]: (op, node) for op in partitions for node in op.nodes}
    if not owners:
        raise RunnerError(
            f"no delegate took any of {request.model.name}: there is nothing to dissect"
        )
    spans = []
    for _, group in itertools.groupby(range(len(order)), lambda i: i in owners and owners[i][0].id):
        if (indices := list(group))[0] in owners:
            spans.append([indices[0], indices[-1] + 1])
    details = {
        "spans": spans,
        "delegated": sorted(owners),
        "cuts": sorted({end for span in spans for end in span}),
        "most": max(_LEAST_PREFIXES, min(MOST_PREFIXES, _MOST_BYTES // request.model.size)),
        "seconds": request.timeout / 3,
    }
    deadline = time.monotonic() + request.timeout / 3
    first = ask(details | {"refine": True})
    rounds = [first]
    while len(rounds) < request.rounds and time.monotonic() < deadline:
        rounds.append(ask(details | {"refine": False, "cuts": first["cuts"]}))
    costs = [np.diff(each["times"], axis=0) for each in rounds if each["cuts"] == first["cuts"]]

    groups: dict[str, list[tuple[list[Node], list[Floats]]]] = {op.id: [] for op in partitions}
    for row, (start, end) in enumerate(itertools.pairwise(first["cuts"])):
        if any(low <= start and end <= high for low, high in spans):
            nodes = [owners[index][1] for index in range(start, end)]
            groups[owners[start][0].id].append((nodes, [each[row] for each in costs]))
    ops: list[Op] = []
    for op in profile.ops:
        if op.id in groups:
            why = "dissection could not cut the graph there"
            ops += [replace(op, hidden_because=why), *_estimates(op, groups[op.id])]
        elif not any(above.id in groups for above in profile.ancestors(op)):
            ops.append(op)
    return replace(profile, ops=tuple(ops))


def _estimates(partition: Op, groups: list[tuple[list[Node], list[Floats]]]) -> list[Op]:
    assert partition.samples
    figures = np.array([_estimate(rounds) for _, rounds in groups]).reshape(-1, 3).clip(min=0)
    median = partition.samples.statistic("median")
    # The prefixes ran at another time, so only their proportions carry over to this profile.
    complete = sum(len(nodes) for nodes, _ in groups) == len(partition.nodes)
    whole = max(figures[:, 0].sum(), 1e-9 if complete else median)
    ops = []
    for (nodes, _), (share, low, high) in zip(groups, figures / whole, strict=True):
        main = next((node for node in nodes if node.category in ("conv", "matmul")), nodes[0])
        alone = len(nodes) == 1
        ops.append(
            Op(
                id=f"{partition.id}/{nodes[0].id}",
                kind=DELEGATE_OP,
                op=main.op if alone else f"group of {len(nodes)} layers",
                category=main.category,
                layer=main.layer if alone else common_layer(nodes),
                shapes=main.shapes if alone else (),
                delegate=partition.delegate,
                parent=partition.id,
                basis="estimated",
                nodes=tuple(nodes),
                interval=(float(low * median), float(high * median)),
                samples=partition.samples.scaled(share),
            )
        )
    return ops


def _estimate(rounds: list[Floats]) -> tuple[float, float, float]:
    """The median cost; its interval spans that median's own, and the median of every round."""
    pooled = np.concatenate(rounds)
    reach = min(1 / np.sqrt(len(pooled)), 0.5)
    ends = [*np.quantile(pooled, [0.5 - reach, 0.5 + reach]), *map(np.median, rounds)]
    return float(np.median(pooled)), float(min(ends)), float(max(ends))
