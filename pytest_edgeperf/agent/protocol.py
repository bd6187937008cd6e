"""What a driver provides, and how replies are framed."""

from __future__ import annotations

import contextlib
import io
import json
import os
import struct
from typing import TYPE_CHECKING, Any, Callable, Protocol, Sequence

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
    Job = dict[str, Any]
    Reply = tuple[dict[str, Any], list[bytes]]

MAGIC = b"edgeperf-reply\n"


class Refusal(Exception):
    """A failure that is already worded for the user."""


class Session(Protocol):
    """A loaded model.

    With `compiles_when_run` set, one inference counts as a part of its load. `most_traced` can
    limit the inferences that a round traces.
    """

    #: Each input's `name`, `dtype` and `shape`, where None or a name is a dynamic dimension.
    inputs: list[dict[str, Any]]

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Make these the inputs, and return what runs one inference. Only that is timed."""

    def outputs(self, result: Any) -> list[Array]:
        """The arrays of the inference that returned `result`."""

    def start_trace(self) -> None:
        """In a traced session, the warm-up is over."""

    def take_trace(self) -> bytes:
        """What was recorded since then, for the runtime's `Plan.read`."""


class Decoder(Protocol):
    """A loaded language model, with its cache. Both calls give the logits of the next token."""

    def prefill(self, prompt: list[int]) -> Array:
        """Start a new sequence."""

    def decode(self, token: int, position: int) -> Array: ...

    def start_trace(self) -> None: ...

    def take_trace(self) -> bytes: ...


class Driver(Protocol):
    """Made in each process, with the job as its argument.

    Its module may define `preload(job)`, which imports the runtime before processes are forked.
    To generate, it has `load_decoder(traced, called)`, whose Decoder calls `called(method)` for
    each run of the model. A Session whose model has methods has `method(name)`, which gives another
    Session that shares its state and its trace.
    """

    version: str

    @property
    def libraries(self) -> list[str]:
        """The files that the runtime and its delegate are made of."""

    def load(self, traced: bool) -> Session: ...


class Replies:
    """Facts with blobs, through a pipe. Nothing is buffered, so forked processes can share it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def send(self, facts: dict[str, Any], blobs: Sequence[bytes] = ()) -> None:
        parts = [json.dumps(facts).encode(), *blobs]
        sizes = struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts))
        rest = memoryview(b"".join([MAGIC, sizes, *parts]))
        while rest:
            rest = rest[os.write(self.descriptor, rest) :]

    def receive(self) -> Reply:
        """Raises EOFError."""
        return _read_reply(lambda size: os.read(self.descriptor, size))


def read_replies(data: bytes) -> list[Reply]:
    """Those that came whole."""
    stream, replies = io.BytesIO(data[data.find(MAGIC) :]), []
    with contextlib.suppress(EOFError):
        while True:
            replies.append(_read_reply(stream.read))
    return replies


def _read_reply(read: Callable[[int], bytes]) -> Reply:
    def take(size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = read(min(size - len(data), 1 << 20))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)

    head = take(len(MAGIC) + 4)
    if not head.startswith(MAGIC):
        raise EOFError
    count = int.from_bytes(head[-4:], "little")
    facts, *blobs = map(take, struct.unpack(f"<{count}Q", take(8 * count)))
    return json.loads(facts), blobs
