"""How long a round runs when a side has the board to itself."""

from pytest_edgeperf.agent.effort import count_for
from pytest_edgeperf.agent.messages import Effort, SetPlan
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.request import Request

#: The most rounds that a capture starts with, and the model's own time that they may take.
MOST_ROUNDS = 5
CAPTURE_US = 750_000

_UNTRACED = Effort(fewest=2, most=20, microseconds=200_000)
_TRACED = Effort(fewest=1, most=10, microseconds=100_000)
# A paced round lasts long enough for a deadline to be missed.
_UNTRACED_IF_PACED = Effort(fewest=5, most=2000, microseconds=2_000_000)
_TRACED_IF_PACED = Effort(fewest=2, most=10, microseconds=300_000)
# What a tool runs first, while nobody knows how long its model takes.
_FIRST_ITERATIONS = 5
_FEWEST_OF_A_TOOL = 3


def exactly(iterations: int) -> Effort:
    return Effort(fewest=iterations, most=iterations, microseconds=0)


def alone_plan(request: Request, iterations: int | None = None) -> SetPlan:
    """Plan a round that measures everything. `iterations` takes the place of the request's."""
    iterations = iterations or request.iterations
    untraced = _UNTRACED_IF_PACED if request.rate else _UNTRACED
    traced = _TRACED_IF_PACED if request.rate else _TRACED
    return SetPlan(
        untraced=exactly(iterations) if iterations else untraced,
        traced=exactly(request.iterations) if request.iterations else traced,
        watch=None,
        timed_start=True,
        wanted_error=None,
    )


class Pace:
    """Turns plans into numbers of iterations, for a tool or a server that has to be told one."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._iteration_us: float | None = None

    def iterations(self, plan: SetPlan) -> int | None:
        """Choose the number for a round. None leaves it to the tool."""
        effort = plan["untraced"] or plan["traced"]
        if effort["fewest"] == effort["most"]:
            return effort["fewest"]
        if self._request.generation:
            return None
        if self._iteration_us is None:
            return _FIRST_ITERATIONS
        efforts = [effort, plan["watch"]] if plan["watch"] else [effort]
        counts = [count_for(effort, self._iteration_us) for effort in efforts]
        return max(_FEWEST_OF_A_TOOL, *counts)

    def learn_from(self, profile: Profile) -> None:
        if profile.total and profile.unit == "us":
            self._iteration_us = profile.total.statistic("median")
        else:
            # Cycles say nothing of how long it takes to count them.
            self._iteration_us = 0.0
