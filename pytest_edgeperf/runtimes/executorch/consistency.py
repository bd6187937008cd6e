"""Whether a trace, a program and an ETRecord describe the same model.

An ETDump holds no hash of its model, so each function looks for a contradiction and words it.
"""

import re
from collections.abc import Sequence

from pytest_edgeperf.extend import categorise
from pytest_edgeperf.formats.xnnpack import Step, cannot_be
from pytest_edgeperf.formats.xnnpack_labels import kernel_of, plain_name
from pytest_edgeperf.runtimes.executorch.calls import Call
from pytest_edgeperf.runtimes.executorch.graph import Graph, in_branch, weight_count
from pytest_edgeperf.runtimes.executorch.partitions import partition_steps
from pytest_edgeperf.runtimes.executorch.pte import Instruction, Method

XNNPACK = "XnnpackBackend"
_WORK = ("kernel", "delegate")
# A partitioner keeps these whole, and those that it then declines are decomposed.
_COMPOSITE = re.compile(
    r"linear|matmul|einsum|scaled_dot_product|upsample|max_pool|pixel_|prelu|silu|"
    r"hard(swish|sigmoid)|(layer|rms|instance|group)_norm"
)


def trace_against_program(calls: Sequence[Call], method: Method) -> str | None:
    for call in calls:
        own = method.instructions.get(call.at, Instruction("nothing"))
        if own.kind != call.kind or (call.name and call.name != own.name.rpartition("::")[2]):
            name = call.name or f"a {call.kind}"
            return f"instruction {call.at[1]} ran {name} but is {own.name or own.kind}"
        if own.weighted is not None and call.inner:
            # The program does not say which convolutions are 1x1, and those may run as dense.
            kernels = [kernel for event in call.inner if (kernel := kernel_of(event.label))]
            convolutions = sum(anchor != "dense" for anchor, _ in own.weighted)
            ran_as_such = sum(kernel not in ("dense", "bmm") for kernel in kernels)
            if len(kernels) < len(own.weighted) or ran_as_such > convolutions:
                return _other_layers(call.at[1])
    if not any(own.kind == "jump" for own in method.instructions.values()):
        ran = len({call.at for call in calls if call.kind in _WORK})
        held = sum(own.kind in _WORK for own in method.instructions.values())
        if ran != held:
            return f"{ran} instructions ran but it has {held}"
    return None


def trace_against_record(calls: Sequence[Call], graph: Graph) -> str | None:
    seen = {call.at[1]: Instruction(call.kind, call.name) for call in calls}
    for call in calls:
        if call.inner and _is_xnnpack(graph, call.at[1]):
            handles = graph.handles.get(call.at[1], [])
            # A convolution shares its handle with the dequantisation of its result.
            shared = graph.steps_of([own for own in handles if own in graph.shared_handles])
            unsure = any(step.node.category == "conv" for step in shared)
            if not unsure and cannot_be(graph.steps_of(handles), (e.label for e in call.inner)):
                return _other_layers(call.at[1])
    return _against_record(seen, graph, complete=False)


def program_against_record(method: Method, graph: Graph) -> str | None:
    instructions = {at[1]: own for at, own in method.instructions.items()}
    claimed: set[str] = set()
    for index, own in instructions.items():
        steps = graph.steps_of(graph.handles.get(index, []))
        if own.kind == "kernel" and not _shapes_agree(own, steps):
            return f"instruction {index}, {own.name}, has other shapes"
        if own.weighted is None:
            continue
        if not _weights_agree(own.weighted, partition_steps(graph, index, own, claimed)):
            return _other_layers(index)
    return _against_record(instructions, graph, complete=True)


def same_order(instruction: Instruction, steps: Sequence[Step]) -> bool:
    """Whether the program runs a partition's weighted layers in the order that the record has."""
    if instruction.weighted is None:
        return True
    counts = [weight_count(step) for step in steps if step.anchor not in (None, "bmm")]
    return counts == [count for _, count in instruction.weighted]


def same_op(name: str, step: Step) -> bool:
    return plain_name(name) == plain_name(step.node.op)


def _against_record(known: dict[int, Instruction], graph: Graph, complete: bool) -> str | None:
    # A trace lacks the instructions of a branch that was not taken.
    expected = {
        index
        for index, handles in graph.handles.items()
        if complete or not any(map(in_branch, graph.steps_of(handles)))
    }
    if missing := sorted(expected - set(known)):
        return f"it describes an instruction {missing[0]}, and there is none"
    for index, own in known.items():
        partition = graph.partitions.get(index)
        # Partitions inside a branch are not recorded.
        unrecorded = graph.has_branches and index not in graph.handles
        if (own.kind == "delegate") != (partition is not None) and not unrecorded:
            return f"they disagree on whether instruction {index} is delegated"
        steps = graph.steps_of(graph.handles.get(index, []))
        if (
            own.kind != "kernel"
            or not own.name
            # This writes a method's state back, and is added after the graph is recorded.
            or own.name.rpartition("::")[2] == "copy_"
            or categorise(own.name) in ("layout", "bookkeeping")
        ):
            continue
        if not steps and not graph.has_branches and categorise(own.name) != "elementwise":
            return f"it has no layer for instruction {index}, {own.name}"
        if steps and not any(_could_become(step, own.name) for step in steps):
            return f"instruction {index} is {own.name}, not {steps[0].node.op}"
    return None


def _could_become(step: Step, kernel: str) -> bool:
    """Whether lowering can turn this node into that kernel, or into several with it."""
    if same_op(kernel, step) or "quantize" in step.node.op or "quantize" in kernel:
        return True
    return bool(_COMPOSITE.match(plain_name(step.node.op)))


def _shapes_agree(own: Instruction, steps: Sequence[Step]) -> bool:
    twins = [step.node.shapes for step in steps if same_op(own.name, step)]
    return not twins or any(
        all(None in shape or shape in own.shapes for shape in shapes if shape) for shapes in twins
    )


def _weights_agree(weighted: Sequence[tuple[str, int]], steps: Sequence[Step]) -> bool:
    held = [count for _, count in weighted]
    for step in steps:
        if step.anchor in (None, "bmm") or (count := weight_count(step)) is None:
            continue
        if count in held:
            held.remove(count)
        elif step.anchor != "dense" or plain_name(step.node.op) == "linear":
            return False
    # What is left must be a batch norm that XNNPACK runs as a depthwise convolution.
    return len(held) <= sum("batch_norm" in step.node.op for step in steps)


def _is_xnnpack(graph: Graph, index: int) -> bool:
    return index in graph.partitions and graph.partitions[index].backend == XNNPACK


def _other_layers(index: int) -> str:
    return f"the XNNPACK partition at instruction {index} holds other layers"
