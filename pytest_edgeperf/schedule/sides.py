"""One of the executors that share a board, and what it is known to have given before."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_edgeperf.compare.judge import differences
from pytest_edgeperf.errors import CannotPair, RunnerError
from pytest_edgeperf.executors.base import Executor


class ReferenceFailed(RunnerError):
    """The side that was stored no longer runs. Its cause is the runtime's own error."""


@dataclass(frozen=True)
class Side:
    executor: Executor
    #: The rate that turns its cycles into time.
    clock: str | None = None
    #: For a side that was stored, the software that it has to find on the board.
    stored_software: Mapping[str, str] | None = None

    @property
    def is_stored(self) -> bool:
        return self.stored_software is not None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Within this, the failure of a stored side is told apart from that of today's."""
        try:
            yield
        except RunnerError as error:
            if self.is_stored:
                raise ReferenceFailed(str(error)) from error
            raise


def check_software(stored: Mapping[str, str], present: Mapping[str, str]) -> None:
    """Raise CannotPair unless the board has the software that a reference was recorded with."""
    if stored != present:
        raise CannotPair(f"the board's software changed ({differences(stored, present)})")
