"""The goal of a comparison: fresh pairs of processes, until the verdict is clear."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.judge import judge, within
from pytest_edgeperf.compare.message import change_in_words, explain
from pytest_edgeperf.compare.risks import LOOKS, LOOKS_IN_TURNS
from pytest_edgeperf.compare.rounds import RoundStats, RunningStats, Series, Totals
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.compare.turns import Turns, paired_totals
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.schedule.schedules import Batch, RoundSet, Schedule, Style

#: No further pairs are started after this many seconds, once there are enough for a first look.
TIME_LIMIT = 900.0
#: Once the verdict is clear, the seconds that the total's change gets to be known as well.
ALLOWANCE = 5.0
#: For each schedule, the numbers of pairs at which the figures are judged.
LOOKS_BY_STYLE = {Style.TURNS: LOOKS_IN_TURNS, Style.WHOLE_ROUNDS: LOOKS, Style.BLOCKS: (6, 22, 90)}

# Pairs that take less are cheap beside starting a command, so the first look is at more of them.
_QUICK_SECONDS = 0.3
# If the candidate's own processes differ by this factor, some may be slow: it gets this many pairs.
_UNEVEN = 1.4
_PAIRS_IF_UNEVEN = 12
# Unless a test judges them, only this many pairs measure load time, first inference and memory.
_TIMED_STARTS = 4
# A guess at what a side costs in a set of turns, and at what the set costs besides.
_INFERENCES_OF_SIDE = 20
_SECONDS_OF_START = 0.1


class _TurnCounts(NamedTuple):
    untraced: int
    traced: int


# A verdict that is still open after the early pairs needs more precise ones.
_EARLY_PAIRS = 12
_EARLY_TURNS = _TurnCounts(untraced=4, traced=2)
_EARLY_TURNS_IF_QUICK = _TurnCounts(untraced=8, traced=2)
_LATE_TURNS = _TurnCounts(untraced=12, traced=4)


@dataclass(frozen=True)
class Question:
    """What a comparison is to find out, and what is known before it starts."""

    tolerances: Tolerances
    #: What the capture of the new side gave.
    captured: RoundStats
    #: How many iterations a whole round has.
    iterations: int | None
    seconds: float = TIME_LIMIT

    def judges_metric_of(self, moment: str) -> bool:
        """Tell whether a metric that is measured at this moment can fail the comparison."""
        return any(metric.measured_in == moment for metric in self.tolerances.judged(self.captured))


class Paired(NamedTuple):
    comparison: Comparison
    #: What the old side gave in the pairs.
    reference_now: RoundStats


def guess_seconds_of_set(inference_us: float, side_count: int) -> float:
    return _SECONDS_OF_START + side_count * _INFERENCES_OF_SIDE * inference_us / 1e6


@dataclass
class _Tally:
    """One side's figures, and its rounds since the last look."""

    executor: Executor
    stats: RunningStats = field(default_factory=RunningStats)
    profiles: list[Profile] = field(default_factory=list)
    #: For rounds that took turns, the figures of their totals.
    totals: list[Totals] = field(default_factory=list)

    def take_stock(self) -> RoundStats:
        """Return the figures of all rounds so far."""
        profiles = list(map(self.executor.with_model_size, self.profiles))
        stats = self.stats.add(profiles, self.totals)
        self.profiles = []
        self.totals = []
        return stats


class Verdict:
    """Gathers pairs, judges them at set looks, and stops once more could change nothing."""

    def __init__(self, question: Question, schedule: Schedule) -> None:
        self._question = question
        self._schedule = schedule
        self._in_turns = schedule.style is Style.TURNS
        self._before = _Tally(schedule.sides[0].executor)
        self._after = _Tally(schedule.sides[1].executor)
        self._pairs = 0
        self._incidents: list[str] = []
        self._latest: Paired | None = None
        self._is_done = False
        self._time_limit = time.monotonic() + question.seconds
        #: The time limit, or less once only the total's change is still open.
        self._deadline = self._time_limit

        totals = question.captured.total
        self._seconds_of_set = guess_seconds_of_set(float(np.median(totals.median)), 2)
        self._is_quick = self._in_turns and self._seconds_of_set < _QUICK_SECONDS
        self._looks = LOOKS_BY_STYLE[schedule.style]
        if self._is_quick:
            self._looks = self._looks[1:]
        is_uneven = totals.low.max() > _UNEVEN * totals.low.min()
        self._fewest_pairs = _PAIRS_IF_UNEVEN if self._in_turns and is_uneven else 0

    def next_batch(self) -> Batch | None:
        if self._is_done:
            return None
        look = self._next_look()
        return Batch(
            most=look - self._pairs,
            seconds=self._deadline - time.monotonic(),
            iterations=self._question.iterations,
            plans=[self._plan_of_pair(index) for index in range(self._pairs, look)],
            seconds_of_set=self._seconds_of_set,
        )

    def add(self, sets: Sequence[RoundSet]) -> None:
        look = self._next_look()
        for before, after in sets:
            assert before.profile
            assert after.profile
            self._incidents += (*before.profile.incidents, *after.profile.incidents)
            self._before.profiles.append(before.profile)
            self._after.profiles.append(after.profile)
            if before.turns and after.turns:
                totals_before, totals_after = _totals_by_phase(before.turns, after.turns)
                self._before.totals.append(totals_before)
                self._after.totals.append(totals_after)
            self._pairs += 1
        is_late = self._pairs >= self._looks[0] and time.monotonic() > self._deadline
        if self._pairs >= look or is_late:
            self._is_done = self._is_final(self._judge(), is_late)

    def outcome(self) -> Paired:
        assert self._latest
        return self._latest

    def progress(self) -> str:
        status = f"{self._pairs} of at most {self._looks[-1]} pairs done"
        if self._latest and self._latest.comparison.total:
            status += f", total so far {change_in_words(self._latest.comparison.total)}"
        return status

    def so_far(self) -> str:
        unjudged = len(self._before.profiles)
        if self._pairs > 1 and unjudged > 0 and unjudged == len(self._after.profiles):
            self._judge()
        if self._latest is None:
            return "Too few pairs had run to say anything."
        board = self._after.executor.board.name
        return f"This is no verdict yet:\n{explain(self._latest.comparison, board)}"

    def _next_look(self) -> int:
        return min(look for look in self._looks if look > self._pairs)

    def _plan_of_pair(self, index: int) -> SetPlan:
        if index >= _EARLY_PAIRS:
            counts = _LATE_TURNS
        elif self._is_quick:
            counts = _EARLY_TURNS_IF_QUICK
        else:
            counts = _EARLY_TURNS
        suspects_stalls = self._latest is not None and self._latest.comparison.stalls_suspected
        judges_start = self._question.judges_metric_of("process start")
        return {
            "untraced_turns": counts.untraced,
            "traced_turns": counts.traced,
            # The first pair is long enough to meet a stall. If there may be one, they all are.
            "long_untraced": index == 0 or suspects_stalls,
            "long_traced": suspects_stalls,
            "timed_start": judges_start or index < _TIMED_STARTS,
        }

    def _judge(self) -> Comparison:
        before = self._before.take_stock()
        after = self._after.take_stock()
        tolerances = self._question.tolerances
        comparison = judge(before, after, tolerances, paired=True, turns=self._in_turns)
        notes = dict.fromkeys([*self._schedule.notes, *self._incidents])
        comparison = replace(comparison, notes=(*comparison.notes, *notes))
        self._latest = Paired(comparison, before)
        return comparison

    def _is_final(self, comparison: Comparison, is_late: bool) -> bool:
        """Decide whether to stop at this look, and if not, set the deadline for the next."""
        if self._pairs == self._looks[-1] or time.monotonic() > self._time_limit:
            return True
        if is_late and comparison.settled:
            return True
        if comparison.verdict != REGRESSED and self._pairs < self._fewest_pairs:
            return False
        if not comparison.settled:
            # A verdict that is in doubt again gets the full time.
            self._deadline = self._time_limit
            return False
        self._deadline = min(self._deadline, time.monotonic() + ALLOWANCE)
        return within(comparison.total, self._question.tolerances)


def _totals_by_phase(
    before: Mapping[str | None, Turns], after: Mapping[str | None, Turns]
) -> tuple[Totals, Totals]:
    """Work out both sides' figures for each phase. One that the other lacks stands by itself."""
    totals_before: dict[str | None, Series] = {}
    totals_after: dict[str | None, Series] = {}
    for phase, turns in before.items():
        totals_before[phase], _ = paired_totals(turns, after.get(phase, turns))
    for phase, turns in after.items():
        _, totals_after[phase] = paired_totals(before.get(phase, turns), turns)
    return totals_before, totals_after
