"""What a driver provides, and how a round's reply is framed."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, BinaryIO, Callable, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

MAGIC = b"edgeperf-reply\n"


class Refusal(Exception):
    """A failure that is already worded for the user."""


class Session(Protocol):
    """A loaded model."""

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


class Driver(Protocol):
    """Made with the job as its argument; imports the runtime."""

    version: str

    @property
    def libraries(self) -> list[str]:
        """The files that the runtime and its delegate are made of."""

    def load(self, traced: bool) -> Session: ...


def write_reply(stream: BinaryIO, facts: dict[str, Any], blobs: list[bytes]) -> None:
    header = dict(facts, sizes=[len(blob) for blob in blobs])
    stream.writelines([MAGIC, json.dumps(header).encode(), b"\n", *blobs])
    stream.flush()


def read_reply(data: bytes) -> tuple[dict[str, Any], list[bytes]]:
    """Raises ValueError unless the whole reply is there."""
    header, _, body = data[data.index(MAGIC) + len(MAGIC) :].partition(b"\n")
    facts = json.loads(header)
    if sum(facts["sizes"]) > len(body):
        raise ValueError("the reply is cut short")
    blobs, start = [], 0
    for size in facts["sizes"]:
        blobs.append(body[start : start + size])
        start += size
    return facts, blobs
