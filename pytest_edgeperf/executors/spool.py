"""The outputs of many samples, kept in a temporary file so that they need not all be in memory."""

import tempfile
import weakref
from collections.abc import Sequence
from typing import Any, overload

from numpy.typing import NDArray

from pytest_edgeperf.agent.channel import message_at, messages_in
from pytest_edgeperf.agent.messages import Failure
from pytest_edgeperf.executors.replies import read_arrays

_Outputs = list[NDArray[Any]]


class Spool(Sequence[_Outputs]):
    """For each sample, a list of its outputs."""

    def __init__(self) -> None:
        #: Takes the agent's replies, and lasts as long as this object.
        self.file = tempfile.TemporaryFile(prefix="edgeperf-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self._positions: list[int] = []

    def index_replies(self) -> Failure | None:
        """Find where each reply starts, and return the failure that they end with, if any."""
        for position, reply in messages_in(self.file):
            if reply.failure:
                return reply.failure
            self._positions.append(position)
        return None

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> _Outputs: ...

    @overload
    def __getitem__(self, index: slice) -> list[_Outputs]: ...

    def __getitem__(self, index: int | slice) -> _Outputs | list[_Outputs]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return list(read_arrays(message_at(self.file, self._positions[index]).blobs))

    def __repr__(self) -> str:
        return f"<outputs of {len(self)} samples>"
