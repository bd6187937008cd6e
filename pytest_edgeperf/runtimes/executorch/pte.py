"""A .pte program: its methods' inputs and instructions. The weights are never read."""

import math
from dataclasses import dataclass
from typing import Any

from pytest_edgeperf.extend import Artifact, EdgeperfError, Shapes
from pytest_edgeperf.formats.flatbuffer import Reader, Table, contents, damage_as

_DTYPES = {
    0: "uint8",
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    5: "float16",
    6: "float32",
    7: "float64",
    11: "bool",
    15: "bfloat16",
    27: "uint16",
    28: "uint32",
    29: "uint64",
}
_INSTRUCTIONS = {1: "kernel", 2: "delegate", 3: "move", 4: "jump", 5: "free"}
_TENSOR = 5
_SCALARS = {2: ("int64", "q"), 3: ("bool", "?"), 4: ("float64", "d")}
# XNNPACK node types that have weights, as an anchor and the field that holds the weights' id.
_XNN_WEIGHTED = {2: ("dense", 1), 7: ("conv", 16), 13: ("depthwise", 16), 39: ("deconv", 16)}


@dataclass(frozen=True)
class Instruction:
    kind: str
    #: A kernel's operator, such as aten::add, or a delegate's back end.
    name: str = ""
    shapes: Shapes = ()
    #: In an XNNPACK partition, each weighted node's anchor and how many weights it has.
    weighted: tuple[tuple[str, int], ...] | None = None


@dataclass(frozen=True)
class Method:
    name: str
    #: In the form that the agent takes.
    inputs: tuple[dict[str, Any], ...]
    instructions: dict[tuple[int, int], Instruction]
    needs_data_file: bool


def read_pte(model: Artifact, error: type[EdgeperfError]) -> dict[str, Method]:
    reader = Reader(contents(model))
    if reader.data[4:8] != b"ET12":
        raise error(f"{model.name} is not an ExecuTorch program: it lacks the ET12 marker")
    with damage_as(error, model.name):
        program = reader.root()
        base = reader.unpack("Q", 24)[0] if reader.data[8:12] == b"eh00" else 0
        spans = [(base + s.number(0, "Q"), s.number(1, "Q")) for s in program.tables(4)]
        if any(size and start + size > model.size for start, size in spans):
            raise ValueError("its weights end past the end of the file")
        # Indexed by a delegate's data location: inline, or in a segment.
        blobs = [table.span(0)[0] for table in program.tables(3)], [start for start, _ in spans]
        methods = [_method(reader, plan, blobs) for plan in program.tables(1)]
    return {method.name: method for method in methods}


def _method(reader: Reader, plan: Table, blobs: tuple[list[int], list[int]]) -> Method:
    values = [(value.number(0, "B"), value) for value in plan.tables(2)]
    tensors = {i: value.table(1) for i, (kind, value) in enumerate(values) if kind == _TENSOR}
    shapes = {index: tensor.numbers(2) for index, tensor in tensors.items()}
    operators = [operator.text(0) for operator in plan.tables(6)]
    delegates = plan.tables(7)
    instructions = {}
    for chain_index, chain in enumerate(plan.tables(5)):
        for index, entry in enumerate(chain.tables(2)):
            kind, body = _INSTRUCTIONS.get(entry.number(0, "B"), "other"), entry.table(1)
            instruction = Instruction(kind)
            if kind in ("kernel", "delegate"):
                # A kernel lists its output twice: as its `out` argument and as its result.
                used = tuple(shapes[a] for a in dict.fromkeys(body.numbers(1)) if a in shapes)
                if kind == "kernel":
                    instruction = Instruction(kind, operators[body.number(0)], used)
                else:
                    delegate = delegates[body.number(0)]
                    data = delegate.table(1)
                    start = blobs[data.number(0, "B")][data.number(1, "I")]
                    instruction = Instruction(
                        kind, delegate.text(0), used, _weighted(reader, start)
                    )
            instructions[chain_index, index] = instruction
    inputs = tuple(_input(*values[index]) for index in plan.numbers(3))
    external = any(t.position(9) and t.table(9).number(2, "B") for t in tensors.values())
    return Method(plan.text(0), inputs, instructions, external)


def _input(kind: int, value: Table) -> dict[str, Any]:
    if kind in _SCALARS:
        dtype, code = _SCALARS[kind]
        return {"dtype": dtype, "shape": [], "scalar": value.table(1).number(0, code)}
    if kind != _TENSOR:
        return {"dtype": "object", "shape": []}
    tensor = value.table(1)
    dtype = _DTYPES.get(tensor.number(0, "B"), "object")
    sizes = list(tensor.numbers(2))
    if tensor.number(8, "B"):
        # The file says that the tensor is dynamic but not in which dimension.
        return {"dtype": dtype, "shape": [None] * len(sizes), "bound": sizes}
    return {"dtype": dtype, "shape": sizes, "dim_order": list(tensor.numbers(3, "B"))}


def _weighted(reader: Reader, start: int) -> tuple[tuple[str, int], ...] | None:
    if reader.data[start + 4 : start + 8] != b"XH00":
        return None
    graph = reader.root(start + reader.unpack("I", start + 10)[0])
    sizes = {}
    for value in graph.tables(2):
        tensor = value.table(1).table(0) if value.number(0, "B") == 2 else value.table(1)
        sizes[tensor.number(6, "I")] = math.prod(tensor.numbers(2, "I")[:8])
    weighted = []
    for node in graph.tables(1):
        if found := _XNN_WEIGHTED.get(node.number(0, "B")):
            weighted.append((found[0], sizes.get(node.table(1).number(found[1], "I"), 0)))
    return tuple(weighted)
