"""Ops for benchmark_model's rows, with the graph's nodes where the model is at hand."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Op,
    TraceError,
    categorise,
    common_layer,
)
from pytest_edgeperf.formats.tflite import Subgraph, is_partition, layer_of
from pytest_edgeperf.formats.xnnpack import Step, name_events
from pytest_edgeperf.runtimes.litert.benchmark.table import Row, Table

_UNNAMED = "benchmark_model does not say which layer each of a delegate's events ran"


def position(row: Row) -> int | None:
    """The node's index in the graph. A delegate's own nodes come after the model's."""
    found = re.search(r"\]:(\d{1,9})$", row.name)
    return int(found[1]) if found else None


def table_ops(table: Table, graph: Subgraph | None, delegate: str | None) -> list[Op]:
    """`delegate` names the one whose events are listed with no partition."""
    # Rows such as AllocateTensors/0 are not ops.
    for row in table.rows:
        if table.whole and not re.match(r"\[|Delegate/|.*/-?\d+$", row.name):
            raise ValueError(f"its {row.type} is called {row.name!r}, unlike any op of the tool")
    rows = [row for row in table.rows if row.name.startswith(("[", "Delegate/"))]
    seen: Counter[str] = Counter()
    ops = []
    for row in rows:
        seen[row.name] += 1
        ops.append(_op(row, row.name + f"#{seen[row.name]}" * (seen[row.name] > 1), delegate))
    if graph:
        ops = _with_nodes(ops, rows, graph.steps)
    partitions = [op for op in ops if op.kind == DELEGATE_CALL]
    if own := [op.id for op in partitions if "xnnpack" in op.op.lower()]:
        # These builds list XNNPACK's events as well as the partitions that hold them.
        inner = [replace(op, parent=own[0]) for op in ops if op.kind == DELEGATE_OP and not own[1:]]
        ops = [op for op in ops if op.kind != DELEGATE_OP] + inner
    elif len(partitions) == 1:
        ops += [
            replace(_op(row, f"internal {i}", partitions[0].delegate), parent=partitions[0].id)
            for i, row in enumerate(table.internal)
        ]
    return ops


def _op(row: Row, key: str, delegate: str | None) -> Op:
    op = Op(id=key, kind=OPERATOR_CALL, op=row.type, category=categorise(row.type))
    op = replace(op, calls=row.calls, samples=row.samples)
    if not row.name.startswith("["):
        tag = row.name.removeprefix("Delegate/").rpartition(":")[0]
        name = tag if row.type == "DelegateOpInvoke" else row.type
        op = replace(op, kind=DELEGATE_OP, op=name, category=categorise(name))
        return replace(op, delegate=delegate, hidden_because=_UNNAMED)
    if is_partition(row.type):
        why = f"{row.type} reports no times inside a partition; dissect=True estimates them"
        return replace(op, kind=DELEGATE_CALL, delegate=row.type, hidden_because=why)
    return replace(op, layer=_outputs(row)[0])


def _outputs(row: Row) -> list[str | None]:
    return [layer_of(name.strip()) for name in row.name[1:].rpartition("]")[0].split(", ")]


def _with_nodes(ops: list[Op], rows: Sequence[Row], steps: Sequence[Step]) -> list[Op]:
    free = {step.node.id: step for step in steps}
    for index, (op, row) in enumerate(zip(ops, rows, strict=True)):
        at = position(row)
        if at is not None and (op.kind == OPERATOR_CALL or at < len(steps)):
            if at >= len(steps) or steps[at].node.op != row.type:
                raise TraceError(f"the model does not belong to this log: it has no {row.name}")
            node = steps[at].node
            free.pop(node.id, None)
            if op.kind == OPERATOR_CALL:
                ops[index] = replace(op, layer=node.layer, shapes=node.shapes, nodes=(node,))
    if any(op.kind == OPERATOR_CALL and not op.nodes for op in ops):
        return ops
    loose = [index for index, op in enumerate(ops) if op.kind == DELEGATE_OP]
    partitions = [index for index, op in enumerate(ops) if op.kind == DELEGATE_CALL]
    if loose and not partitions:
        named, _ = name_events(list(free.values()), [ops[index] for index in loose])
        timed = {node.id for op in named for node in (*op.nodes, *op.candidates)}
        # With no partition to hold the nodes that are left over, a selection would miss them.
        if all(key in timed or free[key].node.category == "layout" for key in free):
            for index, op in zip(loose, named, strict=True):
                ops[index] = replace(op, hidden_because=None)
    for index in () if loose else partitions:
        members = _members(_outputs(rows[index]), free)
        nodes = tuple(step.node for step in steps if step.node.id in members)
        ops[index] = replace(ops[index], nodes=nodes, layer=common_layer(nodes))
    return ops


def _members(outputs: list[str | None], free: dict[str, Step]) -> set[str]:
    """Takes from `free` the nodes that lead to a partition's outputs."""
    waiting = [key for key, step in free.items() if step.node.layer in outputs]
    members = set()
    while waiting:
        if step := free.pop(waiting.pop(), None):
            members.add(step.node.id)
            waiting += step.inputs
    return members
