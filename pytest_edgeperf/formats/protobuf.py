"""Just enough of Protocol Buffers to read messages by field number."""

from collections import defaultdict
from typing import Any

_FIXED = {1: 8, 5: 4}


class Message:
    """Raises ValueError or IndexError for damage. Nested messages are parsed when asked for."""

    def __init__(self, data: memoryview) -> None:
        self._fields: defaultdict[int, list[Any]] = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value: Any
            if key & 7 == 0:
                value, at = _varint(data, at)
            else:
                size, at = _varint(data, at) if key & 7 == 2 else (_FIXED.get(key & 7, -1), at)
                if not 0 <= size <= len(data) - at:
                    raise ValueError("a field runs past the end of its message")
                value, at = data[at : at + size], at + size
            self._fields[key >> 3].append(value)

    def _views(self, field: int) -> list[memoryview]:
        if any(isinstance(value, int) for value in self._fields[field]):
            raise ValueError("a field is of the wrong type")
        return self._fields[field]

    def messages(self, field: int) -> list["Message"]:
        return list(map(Message, self._views(field)))

    def texts(self, field: int) -> list[str]:
        return [str(view, "utf-8", "replace") for view in self._views(field)]

    def number(self, field: int) -> int:
        return int(self._fields[field][-1]) if self._fields[field] else 0

    def numbers(self, field: int) -> list[int]:
        """Packed or not."""
        numbers = []
        for value in self._fields[field]:
            numbers += [value] if isinstance(value, int) else []
            at = 0
            while not isinstance(value, int) and at < len(value):
                number, at = _varint(value, at)
                numbers.append(number)
        return numbers

    def data(self, field: int) -> bytes:
        return b"".join(self._views(field))

    def text(self, field: int) -> str:
        return "".join(self.texts(field)[-1:])


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (data[at + index] & 127) << 7 * index
        if data[at + index] < 128:
            return value, at + index + 1
    raise ValueError("a number is too long")
