"""How a message is framed in a pipe: a line of magic, the sizes of its parts, and the parts."""

from __future__ import annotations

import io
import json
import os
import struct
from typing import TYPE_CHECKING, Any, BinaryIO, Callable, Iterator, Mapping, NamedTuple, Sequence

if TYPE_CHECKING:
    from .messages import Failure

_MAGIC = b"edgeperf-reply\n"
_COUNT_BYTES = 4
_SIZE_BYTES = 8
_LARGEST_READ = 1 << 20


class Message(NamedTuple):
    #: One of the types in messages.py or orders.py, or None after a failure.
    facts: Any
    blobs: list[bytes]
    failure: Failure | None


class Channel:
    """One end of a pipe. Nothing is buffered, so forked processes can share it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def send(self, facts: Mapping[str, object], blobs: Sequence[bytes] = ()) -> None:
        self._write({"facts": facts, "failure": None}, blobs)

    def fail(self, failure: Failure) -> None:
        self._write({"facts": None, "failure": failure}, ())

    def receive(self) -> Message:
        """Wait for the next message. Raises EOFError if the pipe ends first."""
        return _read_message(lambda size: os.read(self.descriptor, size))

    def _write(self, head: dict[str, object], blobs: Sequence[bytes]) -> None:
        parts = [json.dumps(head).encode(), *blobs]
        sizes = struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts))
        unsent = memoryview(b"".join([_MAGIC, sizes, *parts]))
        while unsent:
            written = os.write(self.descriptor, unsent)
            unsent = unsent[written:]


def read_messages(output: bytes) -> list[Message]:
    """Read the messages that came whole. A login script may have printed something before them."""
    return [message for _, message in messages_in(io.BytesIO(output))]


def messages_in(file: BinaryIO) -> Iterator[tuple[int, Message]]:
    """Do the same for a file of any size, one message at a time, each with where it starts."""
    file.seek(0)
    file.seek(max(file.read(_LARGEST_READ).find(_MAGIC), 0))
    while True:
        try:
            yield file.tell(), _read_message(file.read)
        except EOFError:
            return


def message_at(file: BinaryIO, position: int) -> Message:
    file.seek(position)
    return _read_message(file.read)


def _read_message(read: Callable[[int], bytes]) -> Message:
    start = _read_exactly(read, len(_MAGIC) + _COUNT_BYTES)
    if not start.startswith(_MAGIC):
        raise EOFError
    count = int.from_bytes(start[-_COUNT_BYTES:], "little")
    sizes = struct.unpack(f"<{count}Q", _read_exactly(read, _SIZE_BYTES * count))
    parts = [_read_exactly(read, size) for size in sizes]
    head = json.loads(parts[0])
    return Message(head["facts"], parts[1:], head["failure"])


def _read_exactly(read: Callable[[int], bytes], size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        chunk = read(min(size - len(data), _LARGEST_READ))
        if not chunk:
            raise EOFError
        data += chunk
    return bytes(data)
