"""The goal of a ranking: sets of rounds of all variants, until their order is clear."""

import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_edgeperf.agent.messages import Effort, SetPlan
from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.ranking import Place, places
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.compare.turns import ratio_in_turns
from pytest_edgeperf.executors.lengths import exactly
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.schedule.schedules import Batch, RoundSet, Schedule, Style

# The numbers of sets at which the order is judged. Sets that take long get the early look too.
_LOOKS = (6, 10, 16, 24, 36)
_EARLY_LOOK = 3
_LONG_SET_SECONDS = 1.0
# No further look is begun once this many seconds have gone.
_SECONDS = 60
_PLAN = SetPlan(
    untraced=Effort(fewest=6, most=120, microseconds=50_000),
    traced=exactly(2),
    watch=None,
    timed_start=False,
    wanted_error=None,
)


class Ranked(NamedTuple):
    #: The fastest first.
    places: list[Place]
    #: On how they were measured.
    notes: list[str]
    #: The rounds of each variant, in the order in which the variants were given.
    rounds: Sequence[Sequence[Profile]] = ()


class Order:
    """Gathers sets, and stops once more of them could split no tie."""

    def __init__(
        self, names: Sequence[str], tolerance: float, seconds_of_set: float, schedule: Schedule
    ) -> None:
        self._names = names
        self._tolerance = tolerance
        self._seconds_of_set = seconds_of_set
        self._schedule = schedule
        # By the clock, each inference meets other processes by itself. Only the fastest are alike.
        by_the_clock = any(side.executor.request.by_the_clock for side in schedule.sides)
        self._in_turns = schedule.style is Style.TURNS and not by_the_clock
        looks_early = self._in_turns and seconds_of_set > _LONG_SET_SECONDS
        self._looks = (_EARLY_LOOK, *_LOOKS) if looks_early else _LOOKS
        self._deadline = time.monotonic() + _SECONDS
        self._rounds: list[list[Profile]] = [[] for _ in names]
        #: For each two variants, a figure of each in every set. Those two are in the set's ratio.
        self._figures: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
        self._errors: list[float] = []
        self._places: list[Place] = []
        self._is_settled = False
        self._is_done = False

    @property
    def _sets(self) -> int:
        return len(self._rounds[0])

    def next_batch(self) -> Batch | None:
        if self._is_done:
            return None
        missing = min(look for look in self._looks if look > self._sets) - self._sets
        return Batch([_PLAN] * missing, seconds_of_set=self._seconds_of_set)

    def add(self, sets: Sequence[RoundSet]) -> None:
        for rounds in sets:
            self._add_set(rounds)
        if self._sets not in self._looks:
            return
        variants = [
            join_rounds(rounds).at_clock(side.clock)
            for side, rounds in zip(self._schedule.sides, self._rounds, strict=True)
        ]
        scatter = risks.SCATTER_OF_WHOLE_ROUNDS
        if self._in_turns:
            scatter = float(np.hypot(risks.SCATTER_IN_TURNS, np.mean(self._errors)))
        self._places, self._is_settled = places(
            dict(zip(self._names, map(RoundStats.of, variants), strict=True)),
            {pair: np.array(figures).T for pair, figures in self._figures.items()},
            self._tolerance,
            Sitting(self._sets, self._in_turns).prior(scatter),
        )
        is_last_look = self._sets == self._looks[-1] or time.monotonic() > self._deadline
        self._is_done = self._is_settled or is_last_look

    def outcome(self) -> Ranked:
        notes = list(self._schedule.notes)
        for one_round in itertools.chain(*self._rounds):
            notes += one_round.incidents
        if not self._is_settled:
            notes.append("Some ties may be differences that the board's noise hid.")
        return Ranked(self._places, list(dict.fromkeys(notes)), self._rounds)

    def progress(self) -> str:
        return f"{self._sets} of at most {self._looks[-1]} rounds done"

    def so_far(self) -> None:
        return None

    def _add_set(self, rounds: RoundSet) -> None:
        for so_far, one_round in zip(self._rounds, rounds, strict=True):
            so_far.append(one_round)
        timed = [
            one_round.at_clock(side.clock)
            for side, one_round in zip(self._schedule.sides, rounds, strict=True)
        ]
        lows = [float(RoundStats.of(one_round).total.low[0]) for one_round in timed]
        cycle = max(one_round.cycle for one_round in timed)
        for first, second in itertools.combinations(range(len(timed)), 2):
            one = timed[first].total
            other = timed[second].total
            if self._in_turns and one and other:
                ratio = ratio_in_turns(one.values, other.values, cycle)
                self._errors.append(ratio.error)
                slower = lows[first] * float(np.exp(ratio.estimate))
                self._figures[first, second].append((lows[first], slower))
            else:
                self._figures[first, second].append((lows[first], lows[second]))
