"""The goal of a comparison: fresh pairs of processes, until more could not change its outcome."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.foresight import Foresight
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.message import change_in_words, explain
from pytest_edgeperf.compare.metrics import question_on
from pytest_edgeperf.compare.risks import (
    LOOKS,
    LOOKS_IN_TURNS,
    PAIRS_TO_CONFIRM,
    PAIRS_TO_CONFIRM_A_CAUSE,
)
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.compare.turns import stats_in_turns
from pytest_edgeperf.profile.corrections import as_live
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.metric import COLD_START, LOAD_TIME, PEAK_MEMORY
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.schedule.pairs import CHEAP_TRACING, PairPlanner
from pytest_edgeperf.schedule.schedules import Batch, RoundSet, Schedule, Style
from pytest_edgeperf.schedule.sides import Side
from pytest_edgeperf.schedule.start import start_looks_worse

#: For each schedule, the numbers of pairs at which the figures are judged.
LOOKS_BY_STYLE = {Style.TURNS: LOOKS_IN_TURNS, Style.WHOLE_ROUNDS: LOOKS, Style.BLOCKS: (6, 22, 90)}

# By default a comparison gets these seconds, and the time of so many pairs besides.
_BASE_SECONDS = 120.0
_PAIRS_IN_TIME_LIMIT = 30
# A layer that only looks slower gets this part of the time limit, or as many pairs as confirm one.
_PART_FOR_LAYERS = 0.15
# If the candidate's own processes differ by this factor, some may be slow: it gets this many pairs.
_UNEVEN = 1.4
_PAIRS_IF_UNEVEN = 12


@dataclass(frozen=True)
class Question:
    """What a comparison is to find out, and what is known before it starts."""

    tolerances: Tolerances
    #: The new side's profile so far, and its figures.
    known: Profile
    captured: RoundStats
    #: What that shows already, beside the old side's own capture.
    foresight: Foresight

    def judges_metric_of(self, moment: str) -> bool:
        """Tell whether a metric that is measured at this moment was given a tolerance."""
        metrics = self.tolerances.asked_for(self.captured)
        return any(metric.measured_in == moment for metric in metrics)


class Paired(NamedTuple):
    comparison: Comparison
    #: What the old side gave in the pairs.
    reference_now: RoundStats
    #: The rounds of the old side and of the new one.
    rounds: tuple[Sequence[Profile], Sequence[Profile]] = ((), ())


class Verdict:
    """Gathers pairs, judges them at set looks, and stops once more could change nothing."""

    def __init__(self, question: Question, schedule: Schedule) -> None:
        self._question = question
        self._schedule = schedule
        self._in_turns = schedule.style is Style.TURNS
        request = schedule.sides[1].executor.request
        #: If so, the time that other processes took is only noise. If not, it may be the change.
        self._has_same_neighbours = schedule.sides[0].executor.request.has_neighbours_of(request)
        self._planner = PairPlanner(
            question.known,
            request.iterations,
            self._in_turns,
            question.tolerances.total,
            judges_start=question.judges_metric_of("process start"),
        )
        self._traces_all = self._in_turns and self._planner.may_trace_all
        self._before: list[Profile] = []
        self._after: list[Profile] = []
        self._latest: Paired | None = None
        self._is_done = False

        self._seconds_of_pair = self._planner.seconds_of_pair
        if question.judges_metric_of("sustained run"):
            self._seconds_of_pair += 2 * (request.duration or 0)
        if cold_start := question.known.samples_of(COLD_START):
            self._seconds_of_pair += 2 * cold_start.statistic("median") / 1e6
        default_limit = _BASE_SECONDS + _PAIRS_IN_TIME_LIMIT * self._seconds_of_pair
        self._time_limit = question.tolerances.time_limit or default_limit
        self._start = time.monotonic()

        foresight = question.foresight
        fewest_pairs = 1 if foresight.has_lost_placement else self._planner.fewest_pairs
        # A model that is about to fail need not be watched for stalls, unless it then passes.
        expects_failure = foresight.has_lost_placement or bool(foresight.ops_with_more_work)
        self._watched_pair = 1 if expects_failure else 0
        looks = LOOKS_BY_STYLE[schedule.style] if self._has_same_neighbours else LOOKS
        self._looks = [look for look in looks if look >= fewest_pairs]
        totals = question.captured.total.low
        is_uneven = totals.max() > _UNEVEN * totals.min()
        self._pairs_to_pass = self._watched_pair + 1
        if self._in_turns and is_uneven:
            self._pairs_to_pass = _PAIRS_IF_UNEVEN

    @property
    def _pairs(self) -> int:
        return len(self._after)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._start

    def next_batch(self) -> Batch | None:
        if self._is_done:
            return None
        return Batch(
            plans=[self._plan_of_pair(index) for index in range(self._pairs, self._next_look())],
            seconds=self._time_limit - self._elapsed,
            seconds_of_set=self._seconds_of_pair,
        )

    def add(self, sets: Sequence[RoundSet]) -> None:
        if self._traces_all and not self._pairs and not _is_cheap_to_trace(sets[0][0]):
            # Tracing would count against the old side alone, so the pairs start again.
            self._traces_all = False
            return
        look = self._next_look()
        for before, after in sets:
            self._before.append(before)
            self._after.append(after)
        is_out_of_time = self._elapsed * (1 + 1 / self._pairs) > self._time_limit
        if self._pairs >= look or is_out_of_time:
            comparison = self._judge()
            self._time_starts_if_suspect(comparison)
            is_last_look = is_out_of_time or self._pairs == self._looks[-1]
            self._is_done = is_last_look or self._is_final(comparison)

    def outcome(self) -> Paired:
        assert self._latest
        return self._latest

    def progress(self) -> str:
        status = f"{self._pairs} {'pair' if self._pairs == 1 else 'pairs'} done"
        if self._latest:
            comparison = self._latest.comparison
            if comparison.total:
                status += f", total so far {change_in_words(comparison.total)}"
            if comparison.open_questions:
                status += printable(f"; still open: {', '.join(comparison.open_questions)}")
        return f"{status}; it stops by {self._time_limit:.0f} s"

    def so_far(self) -> str:
        if not self._pairs or len(self._before) != self._pairs:
            return "Too few pairs had run to say anything."
        board = self._schedule.sides[1].executor.board.name
        return f"This is no verdict yet:\n{explain(self._judge(), board)}"

    def _time_starts_if_suspect(self, comparison: Comparison) -> None:
        """Have the further pairs time their start, if the load time or the memory looks worse."""
        if self._planner.judges_start:
            return
        questions = {question_on(metric.name) for metric in (LOAD_TIME, PEAK_MEMORY)}
        is_open = not questions.isdisjoint(comparison.open_questions)
        if is_open or start_looks_worse(self._before, self._after, self._question.tolerances):
            self._planner = replace(self._planner, judges_start=True)
            self._traces_all = False
            self._pairs_to_pass = max(self._pairs_to_pass, self._pairs + PAIRS_TO_CONFIRM_A_CAUSE)

    def _next_look(self) -> int:
        return min(look for look in self._looks if look > self._pairs)

    def _plan_of_pair(self, index: int) -> SetPlan:
        if self._question.foresight.has_lost_placement and index == 0:
            return self._planner.shortest()
        suspects_stalls = self._latest is not None and self._latest.comparison.stalls_suspected
        return self._planner.plan(
            index, self._traces_all, suspects_stalls, watched=index == self._watched_pair
        )

    def _judge(self) -> Comparison:
        old_side, new_side = self._schedule.sides
        before = self._joined(old_side, self._before)
        after = self._joined(new_side, self._after)
        met_same_noise = self._in_turns and self._has_same_neighbours
        if met_same_noise:
            old, new = stats_in_turns(before, after)
        else:
            old, new = RoundStats.of(before), RoundStats.of(after)
        comparison = judge(
            old,
            new,
            self._question.tolerances,
            paired=True,
            turns=met_same_noise,
            foreseen=self._question.foresight.ops_with_more_work,
        )
        notes = dict.fromkeys([*self._schedule.notes, *before.incidents, *after.incidents])
        comparison = replace(comparison, turns=self._in_turns, notes=(*comparison.notes, *notes))
        self._latest = Paired(comparison, old, (self._before, self._after))
        return comparison

    def _joined(self, side: Side, rounds: Sequence[Profile]) -> Profile:
        if self._has_same_neighbours:
            rounds = list(map(_without_others_time, rounds))
        return side.executor.with_model_size(join_rounds(rounds)).at_clock(side.clock)

    def _is_final(self, comparison: Comparison) -> bool:
        if comparison.verdict != REGRESSED and self._pairs < self._pairs_to_pass:
            return False
        if comparison.settled:
            return True
        layers_had_their_chance = (
            self._pairs >= PAIRS_TO_CONFIRM and self._elapsed > _PART_FOR_LAYERS * self._time_limit
        )
        return comparison.only_layers_open and layers_had_their_chance


def _without_others_time(one_round: Profile) -> Profile:
    own = one_round.undisturbed
    if own is None or one_round.timeline:
        return one_round
    # Cold starts were added later, and so was what the board said.
    own = own.with_metrics({COLD_START: one_round.samples_of(COLD_START)})
    return as_live(replace(own, incidents=one_round.incidents))


def _is_cheap_to_trace(one_round: Profile) -> bool:
    # One round's figure is noisy, and a little more than the other side's makes no difference.
    return one_round.tracing_cost is not None and one_round.tracing_cost <= 2 * CHEAP_TRACING
