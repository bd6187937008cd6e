"""From the traces of many calls to ops that have one time for each phase of each iteration."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pytest_edgeperf.contract.plans import Plan
from pytest_edgeperf.errors import TraceError
from pytest_edgeperf.profile.op import Node, Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples


def read_phased(data: bytes, plans: Mapping[str, Plan], iterations: int) -> Profile:
    """`plans` has one for each model. Where there is only one model, its name is empty."""
    stream = io.BytesIO(data)
    head = json.loads(stream.readline())
    traces = {model: stream.read(size) for model, size in head["sizes"].items()}
    counts: Counter[str] = Counter()
    groups = defaultdict(list)
    for iteration, phase, model, method in head["calls"]:
        groups[phase, model, method].append((counts[model], iteration))
        counts[model] += 1
    if not groups:
        raise TraceError("the scenario called none of its models")
    parts, ops = [], []
    for (phase, model, method), calls in groups.items():
        places, within = zip(*calls, strict=True)
        parts.append(_read(plans[model], traces[model], method, places, counts[model]))
        prefix = "".join(f"{name}:" for name in (phase, model, method) if name)
        for op in parts[-1].ops:
            op = replace(_renamed(op, prefix), phase=phase, model=model or None)
            ops.append(_summed(op, within, iterations))
    return Profile(
        runtime=" and ".join(dict.fromkeys(part.runtime for part in parts)),
        ops=tuple(ops),
        total=None,
        traced_total=None,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def check_traced(profile: Profile, count: int) -> Profile:
    if any(op.samples and len(op.samples.values) != count for op in profile.ops):
        raise TraceError(f"{profile.runtime} ran {count} inferences but did not trace them all")
    return profile


def _read(plan: Plan, trace: bytes, method: str | None, places: Sequence[int], of: int) -> Profile:
    if plan.read_calls:
        return check_traced(plan.read_calls(trace, method, places), len(places))
    whole = check_traced(plan.read(trace), of)
    picked = (
        replace(op, samples=op.samples and Samples.of(op.samples.values[list(places)]))
        for op in whole.ops
    )
    return replace(
        whole, ops=tuple(op for op in picked if not op.samples or len(op.samples.present))
    )


def _renamed(op: Op, prefix: str) -> Op:
    """The same node may run in several phases, and two models may have the same ids."""

    def nodes(own: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(replace(node, id=prefix + node.id) for node in own)

    return replace(
        op,
        id=prefix + op.id,
        parent=op.parent and prefix + op.parent,
        nodes=nodes(op.nodes),
        candidates=nodes(op.candidates),
    )


def _summed(op: Op, within: Sequence[int], iterations: int) -> Op:
    """`within` has the iteration of each of the op's samples."""
    if not op.samples:
        return op
    values = op.samples.values
    runs = np.bincount(within, ~np.isnan(values), iterations)
    sums = np.where(runs, np.bincount(within, np.nan_to_num(values), iterations), np.nan)
    calls = float(op.calls * runs.sum() / np.count_nonzero(runs))
    return replace(op, samples=Samples.of(sums), calls=int(calls) if calls.is_integer() else calls)
