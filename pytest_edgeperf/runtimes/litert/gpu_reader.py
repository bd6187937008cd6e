"""Make a Profile from the events that LiteRT's profiler recorded on the GPU."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Node,
    Op,
    Profile,
    RunnerError,
    Samples,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.tflite import Subgraph, is_partition
from pytest_edgeperf.formats.xnnpack import Step, name_events
from pytest_edgeperf.runtimes.litert.lite_messages import GpuEvent, GpuTrace

#: From the start of a kernel's tag to the ops that it may run. A dense layer may run as a 1x1.
_OPS_OF_KERNELS = {
    "depthwise|dw_conv": "DEPTHWISE_CONV_2D",
    "conv|fully_connected": "CONV_2D|FULLY_CONNECTED|TRANSPOSE_CONV",
    "reduce|mean": "MEAN|SUM|REDUCE_.*",
    "pooling": ".*_POOL_2D",
    "softmax": "SOFTMAX.*",
    "concat": "CONCAT.*",
    "resize": "RESIZE.*",
    "pad": "PAD.*",
    "add": "ADD.*",
    "mul": "MUL.*",
}
_WHY_HIDDEN = "the GPU's kernels do not name their layers, and these cannot be told apart"
_KERNEL_TIMES_NOTE = (
    "Ops on the GPU have the times of their kernels, from a separate profiling pass, and shares "
    "are of the sum of all ops. LiteRT does not time the copy to the GPU."
)
_PROFILER_FAILED_NOTE = (
    "LiteRT's GPU profiler failed on this model, as it does when its pass takes over 10 s. So only "
    "the total is known, and not where the model ran."
)
_COPY = Op(id="copy", kind=DELEGATE_OP, op="copy from the GPU", category="layout", delegate="GPU")


@dataclass
class _Inference:
    """The events of one inference, sorted by what ran them."""

    #: The name of the GPU's partition.
    partition: str = ""
    cpu_nodes: list[GpuEvent] = field(default_factory=list)
    gpu_kernels: list[GpuEvent] = field(default_factory=list)
    xnnpack_kernels: list[GpuEvent] = field(default_factory=list)


def read_events(trace: GpuTrace, graph: Subgraph, model_name: str) -> Profile:
    """Return the profile of one round. Raise RunnerError if nothing ran on the GPU."""
    runs = trace["runs"]
    if not all("events" in run for run in runs):
        total = Samples.of([run["rest"] for run in runs])
        return Profile(
            runtime="litert", ops=(), total=total, traced_total=None, notes=(_PROFILER_FAILED_NOTE,)
        )
    _check_gpu_ran(runs[0]["events"], model_name)

    # A partition's index comes after those of the model's nodes.
    on_cpu = {index for index in trace["nodes"] if index < len(graph.steps)}
    call_times = CallTimes(len(runs))
    for run_index, run in enumerate(runs):
        inference = _sort_events(run["events"], len(graph.steps))
        for op, microseconds in _timed_ops(inference, graph.steps, on_cpu):
            call_times.add(op, [run_index], [microseconds])
        call_times.add(_COPY, [run_index], [run["rest"]])
    ops = call_times.ops()

    top_level_samples = [op.samples for op in ops if op.samples and not op.parent]
    return Profile(
        runtime="litert",
        ops=(*ops, *_untimed_ops(ops, graph.steps, on_cpu)),
        total=None,
        traced_total=Samples.summed(top_level_samples),
        notes=(_KERNEL_TIMES_NOTE,),
    )


def _check_gpu_ran(events: Sequence[GpuEvent], model_name: str) -> None:
    for event in map(GpuEvent._make, events):
        if event.is_node and is_partition(event.tag):
            return
    raise RunnerError(
        f"the GPU took none of {model_name}, which ran on the CPU. Either no GPU was found, or it "
        "supports none of the model's ops."
    )


def _sort_events(events: Sequence[GpuEvent], node_count: int) -> _Inference:
    """Tell the CPU's nodes, the GPU's kernels and XNNPACK's kernels apart.

    XNNPACK's kernels look like the GPU's. But the GPU's follow the first partition and are numbered
    without a break, while XNNPACK's have no partition before them, and count anew.
    """
    inference = _Inference()
    in_gpu_partition = False
    for event in map(GpuEvent._make, events):
        if event.is_node and event.number < node_count:
            in_gpu_partition = False
            inference.cpu_nodes.append(event)
        elif event.is_node:
            in_gpu_partition = not inference.partition
            if in_gpu_partition:
                inference.partition = event.tag
        elif in_gpu_partition and event.number == len(inference.gpu_kernels):
            inference.gpu_kernels.append(event)
        else:
            in_gpu_partition = False
            inference.xnnpack_kernels.append(event)
    return inference


def _timed_ops(
    inference: _Inference, steps: Sequence[Step], on_cpu: set[int]
) -> Iterator[tuple[Op, float]]:
    """Yield each op of an inference with its microseconds."""
    for event in inference.cpu_nodes:
        yield Op.of(steps[event.number].node, OPERATOR_CALL), event.microseconds

    gpu_steps = [step for index, step in enumerate(steps) if index not in on_cpu]
    yield from _gpu_ops(inference.partition, inference.gpu_kernels, gpu_steps)

    timed_alone = {event.number for event in inference.cpu_nodes}
    xnnpack_steps = [steps[index] for index in sorted(on_cpu - timed_alone)]
    yield from _xnnpack_ops(inference.xnnpack_kernels, xnnpack_steps)


def _gpu_ops(
    partition: str, kernels: Sequence[GpuEvent], steps: Sequence[Step]
) -> Iterator[tuple[Op, float]]:
    """Yield the GPU's partition and then its kernels, each with its microseconds."""
    members = tuple(step.node for step in steps)
    partition_op = Op(
        id=partition,
        kind=DELEGATE_CALL,
        op=partition,
        category="other",
        layer=common_layer(members),
        delegate=partition,
        nodes=members,
        hidden_because=_WHY_HIDDEN,
    )
    # The partition's event is of no use, as its time holds the profiling pass too.
    yield partition_op, sum(kernel.microseconds for kernel in kernels)

    nodes_of_kernels = _match_kernels([kernel.tag for kernel in kernels], steps)
    for place, kernel in enumerate(kernels):
        op = _kernel_op(partition, place, kernel.tag, nodes_of_kernels[place])
        yield op, kernel.microseconds


def _kernel_op(partition: str, place: int, tag: str, nodes: Sequence[Node]) -> Op:
    if nodes:
        op = replace(Op.of(nodes[0], DELEGATE_OP), basis="inferred")
    else:
        op = Op(id="", kind=DELEGATE_OP, op=tag, category=categorise(tag))
    return replace(
        op,
        id=f"{partition}/{place}",
        op=tag,
        nodes=tuple(nodes),
        kernel=tag.partition(" ")[0],
        delegate=partition,
        parent=partition,
    )


def _xnnpack_ops(kernels: Sequence[GpuEvent], steps: Sequence[Step]) -> Iterator[tuple[Op, float]]:
    """Yield what XNNPACK ran as ops on the CPU, each with its microseconds."""
    unnamed = []
    for place, kernel in enumerate(kernels):
        category = categorise(kernel.tag)
        unnamed.append(
            Op(id=f"xnnpack/{place}", kind=OPERATOR_CALL, op=kernel.tag, category=category)
        )
    named, _ = name_events(steps, unnamed)
    for op, kernel in zip(named, kernels, strict=True):
        yield op, kernel.microseconds


def _untimed_ops(timed_ops: Sequence[Op], steps: Sequence[Step], on_cpu: set[int]) -> list[Op]:
    """Return an op for each node on the CPU that no timed op accounts for."""
    accounted_for: set[str] = set()
    for op in timed_ops:
        accounted_for.update(node.id for node in (*op.nodes, *op.candidates))
    untimed = []
    for index in sorted(on_cpu):
        node = steps[index].node
        if node.id not in accounted_for:
            untimed.append(Op.of(node, OPERATOR_CALL))
    return untimed


def _match_kernels(tags: Sequence[str], steps: Sequence[Step]) -> list[list[Node]]:
    """Return the nodes that each kernel ran, or none where that cannot be told.

    Kernels of one kind run in the order of their nodes, so they match if there are as many of each.
    """
    nodes_of_kernels: list[list[Node]] = [[] for _ in tags]
    unmatched = list(steps)
    for kernel_pattern, op_pattern in _OPS_OF_KERNELS.items():
        places = [place for place, tag in enumerate(tags) if re.match(kernel_pattern, tag)]
        fitting = [step for step in unmatched if re.fullmatch(op_pattern, step.node.op)]
        if len(places) != len(fitting):
            continue
        for place, step in zip(places, fitting, strict=True):
            nodes_of_kernels[place] += _take_nodes(tags[place], step, unmatched)
    return nodes_of_kernels


def _take_nodes(tag: str, first_step: Step, unmatched: list[Step]) -> list[Node]:
    """Remove a kernel's first node and those fused into it from `unmatched`, and return them.

    The tag `a -> b` says that b was fused in.
    """
    unmatched.remove(first_step)
    nodes = [first_step.node]
    for fused_name in tag.split(" -> ")[1:]:
        for step in unmatched:
            if nodes[-1].id in step.inputs and step.node.op.startswith(fused_name.upper()):
                nodes.append(step.node)
                unmatched.remove(step)
                break
    return nodes
