"""Builds a Profile from a compiler's estimates for an Ethos-U."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.formats.tflite import layer_of
from pytest_edgeperf.profile.category import categorise
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, OPERATOR_CALL, Node, Op, listed
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples

NPU = "Ethos-U"
# By how much the layers' sum may differ from the total before a note says so.
_NOTABLE_MISMATCH = 0.01


@dataclass(frozen=True)
class Estimate:
    """One row of the compiler's table of layers."""

    op: str
    #: The tensor that it writes. One operator can become several rows of one name.
    tensor: str
    #: None for an operator on the CPU, which the compiler counts as 0.
    cycles: float | None

    @property
    def on_npu(self) -> bool:
        return self.cycles is not None


@dataclass(frozen=True)
class _Stretch:
    """Neighbouring rows that all run on the NPU, or all on the CPU."""

    on_npu: bool
    ops: list[Op]
    cycles: float


def estimated_profile(rows: Sequence[Estimate], total: float | None, runtime: str) -> Profile:
    """Return the profile of these rows, in which each stretch on the NPU is a partition.

    `total` is the compiler's figure for the whole model. None means that the rows are cut short.
    """
    ops = _ops(rows, total)

    left_out = None
    on_cpu = [op for op in ops if op.kind == OPERATOR_CALL]
    if on_cpu:
        left_out = f"what runs on the CPU, at an unknown cost: {listed(on_cpu)}"

    notes = ["These are a compiler's estimates, not measurements."]
    layer_cycles = _cycles_of(rows)
    if total and abs(layer_cycles / total - 1) > _NOTABLE_MISMATCH:
        notes.append(
            f"The layers add up to {layer_cycles:.0f} cycles, "
            f"yet the compiler's total is {total:.0f}."
        )

    total_samples = Samples.of([total]) if total else None
    return Profile(
        runtime=runtime,
        unit="cycles",
        ops=tuple(ops),
        total=total_samples,
        traced_total=total_samples,
        exact=True,
        cut_short=total is None,
        left_out=left_out,
        notes=tuple(notes),
    )


def npu_call(key: str, cycles: float) -> Op:
    """Return a partition with the id `key`, which takes `cycles` on the NPU."""
    return Op(
        id=key,
        kind=DELEGATE_CALL,
        op=NPU,
        category="other",
        delegate=NPU,
        basis="estimated",
        hidden_because=(
            "only the report for each layer has them: compile with --verbose-performance"
        ),
        samples=Samples.of([cycles]),
    )


def _ops(rows: Sequence[Estimate], total: float | None) -> list[Op]:
    """Return an op for each row, with a partition before each stretch on the NPU."""
    stretches = _stretches(rows)
    partition_count = sum(stretch.on_npu for stretch in stretches)
    ops = []
    for stretch in stretches:
        if not stretch.on_npu:
            ops += stretch.ops
        elif partition_count == 1 and total:
            # The total counts nothing on the CPU, so all of it is this partition's.
            ops += _partition(stretch.ops, total)
        else:
            ops += _partition(stretch.ops, stretch.cycles)
    return ops


def _stretches(rows: Sequence[Estimate]) -> list[_Stretch]:
    stretches = []
    first_index = 0
    for on_npu, group in itertools.groupby(rows, key=lambda row: row.on_npu):
        neighbours = list(group)
        ops = [_op(index, row) for index, row in enumerate(neighbours, first_index)]
        stretches.append(_Stretch(on_npu, ops, _cycles_of(neighbours)))
        first_index += len(neighbours)
    return stretches


def _cycles_of(rows: Sequence[Estimate]) -> float:
    return sum(row.cycles or 0 for row in rows)


def _partition(members: Sequence[Op], cycles: float) -> list[Op]:
    """Return a partition that holds these ops, followed by the ops as its children."""
    partition = npu_call(f"partition {members[0].id}", cycles)
    nodes: list[Node] = []
    children = []
    for op in members:
        nodes += op.nodes
        children.append(replace(op, parent=partition.id))
    return [replace(partition, nodes=tuple(nodes)), *children]


def _op(index: int, row: Estimate) -> Op:
    op = Op(
        id=str(index),
        kind=OPERATOR_CALL,
        op=row.op,
        category=categorise(row.op),
        layer=layer_of(row.tensor),
        basis="estimated",
    ).standing_alone()
    if row.cycles is None:
        return op
    return replace(op, kind=DELEGATE_OP, delegate=NPU, samples=Samples.of([row.cycles]))
