"""Just enough of Protocol Buffers to read messages by field number."""

import re
from collections import defaultdict

# A field starts with a key, whose three lowest bits are its wire type and the rest its number.
_WIRE_TYPE_BITS = 3
_WIRE_TYPE_MASK = 0b111
_VARINT = 0
_LENGTH_DELIMITED = 2
#: The size in bytes of the other wire types: a fixed 64-bit and a fixed 32-bit value.
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10


class Message:
    """A message, whose fields are read by number. Nested messages are parsed when asked for.

    The constructor and every method raise ValueError or IndexError if the data is damaged.
    """

    def __init__(self, data: memoryview) -> None:
        self._fields: defaultdict[int, list[int | memoryview]] = defaultdict(list)
        position = 0
        while position < len(data):
            key, position = _read_varint(data, position)
            wire_type = key & _WIRE_TYPE_MASK
            value: int | memoryview
            if wire_type == _VARINT:
                value, position = _read_varint(data, position)
            else:
                value, position = _read_bytes(data, position, wire_type)
            self._fields[key >> _WIRE_TYPE_BITS].append(value)

    def messages(self, field: int) -> list["Message"]:
        """Return each message that the field holds."""
        return [Message(view) for view in self._views(field)]

    def messages_holding(self, field: int, word: bytes) -> list["Message"]:
        """Return those of the field's messages that hold a word anywhere. No other is parsed."""
        return [Message(view) for view in self._views(field) if re.search(word, view)]

    def texts(self, field: int) -> list[str]:
        """Return each string of a repeated field."""
        return [str(view, "utf-8", "replace") for view in self._views(field)]

    def text(self, field: int) -> str:
        """Return the field's string, or "" if it is absent. Of several, the last one counts."""
        texts = self.texts(field)
        return texts[-1] if texts else ""

    def numbers(self, field: int) -> list[int]:
        """Return each integer of a repeated field, whether or not it is packed."""
        numbers = []
        for value in self._fields[field]:
            if isinstance(value, int):
                numbers.append(value)
                continue
            position = 0
            while position < len(value):
                number, position = _read_varint(value, position)
                numbers.append(number)
        return numbers

    def number(self, field: int) -> int:
        """Return the field's integer, or 0 if it is absent. Of several, the last one counts."""
        values = self._fields[field]
        return int(values[-1]) if values else 0

    def data(self, field: int) -> bytes:
        """Return the bytes of all of the field's values, joined."""
        return b"".join(self._views(field))

    def _views(self, field: int) -> list[memoryview]:
        """Return the values of a field that holds bytes, and not varints."""
        views = []
        for value in self._fields[field]:
            if isinstance(value, int):
                raise ValueError("a field is of the wrong type")
            views.append(value)
        return views


def _read_bytes(data: memoryview, position: int, wire_type: int) -> tuple[memoryview, int]:
    """Return the bytes of the value at `position`, and the position after it."""
    size: int | None
    if wire_type == _LENGTH_DELIMITED:
        size, position = _read_varint(data, position)
    else:
        size = _FIXED_SIZES.get(wire_type)
    if size is None or position + size > len(data):
        raise ValueError("a field runs past the end of its message")
    return data[position : position + size], position + size


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    """Return the integer at `position`, and the position after it.

    Each byte holds seven bits of it, lowest first. The top bit is set if another byte follows.
    """
    if data[position] < 0x80:
        return data[position], position + 1
    value = 0
    for index in range(_LONGEST_VARINT):
        byte = data[position + index]
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number is too long")
