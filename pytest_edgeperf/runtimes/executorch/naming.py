"""Ops for the calls of one method, named from its program and its ETRecord where there are any."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Node,
    Op,
    Source,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.xnnpack import Step, name_events
from pytest_edgeperf.runtimes.executorch.calls import Call
from pytest_edgeperf.runtimes.executorch.consistency import same_order
from pytest_edgeperf.runtimes.executorch.graph import (
    XNNPACK_BACKEND,
    Graph,
    Partition,
    has_operator,
)
from pytest_edgeperf.runtimes.executorch.partitions import claim_partition_steps
from pytest_edgeperf.runtimes.executorch.program import Instruction, Method

_NO_GRAPH = Graph(handles={}, steps={}, partitions={}, input_names=[], has_branches=False)


class Namer:
    """A maker of the ops for one method's calls."""

    def __init__(self, method_name: str, method: Method | None, graph: Graph | None) -> None:
        self._method_name = method_name
        self._instructions = method.instructions if method else {}
        self._graph = graph or _NO_GRAPH

    def ops(self, calls: Sequence[Call]) -> Iterator[tuple[Op, int]]:
        """Yield the ops of one inference, each with the column that holds its time.

        A kernel's inner event only repeats the kernel, so it gets no op.
        """
        # Each node belongs to one op. Kernels claim theirs first, and partitions have the rest.
        claimed: set[str] = set()
        kernel_ops = {}
        for call in calls:
            # A loop calls an instruction again, which would find its own node claimed.
            if call.kind == "kernel" and call.address not in kernel_ops:
                kernel_ops[call.address] = self._kernel_op(call, claimed)
        for call in calls:
            if call.kind == "kernel":
                yield kernel_ops[call.address], call.column
            elif call.kind == "delegate":
                partition, inner_ops = self._partition_ops(call, claimed)
                yield partition, call.column
                for op, event in zip(inner_ops, call.inner, strict=True):
                    yield op, event.column

    def _op_id(self, call: Call, name: str) -> str:
        """Return an id such as forward:3:add, without the parts that are not known."""
        place = str(call.address.instruction)
        if call.address.chain != 0:
            place = f"{call.address.chain}.{place}"
        parts = [self._method_name, place, name]
        return ":".join(part for part in parts if part)

    def _instruction(self, call: Call) -> Instruction:
        """Return the program's instruction for a call, or else what the trace says of it."""
        if call.address in self._instructions:
            return self._instructions[call.address]
        return Instruction(call.kind, call.name)

    def _kernel_op(self, call: Call, claimed: set[str]) -> Op:
        """Return the op for a kernel's call, and claim the node that it ran."""
        instruction = self._instruction(call)
        steps, basis = self._kernel_steps(call, instruction.name)
        node = _claim_node(steps, instruction.name, claimed)
        name = instruction.name
        if node is not None and "::" not in name:
            # A trace gives a kernel no namespace, and a primitive op no name.
            name = node.op
        op = Op(
            id=self._op_id(call, call.name),
            kind=OPERATOR_CALL,
            op=name or OPERATOR_CALL,
            category=categorise(name) if name else "bookkeeping",
            shapes=instruction.shapes,
            basis=basis,
        )
        if node is not None:
            shapes = instruction.shapes or node.shapes
            return replace(op, layer=node.layer, source=node.source, nodes=(node,), shapes=shapes)
        if steps:
            # It is one of the kernels that a node was lowered to.
            origin = steps[0].node
            return replace(op, layer=origin.layer, source=origin.source)
        return op

    def _kernel_steps(self, call: Call, kernel: str) -> tuple[list[Step], str]:
        """Return the steps that a kernel may have been made from, and the basis for its op."""
        steps = self._graph.steps_of_instruction(call.address.instruction)
        if not steps and self._graph.has_branches:
            # Instructions inside a branch have no handle; an operator used once there is no guess.
            matching = [step for step in self._graph.branch_steps if has_operator(step, kernel)]
            if len(matching) == 1:
                return matching, "inferred"
        return steps, "measured"

    def _partition_ops(self, call: Call, claimed: set[str]) -> tuple[Op, list[Op]]:
        """Return the op for a delegate's call and those for its inner events, and claim nodes."""
        index = call.address.instruction
        instruction = self._instruction(call)
        recorded = self._graph.partitions.get(index)
        backend = _backend(instruction, recorded)
        steps = claim_partition_steps(self._graph, index, instruction, claimed)
        partition_id = self._op_id(call, "delegate")

        inner_ops = _unnamed_inner_ops(call, partition_id, backend)
        delegate = backend or "the delegate"
        hidden_because = f"{delegate} does not say which layer each of its events ran"
        if not inner_ops:
            hidden_because = f"{delegate} reports no times inside a partition"
        elif recorded and recorded.event_handles:
            inner_ops = [self._named_by_record(op, recorded) for op in inner_ops]
        elif backend == XNNPACK_BACKEND and steps:
            inner_ops, hidden_because = _name_xnnpack_events(instruction, steps, inner_ops)

        nodes = tuple(step.node for step in steps)
        partition = Op(
            id=partition_id,
            kind=DELEGATE_CALL,
            op=backend or DELEGATE_CALL,
            category="other",
            layer=common_layer(nodes),
            source=_common_source(nodes),
            shapes=instruction.shapes,
            delegate=backend,
            nodes=nodes,
            hidden_because=hidden_because,
        )
        return partition, inner_ops

    def _named_by_record(self, op: Op, recorded: Partition) -> Op:
        """Return an inner op with the nodes that its back end recorded for its label."""
        steps = self._graph.steps_of_handles(recorded.event_handles.get(op.op, []))
        if not steps:
            return op
        main = _main_node(steps)
        others = [step.node for step in steps if step.node is not main]
        return replace(
            op, category=main.category, layer=main.layer, source=main.source, nodes=(main, *others)
        )


def _claim_node(steps: Sequence[Step], kernel: str, claimed: set[str]) -> Node | None:
    """Claim and return the first free node with a kernel's operator. Any fits a nameless kernel."""
    for step in steps:
        if step.node.id in claimed:
            continue
        if not kernel or has_operator(step, kernel):
            claimed.add(step.node.id)
            return step.node
    return None


def _backend(instruction: Instruction, recorded: Partition | None) -> str | None:
    """Return a partition's back end, from the program or else from the record."""
    if instruction.name:
        return instruction.name
    if recorded is not None:
        return recorded.backend
    return None


def _unnamed_inner_ops(call: Call, partition_id: str, backend: str | None) -> list[Op]:
    """Return an op for each inner event of a delegate's call, with only what the trace says."""
    ops: list[Op] = []
    for position, event in enumerate(call.inner):
        parent_id = partition_id
        if event.parent is not None:
            parent_id = ops[event.parent].id
        op = Op(
            id=f"{partition_id}/{position}:{event.label}",
            kind=DELEGATE_OP,
            op=event.label,
            category=categorise(event.label),
            delegate=backend,
            parent=parent_id,
        )
        ops.append(op)
    return ops


def _name_xnnpack_events(
    instruction: Instruction, steps: Sequence[Step], inner_ops: list[Op]
) -> tuple[list[Op], str]:
    """Return XNNPACK's inner ops with their layers, and why a node may have no time."""
    if same_order(instruction, steps):
        return name_events(steps, inner_ops)
    return inner_ops, "XNNPACK runs these layers in another order or form than the graph has them"


def _main_node(steps: Sequence[Step]) -> Node:
    """Return the first convolution or matrix product, or else the first node."""
    for step in steps:
        if step.anchor:
            return step.node
    return steps[0].node


def _common_source(nodes: Sequence[Node]) -> Source | None:
    """Return the source line of these nodes, if they all have the same."""
    sources = {node.source for node in nodes}
    if len(sources) == 1:
        return sources.pop()
    return None
