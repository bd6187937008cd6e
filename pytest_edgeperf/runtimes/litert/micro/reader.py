"""Make Profiles from TFLite Micro's log."""

from collections import Counter
from dataclasses import replace

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    OPERATOR_CALL,
    Op,
    Profile,
    Samples,
    TraceError,
    after_warmup,
    categorise,
)
from pytest_edgeperf.formats.tflite import Subgraph, is_partition
from pytest_edgeperf.runtimes.litert.micro.inferences import Inferences, find_inferences

_SUM_NOTE = "The total is the sum of the ops."
_MERGED_NOTE = (
    "This form merges the ops of each type, so it has no layers: print LogCsv() for those."
)
_OPEN_ENDED_NOTE = (
    "The log ends with its only inference. If that is whole, pass the model to show it."
)
_WHY_HIDDEN = "the firmware does not time the layers on the NPU"


def read_micro_log(text: str, name: str, graph: Subgraph | None, warmup: int, unit: str) -> Profile:
    """Return the profile of a saved log, without its first `warmup` inferences."""
    inferences = find_inferences(text, name, graph, live=False)
    if not inferences.rows:
        raise TraceError(f"{name} is cut short: it holds no whole inference")
    kept = after_warmup(len(inferences.rows), warmup, name)
    profile = _make_profile(replace(inferences, rows=inferences.rows[kept]), name, graph, unit)
    if inferences.open_ended:
        return replace(
            profile, total=None, traced_total=None, cut_short=True, notes=(_OPEN_ENDED_NOTE,)
        )
    return replace(profile, exact=profile.total is not None and profile.total.repeats)


def profiles_so_far(text: str, graph: Subgraph) -> list[Profile]:
    """Return a profile for each whole inference that a running firmware has printed."""
    name = "the firmware's output"
    inferences = find_inferences(text, name, graph, live=True)
    profiles = []
    for rows in inferences.rows:
        single = Inferences([rows], merged=inferences.merged)
        profiles.append(_make_profile(single, name, graph, "ticks"))
    return profiles


def _make_profile(inferences: Inferences, name: str, graph: Subgraph | None, unit: str) -> Profile:
    ticks_by_inference = []
    for rows in inferences.rows:
        ticks_by_inference.append([row.ticks for row in rows])
    ticks = np.array(ticks_by_inference, float)
    if not ticks.any():
        raise TraceError(
            f"every op in {name} took 0 ticks, so the firmware has no running clock. The DWT "
            "counter reads 0 on a Cortex-M0, under QEMU and until it is enabled: have "
            "GetCurrentTimeTicks() read a timer."
        )

    ops = []
    for column, op in enumerate(_untimed_ops(inferences, graph)):
        ops.append(replace(op, samples=Samples.of(ticks[:, column])))
    notes = [_SUM_NOTE]
    if inferences.merged:
        notes.append(_MERGED_NOTE)
    notes.extend(inferences.notes)
    total = Samples.of(ticks.sum(axis=1))
    return Profile(
        runtime="tflite-micro",
        unit=unit,
        ops=tuple(ops),
        total=total,
        traced_total=total,
        notes=tuple(notes),
    )


def _untimed_ops(inferences: Inferences, graph: Subgraph | None) -> list[Op]:
    """Return an op for each row of an inference."""
    nodes_by_type: Counter[str] = Counter()
    if graph:
        nodes_by_type.update(step.node.op.upper() for step in graph.steps)
    ops = []
    for index, (tag, _) in enumerate(inferences.rows[0]):
        op = Op(id=f"{index}:{tag}", kind=OPERATOR_CALL, op=tag, category=categorise(tag))
        if inferences.merged:
            op = replace(op, calls=nodes_by_type[tag.upper()] or 1)
        elif graph:
            op = Op.of(graph.steps[index].node, OPERATOR_CALL)
        if is_partition(tag):
            op = replace(op, kind=DELEGATE_CALL, delegate=tag, hidden_because=_WHY_HIDDEN, nodes=())
        ops.append(op)
    return ops
