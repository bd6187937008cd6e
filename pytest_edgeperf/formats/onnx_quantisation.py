"""The scales and zero points of an ONNX model's inputs and outputs."""

import struct
from collections.abc import Mapping, Sequence

from pytest_edgeperf.formats.onnx_schema import DTYPES, TensorProto
from pytest_edgeperf.formats.protobuf import Message
from pytest_edgeperf.profile.tensor import Tensor

# Which of an op's inputs is the scale of its first input, and which is that of its output.
# The zero point follows the scale.
_INPUT_SCALE = {"DequantizeLinear": 1, "QLinearConv": 1, "QLinearMatMul": 1, "QLinearAdd": 1}
_OUTPUT_SCALE = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6, "QLinearAdd": 6}
_FLOAT32 = struct.Struct("<f")


class Quantisation:
    """How tensors are quantised, as told by the nodes that read and write them."""

    def __init__(self, initializers: Mapping[str, Message]) -> None:
        self._initializers = initializers
        # For each tensor, the names of its scale and, if it has one, its zero point.
        self._when_read: dict[str, Sequence[str]] = {}
        self._when_written: dict[str, Sequence[str]] = {}

    def add_node(self, op: str, reads: Sequence[str], writes: Sequence[str]) -> None:
        """Note what a node tells of its first input and its first output."""
        if op in _INPUT_SCALE and reads:
            position = _INPUT_SCALE[op]
            self._when_read[reads[0]] = reads[position : position + 2]
        if op in _OUTPUT_SCALE and writes:
            position = _OUTPUT_SCALE[op]
            self._when_written[writes[0]] = reads[position : position + 2]

    def of_input(self, name: str) -> Tensor:
        """Return an input of the model, with its scale and zero point if it has just one."""
        return self._tensor(name, self._when_read.get(name, ()))

    def of_output(self, name: str) -> Tensor:
        """Return an output of the model, with its scale and zero point if it has just one."""
        return self._tensor(name, self._when_written.get(name, ()))

    def _tensor(self, name: str, parameters: Sequence[str]) -> Tensor:
        if not parameters:
            return Tensor(name)
        scale = _read_scale(self._initializers.get(parameters[0]))
        if scale is None:
            return Tensor(name)
        zero_point = 0
        if len(parameters) > 1 and parameters[1] in self._initializers:
            zero_point = _read_zero_point(self._initializers[parameters[1]])
        return Tensor(name, scale, zero_point)


def _read_scale(tensor: Message | None) -> float | None:
    """Return the tensor's value, or None unless it is a single float32."""
    if tensor is None or _dtype(tensor) != "float32":
        return None
    data = tensor.data(TensorProto.RAW_DATA) or tensor.data(TensorProto.FLOAT_DATA)
    if len(data) != _FLOAT32.size:
        return None
    scale: float = _FLOAT32.unpack(data)[0]
    return scale


def _read_zero_point(tensor: Message) -> int:
    data = tensor.data(TensorProto.RAW_DATA)
    if not data:
        numbers = tensor.numbers(TensorProto.INT32_DATA)
        if not numbers:
            return 0
        # A negative varint is in two's complement of 64 bits, whatever the tensor's type.
        data = numbers[0].to_bytes(8, "little")
    return int.from_bytes(data, "little", signed=_dtype(tensor) in ("int8", "int16", "int32"))


def _dtype(tensor: Message) -> str | None:
    return DTYPES.get(tensor.number(TensorProto.DATA_TYPE))
