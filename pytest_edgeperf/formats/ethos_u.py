"""A Profile from a compiler's estimates for an Ethos-U."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.formats.tflite import layer_of
from pytest_edgeperf.profile.category import categorise
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, OPERATOR_CALL, Op, listed
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples

NPU = "Ethos-U"


@dataclass(frozen=True)
class Estimate:
    op: str
    #: The tensor that it writes. One operator can become several rows of one name.
    tensor: str
    #: None for an operator on the CPU, which the compiler counts as 0.
    cycles: float | None


def estimated_profile(rows: Sequence[Estimate], total: float | None, runtime: str) -> Profile:
    """With no `total`, the rows are taken to be cut short."""
    ops: list[Op] = []
    stretches = [
        list(g) for _, g in itertools.groupby(enumerate(rows), lambda r: r[1].cycles is None)
    ]
    alone = sum(stretch[0][1].cycles is not None for stretch in stretches) <= 1
    for stretch in stretches:
        inner = [_op(index, row) for index, row in stretch]
        if inner[0].samples:
            cycles = total if alone and total else sum(row.cycles or 0 for _, row in stretch)
            partition = npu_call(f"partition {inner[0].id}", cycles)
            inner = [replace(op, parent=partition.id) for op in inner]
            ops.append(replace(partition, nodes=tuple(n for op in inner for n in op.nodes)))
        ops += inner
    on_cpu = [op for op in ops if op.kind == OPERATOR_CALL]
    added = sum(row.cycles or 0 for row in rows)
    notes = ["These are a compiler's estimates, not measurements."]
    if total and abs(added / total - 1) > 0.01:
        notes.append(
            f"The layers add up to {added:g} cycles, yet the compiler's total is {total:g}."
        )
    whole = Samples.of([total]) if total else None
    return Profile(
        runtime=runtime,
        unit="cycles",
        ops=tuple(ops),
        total=whole,
        traced_total=whole,
        exact=True,
        cut_short=total is None,
        left_out=f"what runs on the CPU, at an unknown cost: {listed(on_cpu)}" if on_cpu else None,
        notes=tuple(notes),
    )


def npu_call(key: str, cycles: float) -> Op:
    op = Op(id=key, kind=DELEGATE_CALL, op=NPU, category="other", delegate=NPU, basis="estimated")
    why = "only the report for each layer has them: compile with --verbose-performance"
    return replace(op, hidden_because=why, samples=Samples.of([cycles]))


def _op(index: int, row: Estimate) -> Op:
    op = Op(id=str(index), kind=OPERATOR_CALL, op=row.op, category=categorise(row.op))
    op = replace(op, layer=layer_of(row.tensor), basis="estimated").standing_alone()
    if row.cycles is None:
        return op
    return replace(op, kind=DELEGATE_OP, delegate=NPU, samples=Samples.of([row.cycles]))
