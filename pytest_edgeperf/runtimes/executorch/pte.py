"""A .pte program: its methods' inputs and instructions. The weights are never read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_edgeperf.extend import Artifact, EdgeperfError, Shapes, Tensor
from pytest_edgeperf.formats.flatbuffer import Reader, Table, contents, damage_as
from pytest_edgeperf.runtimes.executorch.xnn_graph import XnnNode, read_xnn_graph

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
_TENSOR_LISTS = (10, 11)


@dataclass(frozen=True)
class Instruction:
    kind: str
    #: A kernel's operator, such as aten::add, or a delegate's back end.
    name: str = ""
    shapes: Shapes = ()
    #: What an XNNPACK partition runs, in order.
    nodes: tuple[XnnNode, ...] | None = None

    @property
    def weighted(self) -> list[tuple[str, int]] | None:
        return None if self.nodes is None else [node.weights for node in self.nodes if node.weights]


@dataclass(frozen=True)
class Method:
    name: str
    #: In the form that the agent takes.
    inputs: tuple[dict[str, Any], ...]
    instructions: dict[tuple[int, int], Instruction]
    needs_data_file: bool
    output_count: int
    #: For a method that only returns a number: that.
    constant: float | None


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
    lists = {
        i: own.table(1).numbers(0) for i, (kind, own) in enumerate(values) if kind in _TENSOR_LISTS
    }
    operators = [operator.text(0) for operator in plan.tables(6)]
    delegates = plan.tables(7)
    instructions = {}
    for chain_index, chain in enumerate(plan.tables(5)):
        for index, entry in enumerate(chain.tables(2)):
            kind, body = _INSTRUCTIONS.get(entry.number(0, "B"), "other"), entry.table(1)
            instruction = Instruction(kind)
            if kind in ("kernel", "delegate"):
                # A kernel lists its output twice: as its `out` argument and as its result.
                given = (item for own in body.numbers(1) for item in lists.get(own, [own]))
                used = tuple(shapes[a] for a in dict.fromkeys(given) if a in shapes)
                if kind == "kernel":
                    instruction = Instruction(kind, operators[body.number(0)], used)
                else:
                    delegate = delegates[body.number(0)]
                    data = delegate.table(1)
                    start = blobs[data.number(0, "B")][data.number(1, "I")]
                    instruction = Instruction(
                        kind, delegate.text(0), used, read_xnn_graph(reader, start)
                    )
            instructions[chain_index, index] = instruction
    inputs = tuple(_input(*values[index]) for index in plan.numbers(3))
    external = any(t.position(9) and t.table(9).number(2, "B") for t in tensors.values())
    outputs = [values[index] for index in plan.numbers(4)]
    constant = _input(*outputs[0]).get("scalar") if outputs and not instructions else None
    return Method(plan.text(0), inputs, instructions, external, len(outputs), constant)


def end_tensors(methods: dict[str, Method], end: str, names: Sequence[str]) -> list[Tensor]:
    """The "input"s or "output"s. Where they are quantised, more methods give their scales."""
    constants = {name: method.constant for name, method in methods.items()}
    return [
        Tensor(name, constants.get(f"{end}{i}_scale"), int(constants.get(f"{end}{i}_zp") or 0))
        for i, name in enumerate(names)
    ]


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
