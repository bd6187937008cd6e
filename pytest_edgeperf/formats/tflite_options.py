"""The options of TFLite's operators that change how much work they do, as text."""

from typing import NamedTuple

from pytest_edgeperf.formats.flatbuffer import Table
from pytest_edgeperf.formats.tflite_schema import OperatorField


class _Option(NamedTuple):
    name: str
    #: Its place in the table of options in TFLite's schema.fbs, and its type as `struct` has it.
    field: int
    code: str = "i"
    default: int = 0
    #: For an enumeration, the name of each value.
    words: tuple[str, ...] = ()


_ACTIVATIONS = ("none", "relu", "relu_n1_to_1", "relu6", "tanh", "sign_bit")
_PADDING_AND_STRIDES = [
    _Option("padding", 0, "b", words=("same", "valid")),
    _Option("stride_w", 1),
    _Option("stride_h", 2),
]
_POOL = [*_PADDING_AND_STRIDES, _Option("filter_width", 3), _Option("filter_height", 4)]
_OPTIONS_BY_OPERATOR = {
    "CONV_2D": [
        *_PADDING_AND_STRIDES,
        _Option("activation", 3, "b", words=_ACTIVATIONS),
        _Option("dilation_w", 4, default=1),
        _Option("dilation_h", 5, default=1),
    ],
    "DEPTHWISE_CONV_2D": [
        *_PADDING_AND_STRIDES,
        _Option("activation", 4, "b", words=_ACTIVATIONS),
        _Option("dilation_w", 5, default=1),
        _Option("dilation_h", 6, default=1),
    ],
    "TRANSPOSE_CONV": _PADDING_AND_STRIDES,
    "AVERAGE_POOL_2D": _POOL,
    "MAX_POOL_2D": _POOL,
    "FULLY_CONNECTED": [_Option("activation", 0, "b", words=_ACTIVATIONS)],
    "GELU": [_Option("approximate", 0, "b", words=("false", "true"))],
}


def read_options(op: str, operator: Table) -> tuple[tuple[str, str], ...] | None:
    """Return the name and the value of each option, or None if this operator's are not known."""
    if op not in _OPTIONS_BY_OPERATOR or operator.position(OperatorField.BUILTIN_OPTIONS) is None:
        return None
    options = operator.table(OperatorField.BUILTIN_OPTIONS)
    texts = []
    for option in _OPTIONS_BY_OPERATOR[op]:
        value = option.default
        if options.position(option.field) is not None:
            value = options.number(option.field, option.code)
        is_named = 0 <= value < len(option.words)
        texts.append((option.name, option.words[value] if is_named else str(value)))
    return tuple(texts)
