"""The attributes of an ONNX node, as text. The numbers are those of onnx.proto's AttributeProto."""

import struct

from pytest_edgeperf.formats.protobuf import Message

_NAME = 1
_FLOAT_FIELD = 2
_INTEGER_FIELD = 3
_STRING_FIELD = 4
_INTEGERS_FIELD = 8
_TYPE = 20
# The values of `type`. The others are of tensors and graphs, which are no settings.
_FLOAT = 1
_INTEGER = 2
_STRING = 3
_INTEGERS = 7
_MOST_INTEGERS = 8
_LONGEST_STRING = 40


def read_attributes(attributes: list[Message]) -> dict[str, str]:
    """Return by name each attribute that is a number, a short string or a short list."""
    texts = {}
    for attribute in attributes:
        text = _as_text(attribute)
        if text is not None:
            texts[attribute.text(_NAME)] = text
    return texts


def _as_text(attribute: Message) -> str | None:
    kind = attribute.number(_TYPE)
    if kind == _FLOAT:
        (value,) = struct.unpack("<f", attribute.data(_FLOAT_FIELD)[:4] or bytes(4))
        return f"{value:g}"
    if kind == _INTEGER:
        return str(_signed(attribute.number(_INTEGER_FIELD)))
    if kind == _STRING:
        text = attribute.text(_STRING_FIELD)
        return text if len(text) <= _LONGEST_STRING else None
    if kind == _INTEGERS:
        numbers = attribute.numbers(_INTEGERS_FIELD)
        if len(numbers) <= _MOST_INTEGERS:
            return ",".join(str(_signed(number)) for number in numbers)
    return None


def _signed(number: int) -> int:
    return number - 2**64 if number >= 2**63 else number
