"""The numbers in TFLite's schema.fbs: the slot of each field that is read, and the tensor types."""

#: The marker that follows the offset of the root table.
FILE_IDENTIFIER = b"TFL3"

#: The name of each TensorType, by its code.
DTYPES = {
    0: "float32",
    1: "float16",
    2: "int32",
    3: "uint8",
    4: "int64",
    5: "string",
    6: "bool",
    7: "int16",
    8: "complex64",
    9: "int8",
    10: "float64",
    12: "uint64",
    15: "uint32",
    16: "uint16",
    17: "int4",
    18: "bfloat16",
}


class ModelField:
    OPERATOR_CODES = 1
    SUBGRAPHS = 2
    BUFFERS = 4
    SIGNATURES = 7


class BufferField:
    DATA = 0
    #: A large model keeps its weights after the FlatBuffer, and gives their place in these two.
    OFFSET = 1
    SIZE = 2


class OperatorCodeField:
    #: One byte. Old files have only this.
    DEPRECATED_BUILTIN_CODE = 0
    CUSTOM_CODE = 1
    BUILTIN_CODE = 3


class SignatureField:
    INPUTS = 0
    OUTPUTS = 1
    KEY = 2
    SUBGRAPH_INDEX = 4


class TensorMapField:
    NAME = 0
    TENSOR_INDEX = 1


class SubgraphField:
    TENSORS = 0
    INPUTS = 1
    OUTPUTS = 2
    OPERATORS = 3


class OperatorField:
    OPCODE_INDEX = 0
    INPUTS = 1
    OUTPUTS = 2
    BUILTIN_OPTIONS = 4


class WhileOptionsField:
    CONDITION = 0
    BODY = 1


class TensorField:
    SHAPE = 0
    TYPE = 1
    NAME = 3
    QUANTIZATION = 4
    #: The shape again, with -1 for each dynamic dimension.
    SHAPE_SIGNATURE = 7


class QuantizationField:
    SCALE = 2
    ZERO_POINT = 3
