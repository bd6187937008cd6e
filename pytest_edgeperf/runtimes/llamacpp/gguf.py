"""Reads what the head of a .gguf file says of its model.

After its header, the file has a count of entries. Each is a key, the number of a type, and a value.
"""

import struct

from pytest_edgeperf.extend import Artifact, LanguageModel, RunnerError
from pytest_edgeperf.formats.flatbuffer import Buffer, contents, damage_as

_MARKER = b"GGUF"
# The marker, the version and the number of tensors come before the count of entries.
_HEADER_SIZE = 16

# By its number, the struct format of each type that has a fixed size.
_FIXED_FORMATS = {
    0: "<B",
    1: "<b",
    2: "<H",
    3: "<h",
    4: "<I",
    5: "<i",
    6: "<f",
    7: "<?",
    10: "<Q",
    11: "<q",
    12: "<d",
}
_STRING_TYPE = 8
_ARRAY_TYPE = 9
_TYPE_FORMAT = "<I"
_COUNT_FORMAT = "<Q"


def language_model(model: Artifact) -> LanguageModel:
    """Return what a .gguf file says of its context, or raise RunnerError if it is not one."""
    data = contents(model)
    if data[: len(_MARKER)] != _MARKER:
        raise RunnerError(f"{model.name} is not a GGUF file: it lacks the GGUF marker")
    with damage_as(RunnerError, model.name):
        context = _context_length(_Cursor(data, _HEADER_SIZE))
    return LanguageModel(context=context, vocabulary=None)


class _Cursor:
    """A position in the file, which moves past whatever is read."""

    def __init__(self, data: Buffer, position: int) -> None:
        self._data = data
        self._position = position

    def read_integer(self, number_format: str) -> int:
        """Read a number of this struct format. A float, which no count can be, reads as 0."""
        (value,) = struct.unpack_from(number_format, self._data, self._position)
        self._position += struct.calcsize(number_format)
        if isinstance(value, float):
            return 0
        return int(value)

    def read_string(self) -> bytes:
        length = self.read_integer(_COUNT_FORMAT)
        start = self._position
        self._position += length
        return self._data[start : self._position]

    def skip_value(self, value_type: int) -> None:
        """Move past a single value or an array."""
        count = 1
        if value_type == _ARRAY_TYPE:
            value_type = self.read_integer(_TYPE_FORMAT)
            count = self.read_integer(_COUNT_FORMAT)
        if value_type in _FIXED_FORMATS:
            self._position += count * struct.calcsize(_FIXED_FORMATS[value_type])
        elif value_type == _STRING_TYPE:
            for _ in range(count):
                length = self.read_integer(_COUNT_FORMAT)
                self._position += length


def _context_length(cursor: _Cursor) -> int | None:
    """Return the value of the first entry with a key like "llama.context_length"."""
    entry_count = cursor.read_integer(_COUNT_FORMAT)
    for _ in range(entry_count):
        key = cursor.read_string()
        value_type = cursor.read_integer(_TYPE_FORMAT)
        if key.endswith(b".context_length") and value_type in _FIXED_FORMATS:
            return cursor.read_integer(_FIXED_FORMATS[value_type])
        cursor.skip_value(value_type)
    return None
