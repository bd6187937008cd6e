"""The per-layer log of the driver for Vivante NPUs, as in i.MX and Amlogic chips."""

import re
from dataclasses import replace

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    Op,
    Profile,
    Samples,
    TraceFile,
    after_warmup,
    categorise,
)

DRIVER_ENV = dict.fromkeys(
    ("VIV_VX_DEBUG_LEVEL", "CNN_PERF", "VIV_VX_PROFILE", "NN_EXT_SHOW_PERF"), "1"
)
_BLOCK = re.compile(
    r"layer[ _]id: *(\d+) layer name:(.{0,200}?) operation\[(\d+)\]:.*\n"
    r"(?:(?!layer[ _]id).*\n){0,6}?execution time: *(\d+) us"
)
_WHY = "the driver numbers its operations, and does not say which layer each one ran"


def _layers(text: str) -> tuple[list[Op], list[list[float]]]:
    """The operations of an inference, and their times in each one that has them all."""
    ops: dict[str, Op] = {}
    runs: list[dict[str, float]] = []
    for layer, name, step, time in _BLOCK.findall(text):
        key = f"layer {layer}.{step}"
        if key not in ops:
            ops[key] = Op(id=key, kind=DELEGATE_OP, op=name, category=categorise(name))
        runs += [{}] if not runs or key in runs[-1] else []
        runs[-1][key] = float(time)
    return list(ops.values()), [[run[key] for key in ops] for run in runs if len(run) == len(ops)]


def with_driver_layers(profile: Profile, text: str) -> Profile:
    """Put the driver's operations, if the log has any, into a profile of averages."""
    ops, runs = _layers(text)
    partitions = [op for op in profile.ops if op.kind == DELEGATE_CALL]
    if not runs or len(partitions) != 1:
        return profile
    # The driver logs the warm-up too.
    count = int(profile.total.held("n") or 0) if profile.total else 0
    means = np.mean(runs[-count:], axis=0)
    owner = partitions[0]
    inner = [
        replace(op, parent=owner.id, delegate=owner.delegate, samples=Samples.average(mean))
        for op, mean in zip(ops, means, strict=True)
    ]
    return replace(profile, ops=(*profile.ops, *inner))


def read_driver_log(trace: TraceFile) -> Profile | None:
    ops, runs = _layers(trace.text)
    if not runs:
        return None
    trace.takes("a Vivante driver's log", "warmup")
    kept = after_warmup(len(runs), trace.warmup, trace.path.name)
    totals = re.findall(r"Run the \d+ time: [\d.]+ms or ([\d.]+)us", trace.text)
    total = Samples.of(totals[kept]) if len(totals) == len(runs) else None
    return Profile(
        runtime="vivante",
        ops=tuple(
            replace(op, delegate="Vivante", hidden_because=_WHY, samples=Samples.of(times))
            for op, times in zip(ops, np.transpose(runs[kept]), strict=True)
        ),
        total=total,
        traced_total=total,
        # Only a total, or the start of a second inference, shows where the first one ends.
        cut_short=total is None and len(runs) < 2,
    )
