"""Whether a trace, a program and an ETRecord describe the same model.

An ETDump holds no hash of its model, so each check looks for a contradiction and words it.
"""

import re
from collections.abc import Sequence

from pytest_edgeperf.extend import Shapes, categorise
from pytest_edgeperf.formats.xnnpack import Step, cannot_be
from pytest_edgeperf.formats.xnnpack_labels import kernel_of, plain_name
from pytest_edgeperf.runtimes.executorch.calls import Call
from pytest_edgeperf.runtimes.executorch.graph import (
    XNNPACK_BACKEND,
    Graph,
    has_operator,
    has_weights,
    in_branch,
    weight_count,
)
from pytest_edgeperf.runtimes.executorch.partitions import claim_partition_steps
from pytest_edgeperf.runtimes.executorch.program import Instruction, Method
from pytest_edgeperf.runtimes.executorch.xnn_graph import Weights

_COMPUTING_KINDS = ("kernel", "delegate")
_NO_INSTRUCTION = Instruction("nothing")
# A partitioner keeps these operators whole, and those that it then declines are decomposed.
_COMPOSITE_OPERATOR = re.compile(
    r"linear|matmul|einsum|scaled_dot_product|upsample|max_pool|pixel_|prelu|silu|"
    r"hard(swish|sigmoid)|(layer|rms|instance|group)_norm"
)


def trace_against_program(calls: Sequence[Call], method: Method) -> str | None:
    """Return why an inference's calls cannot be of this method, or None if they can."""
    for call in calls:
        index = call.address.instruction
        instruction = method.instructions.get(call.address, _NO_INSTRUCTION)
        if not _is_call_of(call, instruction):
            ran = call.name or f"a {call.kind}"
            return f"instruction {index} ran {ran} but is {instruction.name or instruction.kind}"
        if not _kernels_fit_weights(call, instruction):
            return _holds_other_layers(index)

    kinds = [instruction.kind for instruction in method.instructions.values()]
    if "jump" in kinds:
        # A method with branches need not run every instruction.
        return None
    ran_count = len({call.address for call in calls if call.kind in _COMPUTING_KINDS})
    held_count = sum(kind in _COMPUTING_KINDS for kind in kinds)
    if ran_count != held_count:
        return f"{ran_count} instructions ran but it has {held_count}"
    return None


def trace_against_record(calls: Sequence[Call], graph: Graph) -> str | None:
    """Return why an inference's calls cannot be of this graph, or None if they can."""
    instructions = {}
    for call in calls:
        index = call.address.instruction
        if not _events_fit_graph(call, graph):
            return _holds_other_layers(index)
        instructions[index] = Instruction(call.kind, call.name)
    # A trace lacks the instructions of a branch that was not taken.
    expected = set()
    for index in graph.handles:
        if not any(in_branch(step) for step in graph.steps_of_instruction(index)):
            expected.add(index)
    return _instructions_against_record(instructions, expected, graph)


def program_against_record(method: Method, graph: Graph) -> str | None:
    """Return why a program's method cannot have been made from this graph, or None if it can."""
    instructions = {}
    for address, instruction in method.instructions.items():
        instructions[address.instruction] = instruction
    claimed: set[str] = set()
    for index, instruction in instructions.items():
        if instruction.kind == "kernel":
            steps = graph.steps_of_instruction(index)
            if not _shapes_agree(instruction, steps):
                return f"instruction {index}, {instruction.name}, has other shapes"
        weights = instruction.xnn_weights
        if weights is not None:
            steps = claim_partition_steps(graph, index, instruction, claimed)
            if not _weights_agree(weights, steps):
                return _holds_other_layers(index)
    return _instructions_against_record(instructions, set(graph.handles), graph)


def same_order(instruction: Instruction, steps: Sequence[Step]) -> bool:
    """Return whether the program runs a partition's weighted layers in the order of its steps."""
    weights = instruction.xnn_weights
    if weights is None:
        return True
    record_counts = [weight_count(step) for step in steps if has_weights(step.anchor)]
    program_counts = [layer.count for layer in weights]
    return record_counts == program_counts


def _is_call_of(call: Call, instruction: Instruction) -> bool:
    """Return whether a call has an instruction's kind, and its name if the trace gives one."""
    if call.kind != instruction.kind:
        return False
    return not call.name or call.name == instruction.short_name


def _kernels_fit_weights(call: Call, instruction: Instruction) -> bool:
    """Return whether a call's inner events can be those of the program's XNNPACK partition."""
    weights = instruction.xnn_weights
    if weights is None or not call.inner:
        return True
    kernels = []
    for event in call.inner:
        kernel = kernel_of(event.label)
        if kernel is not None:
            kernels.append(kernel)
    if len(kernels) < len(weights):
        return False
    # The program does not say which convolutions are 1x1, and those may run as dense.
    convolutions_held = sum(layer.anchor != "dense" for layer in weights)
    convolutions_run = sum(kernel not in ("dense", "bmm") for kernel in kernels)
    return convolutions_run <= convolutions_held


def _events_fit_graph(call: Call, graph: Graph) -> bool:
    """Return whether a call's inner events can be those of the record's XNNPACK partition."""
    index = call.address.instruction
    partition = graph.partitions.get(index)
    if not call.inner or partition is None or partition.backend != XNNPACK_BACKEND:
        return True
    handles = graph.handles.get(index, [])
    shared_handles = [handle for handle in handles if handle in graph.shared_handles]
    if any(step.node.category == "conv" for step in graph.steps_of_handles(shared_handles)):
        # A convolution shares its handle with the dequantisation of its result, so it may have
        # run in another instruction.
        return True
    labels = [event.label for event in call.inner]
    return not cannot_be(graph.steps_of_handles(handles), labels)


def _instructions_against_record(
    instructions: dict[int, Instruction], expected: set[int], graph: Graph
) -> str | None:
    """Return why these instructions cannot be of this graph, or None if they can.

    They are keyed by index, and `expected` has the indices that must be among them.
    """
    missing = expected - set(instructions)
    if missing:
        return f"it describes an instruction {min(missing)}, and there is none"
    for index, instruction in instructions.items():
        if not _delegation_agrees(index, instruction, graph):
            return f"they disagree on whether instruction {index} is delegated"
        if _is_recorded_kernel(instruction):
            contradiction = _kernel_against_record(index, instruction.name, graph)
            if contradiction:
                return contradiction
    return None


def _delegation_agrees(index: int, instruction: Instruction, graph: Graph) -> bool:
    if graph.has_branches and index not in graph.handles:
        # Partitions inside a branch are not recorded.
        return True
    is_delegated = instruction.kind == "delegate"
    is_recorded_as_delegated = index in graph.partitions
    return is_delegated == is_recorded_as_delegated


def _is_recorded_kernel(instruction: Instruction) -> bool:
    """Return whether an instruction is a kernel that can be compared with a record's nodes."""
    if instruction.kind != "kernel" or not instruction.name:
        return False
    if instruction.short_name == "copy_":
        # This writes a method's state back, and is added after the graph is recorded.
        return False
    return categorise(instruction.name) not in ("layout", "bookkeeping")


def _kernel_against_record(index: int, kernel: str, graph: Graph) -> str | None:
    """Return why the graph cannot have led to this kernel at instruction `index`, or None."""
    steps = graph.steps_of_instruction(index)
    if not steps:
        if graph.has_branches or categorise(kernel) == "elementwise":
            return None
        return f"it has no layer for instruction {index}, {kernel}"
    if any(_could_become(step, kernel) for step in steps):
        return None
    return f"instruction {index} is {kernel}, not {steps[0].node.op}"


def _could_become(step: Step, kernel: str) -> bool:
    """Return whether lowering can turn a step into that kernel, or into several with it."""
    if has_operator(step, kernel):
        return True
    if "quantize" in step.node.op or "quantize" in kernel:
        return True
    return bool(_COMPOSITE_OPERATOR.match(plain_name(step.node.op)))


def _shapes_agree(kernel: Instruction, steps: Sequence[Step]) -> bool:
    """Return whether a kernel has the shapes of one of the steps with its operator, if any."""
    same_operator = [step for step in steps if has_operator(step, kernel.name)]
    if not same_operator:
        return True
    return any(_are_among(step.node.shapes, kernel.shapes) for step in same_operator)


def _are_among(record_shapes: Shapes, program_shapes: Shapes) -> bool:
    """Return whether the program has each shape that the record knows in full."""
    for shape in record_shapes:
        is_known = len(shape) > 0 and None not in shape
        if is_known and shape not in program_shapes:
            return False
    return True


def _weights_agree(weights: Sequence[Weights], steps: Sequence[Step]) -> bool:
    """Return whether a partition's layers have as many weights as its steps do, in any order."""
    unmatched_counts = [layer.count for layer in weights]
    for step in steps:
        if not has_weights(step.anchor):
            continue
        count = weight_count(step)
        if count is None:
            continue
        if count in unmatched_counts:
            unmatched_counts.remove(count)
            continue
        # Unlike a linear layer, mm and addmm may multiply by something other than weights.
        is_plain_product = step.anchor == "dense" and plain_name(step.node.op) != "linear"
        if not is_plain_product:
            return False
    # What is left must be a batch norm that XNNPACK runs as a depthwise convolution.
    batch_norms = sum("batch_norm" in step.node.op for step in steps)
    return len(unmatched_counts) <= batch_norms


def _holds_other_layers(index: int) -> str:
    return f"the XNNPACK partition at instruction {index} holds other layers"
