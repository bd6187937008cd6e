"""What some executors can do besides a round. Each is an attribute of Executor, or None there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from pytest_edgeperf.agent.messages import SideFacts
from pytest_edgeperf.compare.turns import Turns
from pytest_edgeperf.executors.deployment import Deployment
from pytest_edgeperf.executors.scripts import ScriptRunner
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.tensor import Tensor

Arrays = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Round:
    """What one process gave."""

    #: None for turns that were not traced.
    profile: Profile | None
    #: If it took turns: its untraced times in each phase, and under None those of the whole.
    turns: Mapping[str | None, Turns] | None = None


class TakesTurns(Protocol):
    """Can keep its model loaded beside others, and run it only when it is told to."""

    @property
    def deployment(self) -> Deployment: ...

    @property
    def runner(self) -> ScriptRunner: ...

    def read_turns(self, facts: SideFacts, trace: bytes | None) -> Round:
        """Read what one of its processes gave in its turns."""


class Sustains(Protocol):
    """Can run for the request's `duration`."""

    def sustain(self) -> Profile:
        """Run one process for that long."""


@dataclass(frozen=True)
class Evaluated:
    """One iteration's arrays."""

    inputs: Arrays
    outputs: Arrays


class GivesOutputs(Protocol):
    """Can tell what its model returns."""

    @property
    def input_tensors(self) -> Sequence[Tensor]: ...

    @property
    def output_tensors(self) -> Sequence[Tensor]: ...

    def evaluate(self, with_inputs: bool = False) -> list[Evaluated]:
        """Run the request's own inputs, which are only returned if they are asked for."""

    def evaluate_on(self, input_sets: Sequence[Arrays]) -> list[Evaluated]:
        """Run other inputs than the request's."""


class IsFlashed(Protocol):
    """Has to be flashed before it runs, which takes another's place and wears the board."""

    @property
    def image(self) -> str:
        """What identifies the files that are flashed."""

    @property
    def is_flashed(self) -> bool:
        """Whether it is what the board has at present."""
