"""A model on LiteRT's GPU accelerator: its plan, and a Profile from the profiler's events."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Node,
    Op,
    Plan,
    Profile,
    Request,
    RunnerError,
    Samples,
    UsageError,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.tflite import Model, Subgraph, is_partition
from pytest_edgeperf.formats.xnnpack import Step, name_events

# The start of a kernel's name, and the nodes that it may run. A dense layer may run as a 1x1.
_KERNELS = {
    "depthwise|dw_conv": "DEPTHWISE_CONV_2D",
    "conv|fully_connected": "CONV_2D|FULLY_CONNECTED|TRANSPOSE_CONV",
    "reduce|mean": "MEAN|SUM|REDUCE_.*",
    "pooling": ".*_POOL_2D",
    **{name: f"{name.upper()}.*" for name in ("softmax", "concat", "resize", "pad", "add", "mul")},
}
_HIDDEN = "the GPU's kernels do not name their layers, and these cannot be told apart"
_NOTES = (
    "Ops on the GPU have the times of their kernels, from a separate profiling pass, and shares "
    "are of the sum of all ops. LiteRT does not time the copy to the GPU.",
)
_NO_PROFILE = (
    "LiteRT's GPU profiler failed on this model, as it does when its pass takes over 10 s. So only "
    "the total is known, and not where the model ran."
)


def gpu_plan(request: Request, model: Model, index: int) -> Plan:
    if request.dissect:
        raise UsageError("the GPU's kernels are timed one by one, so it has no use for dissect=")
    request.refuse("LiteRT on the GPU", "custom_ops", "delegate_options")
    if request.generation:
        raise UsageError("LiteRT can generate only on the CPU and on delegates from a library")
    graph, order = model.subgraphs[index], list(model.signatures.values())
    options = {"inputs": graph.inputs, "results": graph.results}
    return Plan(
        driver=Path(__file__).with_name("gpu_driver.py"),
        read=lambda trace: read_events(json.loads(trace), graph, request.model.name),
        options=options | {"signature": order.index(index) if index in order else 0},
        inputs=graph.inputs,
        input_tensors=graph.input_tensors,
        output_tensors=graph.output_tensors,
    )


def read_events(trace: dict[str, Any], graph: Subgraph, name: str) -> Profile:
    runs = trace["runs"]
    if not all("events" in run for run in runs):
        total = Samples.of([run["rest"] for run in runs])
        return Profile(
            runtime="litert", ops=(), total=total, traced_total=None, notes=(_NO_PROFILE,)
        )
    if not any(is_node and is_partition(tag) for is_node, _, _, tag in runs[0]["events"]):
        raise RunnerError(
            f"the GPU took none of {name}, which ran on the CPU. Either no GPU was found, or it "
            "supports none of the model's ops."
        )
    on_cpu = {index for index in trace["nodes"] if index < len(graph.steps)}
    recorded = CallTimes(len(runs))
    copy = Op(
        id="copy", kind=DELEGATE_OP, op="copy from the GPU", category="layout", delegate="GPU"
    )
    for index, run in enumerate(runs):
        for op, time in (*_ops(run["events"], graph.steps, on_cpu), (copy, run["rest"])):
            recorded.add(op, [index], [time])
    ops = recorded.ops()
    seen = {node.id for op in ops for node in (*op.nodes, *op.candidates)}
    untimed = (
        Op.of(graph.steps[i].node, OPERATOR_CALL)
        for i in sorted(on_cpu)
        if graph.steps[i].node.id not in seen
    )
    whole = Samples.summed([op.samples for op in ops if op.samples and not op.parent])
    return Profile(
        runtime="litert", ops=(*ops, *untimed), total=None, traced_total=whole, notes=_NOTES
    )


def _ops(
    events: Sequence[Any], steps: Sequence[Step], on_cpu: set[int]
) -> Iterator[tuple[Op, float]]:
    """XNNPACK's events look like the GPU's, but have no partition before them, and count anew."""
    kernels: list[tuple[str, float]] = []
    loose: list[tuple[str, float]] = []
    alone, partition, inside = set(), "", False
    for is_node, index, time, tag in events:
        if is_node and index < len(steps):
            inside = False
            alone.add(index)
            yield Op.of(steps[index].node, OPERATOR_CALL), time
        elif is_node:
            inside, partition = not partition, partition or tag
        else:
            inside &= index == len(kernels)
            (kernels if inside else loose).append((tag, time))
    members = [step for index, step in enumerate(steps) if index not in on_cpu]
    nodes = tuple(step.node for step in members)
    whole = Op(
        id=partition,
        kind=DELEGATE_CALL,
        op=partition,
        category="other",
        layer=common_layer(nodes),
        delegate=partition,
        nodes=nodes,
        hidden_because=_HIDDEN,
    )
    # The partition's own event holds the profiling pass too.
    yield whole, sum(time for _, time in kernels)
    for place, ((tag, time), own) in enumerate(
        zip(kernels, _owners([tag for tag, _ in kernels], members), strict=True)
    ):
        op = (
            Op.of(own[0], DELEGATE_OP)
            if own
            else Op(id="", kind=DELEGATE_OP, op=tag, category=categorise(tag))
        )
        basis, kernel = "inferred" if own else "measured", tag.partition(" ")[0]
        yield (
            replace(
                op,
                id=f"{partition}/{place}",
                op=tag,
                nodes=own,
                kernel=kernel,
                basis=basis,
                delegate=partition,
                parent=partition,
            ),
            time,
        )
    bare = [
        Op(id=f"xnnpack/{at}", kind=OPERATOR_CALL, op=tag, category=categorise(tag))
        for at, (tag, _) in enumerate(loose)
    ]
    named = name_events([steps[index] for index in sorted(on_cpu - alone)], bare)[0]
    yield from zip(named, (time for _, time in loose), strict=True)


def _owners(tags: Sequence[str], steps: Sequence[Step]) -> list[tuple[Node, ...]]:
    """Kernels of one kind run in the order of their nodes. `a -> b` says that b was fused in."""
    owners: list[list[Node]] = [[] for _ in tags]
    free = list(steps)
    for kernel, node in _KERNELS.items():
        places = [at for at, tag in enumerate(tags) if re.match(kernel, tag)]
        fitting = [step for step in free if re.fullmatch(node, step.node.op)]
        for at, step in zip(places, fitting, strict=True) if len(places) == len(fitting) else ():
            owners[at].append(step.node)
            free.remove(step)
            for word in tags[at].split(" -> ")[1:]:
                readers = (own for own in free if owners[at][-1].id in own.inputs)
                if fused := next((r for r in readers if r.node.op.startswith(word.upper())), None):
                    owners[at].append(fused.node)
                    free.remove(fused)
    return list(map(tuple, owners))
