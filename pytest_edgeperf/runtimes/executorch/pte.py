"""The reader of .pte files. It never reads the weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pytest_edgeperf.extend import Artifact, EdgeperfError, Shape, Shapes
from pytest_edgeperf.formats.flatbuffer import Reader, Table, contents, damage_as
from pytest_edgeperf.runtimes.executorch.program import Address, Instruction, Method
from pytest_edgeperf.runtimes.executorch.pte_schema import (
    DTYPES,
    INSTRUCTION_KINDS,
    CallField,
    ChainField,
    DataReferenceField,
    DelegateField,
    ExtraTensorInfoField,
    InlineDataField,
    OperatorField,
    PlanField,
    ProgramField,
    ScalarField,
    SegmentField,
    TensorField,
    TensorListField,
    UnionField,
    ValueType,
)
from pytest_edgeperf.runtimes.executorch.xnn_graph import read_xnn_graph

if TYPE_CHECKING:
    from pytest_edgeperf.runtimes.executorch.driver import MethodInput

_MARKER_AT = slice(4, 8)
# An extended header may follow the marker. It gives the position that segments are counted from.
_EXTENDED_HEADER_AT = slice(8, 12)
_SEGMENT_BASE_AT = 24


class _ScalarFormat(NamedTuple):
    """What numpy and the struct module call a type of scalar."""

    dtype: str
    code: str


_SCALAR_FORMATS = {
    ValueType.INT: _ScalarFormat("int64", "q"),
    ValueType.BOOL: _ScalarFormat("bool", "?"),
    ValueType.DOUBLE: _ScalarFormat("float64", "d"),
}


def read_pte(model: Artifact, error: type[EdgeperfError]) -> dict[str, Method]:
    """Read a program's methods, by name. Raise `error` if it is no program, or is damaged."""
    reader = Reader(contents(model))
    if reader.data[_MARKER_AT] != b"ET12":
        raise error(f"{model.name} is not an ExecuTorch program: it lacks the ET12 marker")
    methods = {}
    with damage_as(error, model.name):
        program = reader.root()
        segment_starts = _segment_starts(reader, program, model.size)
        starts_by_location = [_inline_data_starts(program), segment_starts]
        for plan in program.tables(ProgramField.EXECUTION_PLANS):
            method = _MethodReader(reader, plan, starts_by_location).read()
            methods[method.name] = method
    return methods


def _segment_starts(reader: Reader, program: Table, file_size: int) -> list[int]:
    """Return where each segment starts. Raise ValueError if the file ends before one does."""
    base = 0
    if reader.data[_EXTENDED_HEADER_AT] == b"eh00":
        base = reader.unpack("Q", _SEGMENT_BASE_AT)[0]
    starts = []
    for segment in program.tables(ProgramField.SEGMENTS):
        start = base + segment.number(SegmentField.OFFSET, "Q")
        size = segment.number(SegmentField.SIZE, "Q")
        if size > 0 and start + size > file_size:
            raise ValueError("its weights end past the end of the file")
        starts.append(start)
    return starts


def _inline_data_starts(program: Table) -> list[int]:
    """Return where the data of each delegate starts, of those that are in no segment."""
    starts = []
    for table in program.tables(ProgramField.INLINE_DELEGATE_DATA):
        start, _ = table.span(InlineDataField.DATA)
        starts.append(start)
    return starts


class _MethodReader:
    """One method's plan, with the values, operators and delegates that its instructions index."""

    def __init__(self, reader: Reader, plan: Table, starts_by_location: list[list[int]]) -> None:
        """`starts_by_location` has where each delegate's data starts: inline, then in segments."""
        self._reader = reader
        self._plan = plan
        self._starts_by_location = starts_by_location
        self._values = plan.tables(PlanField.VALUES)
        # These three are keyed by the index of a value.
        self._tensors: dict[int, Table] = {}
        self._shapes: dict[int, Shape] = {}
        self._tensor_lists: dict[int, tuple[int, ...]] = {}
        for index, value in enumerate(self._values):
            self._note_tensors(index, value)
        operators = plan.tables(PlanField.OPERATORS)
        self._operator_names = [operator.text(OperatorField.NAME) for operator in operators]
        self._delegates = plan.tables(PlanField.DELEGATES)

    def read(self) -> Method:
        instructions = {}
        for chain_index, chain in enumerate(self._plan.tables(PlanField.CHAINS)):
            for index, entry in enumerate(chain.tables(ChainField.INSTRUCTIONS)):
                instructions[Address(chain_index, index)] = self._read_instruction(entry)
        inputs = [_describe(value) for value in self._values_listed_in(PlanField.INPUTS)]
        needs_data_file = any(_is_external(tensor) for tensor in self._tensors.values())
        outputs = self._values_listed_in(PlanField.OUTPUTS)
        constant = None
        if outputs and not instructions:
            constant = _describe(outputs[0]).get("scalar")
        return Method(
            name=self._plan.text(PlanField.NAME),
            inputs=tuple(inputs),
            instructions=instructions,
            needs_data_file=needs_data_file,
            output_count=len(outputs),
            constant=constant,
        )

    def _note_tensors(self, index: int, value: Table) -> None:
        """Keep what a value says, if it is a tensor or a list of them."""
        value_type = value.number(UnionField.TYPE, "B")
        if value_type == ValueType.TENSOR:
            tensor = value.table(UnionField.BODY)
            self._tensors[index] = tensor
            self._shapes[index] = tensor.numbers(TensorField.SIZES)
        elif value_type in (ValueType.TENSOR_LIST, ValueType.OPTIONAL_TENSOR_LIST):
            self._tensor_lists[index] = value.table(UnionField.BODY).numbers(TensorListField.ITEMS)

    def _values_listed_in(self, plan_field: int) -> list[Table]:
        return [self._values[index] for index in self._plan.numbers(plan_field)]

    def _read_instruction(self, entry: Table) -> Instruction:
        kind = INSTRUCTION_KINDS.get(entry.number(UnionField.TYPE, "B"), "other")
        call = entry.table(UnionField.BODY)
        if kind not in ("kernel", "delegate"):
            return Instruction(kind)
        shapes = self._argument_shapes(call)
        callee = call.number(CallField.CALLEE)
        if kind == "kernel":
            return Instruction(kind, self._operator_names[callee], shapes)
        delegate = self._delegates[callee]
        data_start = self._data_start(delegate)
        backend = delegate.text(DelegateField.BACKEND)
        return Instruction(kind, backend, shapes, read_xnn_graph(self._reader, data_start))

    def _argument_shapes(self, call: Table) -> Shapes:
        """Return the shape of each tensor that a call is given, alone or in a list."""
        arguments: list[int] = []
        for index in call.numbers(CallField.ARGUMENTS):
            arguments.extend(self._tensor_lists.get(index, [index]))
        # A kernel lists its output twice: as its `out` argument and as its result.
        distinct = dict.fromkeys(arguments)
        return tuple(self._shapes[index] for index in distinct if index in self._shapes)

    def _data_start(self, delegate: Table) -> int:
        """Return where a delegate's data starts in the file."""
        reference = delegate.table(DelegateField.DATA_REFERENCE)
        location: int = reference.number(DataReferenceField.LOCATION, "B")
        index: int = reference.number(DataReferenceField.INDEX, "I")
        return self._starts_by_location[location][index]


def _is_external(tensor: Table) -> bool:
    """Return whether a tensor's data is kept in a .ptd file."""
    if tensor.position(TensorField.EXTRA_INFO) is None:
        return False
    extra_info = tensor.table(TensorField.EXTRA_INFO)
    return bool(extra_info.number(ExtraTensorInfoField.LOCATION, "B"))


def _describe(value: Table) -> MethodInput:
    """Return a value's type and shape, in the form that the agent takes for an input."""
    value_type = value.number(UnionField.TYPE, "B")
    if value_type == ValueType.TENSOR:
        return _describe_tensor(value.table(UnionField.BODY))
    if value_type in _SCALAR_FORMATS:
        scalar_format = _SCALAR_FORMATS[value_type]
        scalar = value.table(UnionField.BODY).number(ScalarField.VALUE, scalar_format.code)
        return {"name": "", "dtype": scalar_format.dtype, "shape": [], "scalar": scalar}
    return {"name": "", "dtype": "object", "shape": []}


def _describe_tensor(tensor: Table) -> MethodInput:
    dtype = DTYPES.get(tensor.number(TensorField.SCALAR_TYPE, "B"), "object")
    sizes = list(tensor.numbers(TensorField.SIZES))
    if tensor.number(TensorField.SHAPE_DYNAMISM, "B"):
        # The file says that the tensor is dynamic but not in which dimension.
        return {"name": "", "dtype": dtype, "shape": [None] * len(sizes), "bound": sizes}
    dim_order = list(tensor.numbers(TensorField.DIM_ORDER, "B"))
    return {"name": "", "dtype": dtype, "shape": sizes, "dim_order": dim_order}
