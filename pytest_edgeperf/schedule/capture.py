"""The goal of a capture: rounds of one side that has the board to itself."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from pytest_edgeperf.agent.effort import has_time_for_another
from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.lengths import CAPTURE_US, MOST_ROUNDS, alone_plan
from pytest_edgeperf.profile.metric import LOAD_TIME
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.schedule.body import Body
from pytest_edgeperf.schedule.scheduler import pursue
from pytest_edgeperf.schedule.schedules import Batch, RoundSet
from pytest_edgeperf.schedule.sides import Side

_Outcome = TypeVar("_Outcome")


def capture(executor: Executor) -> Body:
    """Run the rounds that a request asks for, or else those that take next to no time."""
    if executor.uses_board:
        activity = f"profiling {executor.title}"
    else:
        activity = f"compiling {executor.request.model.name}"
    most_us = None if executor.capture_rounds else CAPTURE_US
    usual_rounds = 1 if executor.request.rate else MOST_ROUNDS
    batch = Batch(
        [alone_plan(executor.request)] * (executor.capture_rounds or usual_rounds), most_us
    )
    goal = _Rounds(batch, lambda rounds: Body(executor, rounds))
    sustained = executor.request.duration is not None
    return pursue([Side(executor)], lambda _: goal, activity, sustained=sustained)


def grow(body: Body, plan: SetPlan, purpose: str) -> None:
    """Add one round to a body. `purpose` says for progress what it is needed for."""
    goal = _Rounds(Batch([plan], identifies=False), body.add)
    pursue([Side(body.executor)], lambda _: goal, f"profiling {body.executor.title} for {purpose}")


class _Rounds(Generic[_Outcome]):
    def __init__(self, batch: Batch, finish: Callable[[list[Profile]], _Outcome]) -> None:
        self._batch = batch
        self._finish = finish
        self._rounds: list[Profile] = []

    def next_batch(self) -> Batch | None:
        if not self._rounds:
            return self._batch
        plans = self._batch.plans[len(self._rounds) :]
        most_us = self._batch.most_us
        if most_us is not None:
            spent_us = sum(map(own_time, self._rounds))
            if not has_time_for_another(len(self._rounds), spent_us, most_us):
                return None
        # Only the first command runs several rounds. If it did not, none can.
        return Batch(plans[:1]) if plans else None

    def add(self, sets: Sequence[RoundSet]) -> None:
        self._rounds += [only_round for (only_round,) in sets]

    def outcome(self) -> _Outcome:
        return self._finish(self._rounds)

    def progress(self) -> str | None:
        if not self._rounds:
            # The first command may run all of the rounds.
            return None
        return f"round {len(self._rounds) + 1} of at most {len(self._batch.plans)}"

    def so_far(self) -> None:
        return None


def own_time(one_round: Profile) -> float:
    """Add up the microseconds of a round's loads and timed inferences, as far as it tells them."""
    if one_round.unit != "us":
        return 0.0
    load_time = one_round.samples_of(LOAD_TIME)
    time = 2 * load_time.statistic("mean") if load_time else 0.0
    for samples in {one_round.total, one_round.traced_total}:
        if samples:
            period_us = 1e6 / one_round.rate if one_round.rate else 0
            time += max(samples.statistic("mean"), period_us) * (samples.held("n") or 1)
    return time
