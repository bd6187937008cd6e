"""Adds cold starts to the rounds of the sides that ask for them."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace

from pytest_edgeperf.agent.messages import ColdStart
from pytest_edgeperf.profile.metric import COLD_START
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.schedule.schedules import RoundSet
from pytest_edgeperf.schedule.sides import Side

STAYED_CACHED = (
    "The model's files could not be taken out of the page cache, so the cold start leaves out "
    "reading them from the disk."
)
# The sets of one command get so many starts between them, as far as those fit in the seconds.
_STARTS = 3
_SECONDS_OF_A_SIDE = 5


def with_cold_starts(sides: Sequence[Side], sets: Sequence[RoundSet]) -> list[RoundSet]:
    """The rounds' own processes have ended by now, and so hold no file in memory."""
    most_starts = max(_STARTS // len(sets), 1)
    completed: list[RoundSet] = []
    for rounds in sets:
        starts = _time_starts(sides, most_starts)
        completed.append(list(map(_with_starts, rounds, starts)))
    return completed


def _time_starts(sides: Sequence[Side], most: int) -> list[list[ColdStart]]:
    starts: list[list[ColdStart]] = [[] for _ in sides]
    order = random.SystemRandom().sample(range(len(sides)), len(sides))
    deadline = time.monotonic() + _SECONDS_OF_A_SIDE * len(sides)
    for _ in range(most):
        for place in order:
            executor = sides[place].executor
            if executor.request.cold and executor.cold_starts:
                with sides[place].running():
                    starts[place].append(executor.cold_starts.cold_start())
        order.reverse()
        if time.monotonic() > deadline:
            break
    return starts


def _with_starts(one_round: Profile, starts: Sequence[ColdStart]) -> Profile:
    if not starts:
        return one_round
    if not all(start["were_evicted"] for start in starts):
        one_round = replace(one_round, notes=(*one_round.notes, STAYED_CACHED))
    times = Samples.of([start["microseconds"] for start in starts])
    return one_round.with_metrics({COLD_START: times})
