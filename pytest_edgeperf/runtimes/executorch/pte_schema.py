"""The numbers of the fields and the types that are read, after ExecuTorch's program.fbs."""

#: By ScalarType.
DTYPES = {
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
#: By type in the union InstructionArguments.
INSTRUCTION_KINDS = {1: "kernel", 2: "delegate", 3: "move", 4: "jump", 5: "free"}


class ValueType:
    """The types in the union KernelTypes."""

    INT = 2
    BOOL = 3
    DOUBLE = 4
    TENSOR = 5
    TENSOR_LIST = 10
    OPTIONAL_TENSOR_LIST = 11


class ProgramField:
    EXECUTION_PLANS = 1
    INLINE_DELEGATE_DATA = 3
    SEGMENTS = 4


class InlineDataField:
    DATA = 0


class SegmentField:
    OFFSET = 0
    SIZE = 1


class PlanField:
    """The fields of the table ExecutionPlan, which is one method."""

    NAME = 0
    VALUES = 2
    INPUTS = 3
    OUTPUTS = 4
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7


class UnionField:
    """The fields of the tables EValue and Instruction, each of which holds only a union."""

    TYPE = 0
    BODY = 1


class ScalarField:
    """The field of the tables Int, Bool and Double."""

    VALUE = 0


class TensorListField:
    ITEMS = 0


class TensorField:
    SCALAR_TYPE = 0
    SIZES = 2
    DIM_ORDER = 3
    #: Zero for a static shape.
    SHAPE_DYNAMISM = 8
    EXTRA_INFO = 9


class ExtraTensorInfoField:
    #: Zero for data in the program's own file.
    LOCATION = 2


class ChainField:
    INSTRUCTIONS = 2


class CallField:
    """The fields of the tables KernelCall and DelegateCall."""

    #: An index into the method's operators, or into its delegates.
    CALLEE = 0
    ARGUMENTS = 1


class OperatorField:
    NAME = 0


class DelegateField:
    BACKEND = 0
    DATA_REFERENCE = 1


class DataReferenceField:
    #: 0 for inline data, and 1 for a segment.
    LOCATION = 0
    INDEX = 1
