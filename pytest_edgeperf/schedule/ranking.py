"""The goal of a ranking: sets of rounds of all variants, until their order is clear."""

import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.compare.ranking import Place, places
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.turns import Turns, paired_totals
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.schedule.schedules import Batch, RoundSet, Schedule

# The numbers of sets at which the order is judged.
_LOOKS = (6, 10, 16, 24, 36)
# No further look is begun once this many seconds have gone.
_SECONDS = 60
# Only the totals count, so nothing is traced.
_PLAN: SetPlan = {
    "untraced_turns": 8,
    "traced_turns": 0,
    "long_untraced": False,
    "long_traced": False,
    "timed_start": False,
}


class Ranked(NamedTuple):
    #: The fastest first.
    places: list[Place]
    #: On how they were measured.
    notes: list[str]


class Order:
    """Gathers sets, and stops once more of them could split no tie."""

    def __init__(
        self, names: Sequence[str], tolerance: float, seconds_of_set: float, schedule: Schedule
    ) -> None:
        self._names = names
        self._tolerance = tolerance
        self._seconds_of_set = seconds_of_set
        self._schedule = schedule
        self._deadline = time.monotonic() + _SECONDS
        #: For each set, the median time of each variant.
        self._medians: list[list[float]] = []
        #: For each two variants, their fastest times in each set.
        self._fastest: dict[tuple[int, int], list[list[float]]] = defaultdict(list)
        self._places: list[Place] = []
        self._is_settled = False
        self._is_done = False

    def next_batch(self) -> Batch | None:
        if self._is_done:
            return None
        done = len(self._medians)
        missing = min(look for look in _LOOKS if look > done) - done
        return Batch(missing, plans=[_PLAN] * missing, seconds_of_set=self._seconds_of_set)

    def add(self, sets: Sequence[RoundSet]) -> None:
        for rounds in sets:
            turns = [variant.turns[None] for variant in rounds if variant.turns]
            if turns:
                self._add_turns(turns)
            else:
                self._add_whole_rounds([variant.profile for variant in rounds if variant.profile])
        if len(self._medians) not in _LOOKS:
            return
        medians = np.array(self._medians).T
        fastest = {pair: np.array(times).T for pair, times in self._fastest.items()}
        self._places, self._is_settled = places(self._names, medians, fastest, self._tolerance)
        is_last_look = len(self._medians) == _LOOKS[-1] or time.monotonic() > self._deadline
        self._is_done = self._is_settled or is_last_look

    def outcome(self) -> Ranked:
        notes = list(dict.fromkeys(self._schedule.notes))
        if not self._is_settled:
            notes.append("Some ties may be differences that the board's noise hid.")
        return Ranked(self._places, notes)

    def progress(self) -> str:
        return f"{len(self._medians)} of at most {_LOOKS[-1]} rounds done"

    def so_far(self) -> None:
        return None

    def _add_turns(self, variants: Sequence[Turns]) -> None:
        self._medians.append([float(np.median(turns.typical)) for turns in variants])
        for first, second in itertools.combinations(range(len(variants)), 2):
            both = paired_totals(variants[first], variants[second])
            self._fastest[first, second].append([float(series.low[0]) for series in both])

    def _add_whole_rounds(self, variants: Sequence[Profile]) -> None:
        totals = [RoundStats.of(profile).total for profile in variants]
        self._medians.append([float(series.median[0]) for series in totals])
        for first, second in itertools.combinations(range(len(variants)), 2):
            both = (totals[first], totals[second])
            self._fastest[first, second].append([float(series.low[0]) for series in both])
