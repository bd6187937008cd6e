"""Ops for the calls of one method, named from its program and its ETRecord where there are any."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Op,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.xnnpack import Step, name_events
from pytest_edgeperf.runtimes.executorch.calls import Call
from pytest_edgeperf.runtimes.executorch.consistency import XNNPACK, same_op, same_order
from pytest_edgeperf.runtimes.executorch.graph import Graph, in_branch
from pytest_edgeperf.runtimes.executorch.partitions import partition_steps
from pytest_edgeperf.runtimes.executorch.pte import Instruction, Method

_NO_GRAPH = Graph({}, {}, {}, [], has_branches=False)


class Namer:
    def __init__(self, name: str, method: Method | None, graph: Graph | None) -> None:
        self._name = name
        self._instructions = method.instructions if method else {}
        self._graph = graph or _NO_GRAPH

    def ops(self, calls: Sequence[Call]) -> Iterator[tuple[Op, int]]:
        """Each op with the column of its time. A kernel's inner event repeats it, so has none."""
        claimed: set[str] = set()
        kernels = {call.at: self._kernel(call, claimed) for call in calls if call.kind == "kernel"}
        for call in calls:
            if call.kind == "kernel":
                yield kernels[call.at], call.column
            elif call.kind == "delegate":
                columns = [call.column, *(event.column for event in call.inner)]
                yield from zip(self._partition(call, claimed), columns, strict=True)

    def _id(self, call: Call, name: str) -> str:
        chain, index = call.at
        place = f"{chain}.{index}" if chain else str(index)
        return ":".join(filter(None, [self._name, place, name]))

    def _instruction(self, call: Call) -> Instruction:
        return self._instructions.get(call.at, Instruction(call.kind, call.name))

    def _steps(self, call: Call) -> list[Step]:
        return self._graph.steps_of(self._graph.handles.get(call.at[1], []))

    def _kernel(self, call: Call, claimed: set[str]) -> Op:
        own, steps, basis = self._instruction(call), self._steps(call), "measured"
        if not steps and self._graph.has_branches:
            # Instructions inside a branch have no handle; an operator used once there is no guess.
            inside = filter(in_branch, self._graph.steps_of([*self._graph.steps]))
            twins = [step for step in inside if same_op(own.name, step)]
            steps, basis = (twins, "inferred") if len(twins) == 1 else ([], basis)
        twins = [step for step in steps if not own.name or same_op(own.name, step)]
        twin = next((step.node for step in twins if step.node.id not in claimed), None)
        name = own.name if "::" in own.name or twin is None else twin.op
        op = Op(
            id=self._id(call, call.name),
            kind=OPERATOR_CALL,
            op=name or OPERATOR_CALL,
            category=categorise(name) if name else "bookkeeping",
            shapes=own.shapes,
            basis=basis,
        )
        if twin:
            claimed.add(twin.id)
            op = replace(op, nodes=(twin,), shapes=own.shapes or twin.shapes)
        node = twin or next((step.node for step in steps), None)
        return replace(op, layer=node.layer, source=node.source) if node else op

    def _partition(self, call: Call, claimed: set[str]) -> list[Op]:
        own, recorded = self._instruction(call), self._graph.partitions.get(call.at[1])
        backend = own.name or (recorded.backend if recorded else None)
        steps = partition_steps(self._graph, call.at[1], own, claimed)
        key = self._id(call, "delegate")
        ids = [f"{key}/{position}:{event.label}" for position, event in enumerate(call.inner)]
        inner = [
            Op(
                id=own_id,
                kind=DELEGATE_OP,
                op=event.label,
                category=categorise(event.label),
                delegate=backend,
                parent=key if event.within is None else ids[event.within],
            )
            for own_id, event in zip(ids, call.inner, strict=True)
        ]
        why = f"{backend or 'the delegate'} does not say which layer each of its events ran"
        if not inner:
            why = f"{backend or 'the delegate'} reports no times inside a partition"
        elif recorded and recorded.events:
            inner = [self._recorded(op, recorded.events.get(op.op, [])) for op in inner]
        elif backend == XNNPACK and steps and not same_order(own, steps):
            why = "XNNPACK runs these layers in another order or form than the graph has them"
        elif backend == XNNPACK and steps:
            inner, why = name_events(steps, inner)
        nodes = tuple(step.node for step in steps)
        partition = Op(
            id=key,
            kind=DELEGATE_CALL,
            op=backend or DELEGATE_CALL,
            category="other",
            layer=common_layer(nodes),
            source=nodes[0].source if len({node.source for node in nodes}) == 1 else None,
            shapes=own.shapes,
            delegate=backend,
            nodes=nodes,
            hidden_because=why,
        )
        return [partition, *inner]

    def _recorded(self, op: Op, handles: list[int]) -> Op:
        steps = self._graph.steps_of(handles)
        if not steps:
            return op
        main = next((step for step in steps if step.anchor), steps[0]).node
        nodes = (main, *(step.node for step in steps if step.node is not main))
        return replace(
            op, category=main.category, layer=main.layer, source=main.source, nodes=nodes
        )
