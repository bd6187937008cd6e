"""A profile of today, with what can measure it again."""

from dataclasses import dataclass
from typing import Self

from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.project import Capture
from pytest_edgeperf.schedule.sides import Side


@dataclass(frozen=True, eq=False)
class Candidate:
    profile: Profile
    #: What measures it again. A trace and a compiler's estimates have none.
    executor: Executor | None = None
    #: The rate by which its cycles were turned into time.
    clock: str | None = None
    #: The name of its model, if that is known.
    model: str | None = None

    @classmethod
    def of(cls, capture: Capture, clock: str | None) -> Self:
        executor, profile = capture
        return cls(
            profile=profile.at_clock(clock),
            executor=executor if executor.is_worth_repeating(profile) else None,
            clock=clock,
            model=executor.request.model.name,
        )

    @property
    def side(self) -> Side:
        """It as a side of a schedule. Only one that has an executor can be that."""
        assert self.executor
        return Side(self.executor, self.clock)

    def runs_like(self, other: "Candidate") -> bool:
        """Tell whether both are live, and nothing that decides speed differs between them."""
        if self.executor is None or other.executor is None:
            return False
        is_same_place = self.executor.board is other.executor.board and self.clock == other.clock
        return is_same_place and self.executor.request.runs_like(other.executor.request)
