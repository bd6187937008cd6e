"""What can go wrong in a task, and how the host is told."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from .protocol import Refusal

if TYPE_CHECKING:
    from .messages import Failure


class MissingRuntime(Exception):
    """A driver's runtime cannot be imported."""

    def __init__(self, why: str, driver: str) -> None:
        super().__init__(why)
        self.driver = driver


class InferenceFailed(Exception):
    """The model loaded, but did not run. Its inputs may be to blame."""


class NoTurns(Exception):
    """Why the sides cannot take turns."""


class NeighbourFailed(Exception):
    """A workload that was to run beside the measured one has stopped."""


class Death(Exception):
    """A process ended before its work was done. The argument is its exit status."""


class SideFailed(Exception):
    """Carries the failure of a side's process through the conductor to the host."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure["message"])
        self.failure = failure


def in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def as_failure(error: Exception) -> Failure:
    """Describe an error for the host."""
    if isinstance(error, SideFailed):
        return error.failure
    failure: Failure = {
        "kind": "error",
        "message": str(error),
        "side": 0,
        "had_run": False,
        "driver": None,
        "python": None,
    }
    if isinstance(error, MissingRuntime):
        failure["kind"] = "missing runtime"
        failure["driver"] = error.driver
        failure["python"] = sys.executable
    elif isinstance(error, Refusal):
        failure["kind"] = "refusal"
    elif isinstance(error, InferenceFailed):
        failure["kind"] = "error in inference"
    elif isinstance(error, Death):
        failure["kind"] = "death"
    elif isinstance(error, NeighbourFailed):
        failure["kind"] = "beside"
    elif isinstance(error, NoTurns):
        failure["kind"] = "no turns"
    else:
        failure["message"] = in_words(error)
    return failure
