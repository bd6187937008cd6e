"""A Profile from ExecuteNetwork's output: log lines around JSON documents."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    FIRST_INFERENCE,
    LOAD_TIME,
    OPERATOR_CALL,
    Floats,
    Op,
    Profile,
    Samples,
    TraceError,
    after_warmup,
    categorise,
)
from pytest_edgeperf.formats.text import documents, failed_run, lines_with, quoted
from pytest_edgeperf.formats.tflite import Model
from pytest_edgeperf.runtimes.armnn.workloads import Event, children, wall_clock, workloads

_DOCUMENT = r'\{\s*"ArmNN"\s*:'
_FAILED = r"^\s*Fatal: |ExecuteNetwork: .*Assertion"
_SIGNS = (
    r"ArmNN v\d|TfLiteArmnn|Workload_Execute_#|Fatal: .*(Arm NN|layer details)|ExecuteNetwork: "
)
_UNSUPPORTED = re.compile(
    r"Operator (\w+) \[\d+\] is not supported by armnn|WARNING: (\w+): not sup"
)


def is_output(text: str) -> bool:
    return re.search(f"{_DOCUMENT}|{_SIGNS}", text) is not None


def logged_times(text: str, name: str, title: str = "Inference") -> Floats:
    if complaints := lines_with(_FAILED, text):
        raise failed_run(name, complaints)
    found = re.findall(rf"{title} time: ([\d.]+) ms", text)
    return np.array([round(1000 * float(time), 6) for time in found])


def read_output(text: str, name: str, model: Model | None, warmup: int) -> Profile:
    logged = logged_times(text, name)
    roots = [document["ArmNN"] for document in documents(text, _DOCUMENT, name)]
    inferences = [
        event
        for root in roots
        for event in children(root, "inference_measurements")
        if children(event, "Execute_")
    ]
    partitions = len(re.findall(r"Info: ArmnnSubgraph creation[ \t]*$", text, re.MULTILINE))
    if partitions and (inferences or len(logged)):
        profile = _delegated(text, name, inferences, partitions, model, warmup)
    elif len(inferences) == 1:
        profile = _parsed(inferences[0], name, model, warmup)
    elif inferences:
        raise TraceError(f"{name} holds several networks, and no log lines to tell them apart")
    else:
        raise TraceError(
            f"{name} holds no profile. It is cut short, or ExecuteNetwork ran without -e."
            + quoted(lines_with("ERROR|Error", text)[:3])
        )
    loads = [wall_clock(e) for root in roots for e in children(root, "loaded_network_measurements")]
    notes = [] if warmup else ["The first inference is Arm NN's warm-up: warmup=1 leaves it out."]
    if any(op.delegate == "GpuAcc" and not op.samples for op in profile.ops):
        notes.append("The GPU's kernel timers were off, so its layers have no times.")
    if loads:
        load_time = Samples.of([sum(t.sum() for t in loads[-max(partitions, 1) :])])
        profile = profile.with_metrics({LOAD_TIME: load_time})
    return replace(profile, notes=(*profile.notes, *notes))


def _parsed(inference: Event, name: str, model: Model | None, warmup: int) -> Profile:
    times = wall_clock(inference)
    kept = after_warmup(len(times), warmup, name)
    total = Samples.of(times[kept])
    return Profile(
        runtime="armnn",
        ops=tuple(workloads(inference, model, kept)),
        total=total,
        traced_total=total,
        metrics={FIRST_INFERENCE: Samples.of(times[:1])},
    )


def _delegated(
    text: str, name: str, inferences: list[Event], count: int, model: Model | None, warmup: int
) -> Profile:
    times, notes = logged_times(text, name), []
    if len(inferences) % count:
        raise TraceError(f"{name} is cut short: it profiles only some of its {count} partitions")
    if inferences:
        calls = np.array([wall_clock(inference) for inference in inferences[-count:]])
    else:
        calls = logged_times(text, name, "Execution").reshape(-1, count).T
    # Older delegates print all that they have after every inference, which lengthens it.
    if len(inferences) > count:
        times = calls.sum(axis=0)
        notes.append(
            "The traced total is that of the partitions: printing inflated the logged one."
        )
    if len(times) != calls.shape[1]:
        raise TraceError(f"{name} is cut short: it does not time every inference")
    kept = after_warmup(len(times), warmup, name)
    ops: list[Op] = []
    for index, call in enumerate(calls):
        inner = list(workloads(inferences[index - count], model, kept)) if inferences else []
        ops += _partition(f"partition {index}", Samples.of(call[kept]), inner)
    for op in dict.fromkeys(first or second for first, second in _UNSUPPORTED.findall(text)):
        ops.append(Op(id=f"tflite {op}", kind=OPERATOR_CALL, op=op, category=categorise(op)))
    total = Samples.of(times[kept])
    return Profile(
        runtime="armnn",
        ops=tuple(ops),
        total=total,
        traced_total=total,
        metrics={FIRST_INFERENCE: Samples.of(times[:1])},
        notes=tuple(notes),
    )


def _partition(key: str, samples: Samples, inner: list[Op]) -> Iterator[Op]:
    inner = [replace(op, id=f"{key}/{op.id}", kind=DELEGATE_OP, parent=key) for op in inner]
    # Without the model, a layer's own name is all that says what the partition holds.
    inner = [op if op.nodes else op.standing_alone() for op in inner]
    yield Op(
        id=key,
        kind=DELEGATE_CALL,
        op="ArmnnDelegate",
        category="other",
        delegate="ArmnnDelegate",
        nodes=tuple(node for op in inner for node in op.nodes),
        hidden_because="this output has no profile of the layers: run ExecuteNetwork with -e",
        samples=samples,
    )
    yield from inner
