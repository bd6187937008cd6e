"""How long each pair of a comparison runs, and how many pairs it takes at the least."""

import functools
from dataclasses import dataclass

from pytest_edgeperf.agent.effort import count_for, warmup_for
from pytest_edgeperf.agent.messages import Effort, SetPlan
from pytest_edgeperf.executors.lengths import exactly
from pytest_edgeperf.profile.metric import DECODE_RATE, LOAD_TIME
from pytest_edgeperf.profile.profile import Profile

#: Up to this part of an inference, tracing changes nothing that matters.
CHEAP_TRACING = 0.015

# To meet a stall or a late crash, one process runs this many inferences, if they fit in the time.
_REACH = 48
_REACH_US = 1_500_000
# A quick model's pairs cost little, so it gets enough of them to meet a slow process.
_QUICK_SECONDS = 0.4
_PAIRS_IF_QUICK = 8
_SECONDS_OF_FEWEST_PAIRS = 1.5
# Unless a test judges them, only this many quick pairs measure the start of their processes.
_TIMED_STARTS = 2
# What a pair costs besides its loads and its inferences.
_SECONDS_OF_FORKING = 0.05
_US_OF_READING_AN_OP = 200
# Tracing that adds this part leaves a process slower for good, so it must come after the rest.
_HEAVY_TRACING = 1.0
# More events than this in one trace take longer to read than the precision is worth.
_MOST_EVENTS = 60_000
# With a standard error of this part of the tolerance, one pair can rule out twice the tolerance.
_ERROR_IN_TOLERANCES = 0.4
# From these times on, an inference averages out so much noise that fewer will do.
_SLOW_US = 250_000
_VERY_SLOW_US = 1_000_000
# How long each side of an early pair keeps its pace, over all of its windows.
_PACED_US = 1_000_000


@dataclass(frozen=True)
class PairPlanner:
    #: What is known of the new side so far.
    known: Profile
    #: The number of iterations that the test asks for in each round, if it does.
    iterations: int | None
    in_turns: bool
    #: That of the total, if the pairs are to decide on it.
    tolerance: float | None = None
    #: Whether the load time, the first inference or the memory can fail the comparison.
    judges_start: bool = False

    @property
    def _iteration_us(self) -> float:
        if self.known.unit != "us":
            return 0.0
        return self.known.iteration_us

    @functools.cached_property
    def _events(self) -> float:
        """How many calls of ops a trace has for each iteration."""
        return sum(op.calls for op in self.known.ops)

    @property
    def _overhead_us(self) -> float:
        """A guess at what a process costs besides its inferences: two loads, and its trace."""
        load_time = self.known.samples_of(LOAD_TIME)
        loads_us = 2 * load_time.statistic("median") if load_time else 0.0
        return loads_us + _US_OF_READING_AN_OP * len(self.known.ops)

    @property
    def seconds_of_pair(self) -> float:
        """A guess at what an early pair takes on an idle board."""
        plan = self._plan(length=1, traced_only=False)
        assert plan["untraced"]
        count = 2 + warmup_for(self._iteration_us)
        for effort in (plan["untraced"], plan["traced"]):
            count += count_for(effort, self._iteration_us, self.known.cycle)
        return _SECONDS_OF_FORKING + 2 * (self._overhead_us + count * self._iteration_us) / 1e6

    @property
    def is_quick(self) -> bool:
        return self.seconds_of_pair < _QUICK_SECONDS

    @property
    def fewest_pairs(self) -> int:
        if self.is_quick and self.in_turns:
            return _PAIRS_IF_QUICK
        fitting = int(_SECONDS_OF_FEWEST_PAIRS / self.seconds_of_pair)
        return min(max(fitting, 2 if self.judges_start else 1), _PAIRS_IF_QUICK - 2)

    @property
    def may_trace_all(self) -> bool:
        """Whether traced inferences can serve for the total too, which saves a load and a stint."""
        cost = self.known.tracing_cost
        has_collectors = any(metric.collector for metric in self.known.metrics)
        needs_untraced = self.judges_start or has_collectors or self.is_quick
        return cost is not None and cost <= CHEAP_TRACING and not needs_untraced

    def shortest(self) -> SetPlan:
        """Plan a pair that is only to put figures to a verdict which is certain already."""
        effort = Effort(fewest=2, most=30, microseconds=200_000)
        return _plain_plan(effort, exactly(2))

    def plan(self, index: int, traced_only: bool, suspects_stalls: bool, watched: bool) -> SetPlan:
        """Plan the pair that has this many before it. In a `watched` one, stalls get a chance."""
        # A verdict that is still open after the early pairs needs more precise ones.
        is_late = index >= (12 if self.is_quick else 3)
        plan = self._plan(2 if is_late else 1, traced_only)
        has_heavy_tracing = (self.known.tracing_cost or 0) > _HEAVY_TRACING
        # A process whose start is timed traces last.
        plan["timed_start"] = (
            self.judges_start or has_heavy_tracing or (self.is_quick and index < _TIMED_STARTS)
        )
        if self.iterations:
            return plan
        if self.tolerance:
            plan["wanted_error"] = _ERROR_IN_TOLERANCES * self.tolerance
        reach = Effort(fewest=1, most=_REACH, microseconds=_REACH_US)
        if suspects_stalls:
            count = count_for(reach, self._iteration_us)
            # Traced stalls tell which op has them, which can wait until a second pair agrees.
            if index > 1 or not plan["untraced"]:
                plan["traced"] = self._within_event_limit(_at_least(plan["traced"], count))
            plan["untraced"] = _at_least(plan["untraced"], count) if plan["untraced"] else None
        elif watched:
            plan["watch"] = reach
        return plan

    def _plan(self, length: int, traced_only: bool) -> SetPlan:
        """Plan a pair that is `length` times as long as an early one."""
        if self.iterations:
            for_total = for_ops = exactly(self.iterations)
        else:
            for_total = self._effort_for_total(length)
            for_ops = Effort(
                fewest=length * self._fewest_traced, most=length * 18, microseconds=length * 10_000
            )
            for_ops = self._within_event_limit(for_ops)
        if traced_only:
            return _plain_plan(None, for_total)
        return _plain_plan(for_total, for_ops)

    @property
    def _fewest_traced(self) -> int:
        if self._iteration_us <= _SLOW_US:
            return 3
        # A generation calls each op many times in one iteration.
        return 1 if DECODE_RATE in self.known.metrics else 2

    def _effort_for_total(self, length: int) -> Effort:
        fewest = 6
        if self._iteration_us > _VERY_SLOW_US:
            fewest = 3
        elif self._iteration_us > _SLOW_US:
            fewest = 4
        if self.known.rate:
            return Effort(
                fewest=length * fewest, most=length * 1000, microseconds=length * _PACED_US
            )
        if not self.in_turns:
            return Effort(fewest=fewest, most=30, microseconds=400_000)
        # Beside a long load or a long trace, more inferences cost next to nothing.
        time_us = max(20_000, self._overhead_us / 8)
        return Effort(fewest=length * fewest, most=length * 120, microseconds=length * time_us)

    def _within_event_limit(self, effort: Effort) -> Effort:
        most = min(effort["most"], max(int(_MOST_EVENTS / max(self._events, 1)), 2))
        return {**effort, "fewest": min(effort["fewest"], most), "most": most}


def _plain_plan(untraced: Effort | None, traced: Effort) -> SetPlan:
    return SetPlan(
        untraced=untraced, traced=traced, watch=None, timed_start=False, wanted_error=None
    )


def _at_least(effort: Effort, count: int) -> Effort:
    return {**effort, "fewest": max(effort["fewest"], count), "most": max(effort["most"], count)}
