"""The turns of one set of programs. All are planned on the host, as a shell can only relay them."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_edgeperf.agent.effort import IF_VERY_QUICK, WARMUP, count_for, warmup_for
from pytest_edgeperf.agent.messages import Effort, SetPlan
from pytest_edgeperf.agent.tally import IF_DISTURBED, MOST_TURNS, MOST_US
from pytest_edgeperf.agent.turn_order import has_single_turns, turns_for
from pytest_edgeperf.executors.lengths import exactly
from pytest_edgeperf.request.request import Request

# What the ratios of neighbouring iterations are taken to scatter by, until a pair has shown it.
USUAL_SCATTER = 0.05
# A program's runtime is unknown, and in ONNX Runtime the second inference of a load is cold too.
_FEWEST_WARMUPS = 1


class Purpose(enum.Enum):
    FIRST = enum.auto()
    WARM_UP = enum.auto()
    TOTAL = enum.auto()
    WARM_UP_OF_TRACER = enum.auto()
    OPS = enum.auto()


@dataclass(frozen=True)
class Order:
    """One turn of one side."""

    place: int
    purpose: Purpose
    #: With a `most` of 0, only the time ends the turn.
    effort: Effort
    period_us: float = 0

    @property
    def is_traced(self) -> bool:
        return self.purpose in (Purpose.WARM_UP_OF_TRACER, Purpose.OPS)

    @property
    def words(self) -> str:
        """What follows "run" in the line that the program gets."""
        effort = self.effort
        nanoseconds = [round(1000 * time) for time in (effort["microseconds"], self.period_us)]
        numbers = [effort["fewest"], effort["most"], *nanoseconds, int(self.is_traced)]
        return " ".join(map(str, numbers))


@dataclass(frozen=True)
class SetOfOrders:
    warming: Sequence[Order]
    timed: Sequence[Order]


@dataclass(frozen=True)
class OrderPlanner:
    #: That of each side.
    requests: Sequence[Request]
    #: The time of an iteration, and whether ops may come. Before the first round, neither is known.
    iteration_us: float | None
    may_have_ops: bool
    #: That of the logarithms of the ratios between two sides' neighbouring iterations.
    scatter: float

    def plan(self, plan: SetPlan) -> SetOfOrders:
        for_total = self._precise_enough(plan["untraced"] or plan["traced"], plan["wanted_error"])
        orders = self._stint(Purpose.TOTAL, for_total)
        orders += self._going_on_alone(for_total, plan["watch"])
        for_ops = plan["traced"]
        if plan["watch"] and len(self.requests) > 1:
            # This pair may be the only one, unless noise makes some op look slower in a few turns.
            for_ops = exactly(max(self._count(for_ops), self._count(IF_DISTURBED)))
        return SetOfOrders(self._warming(), orders + self._tracing(for_ops))

    def plan_sustained(self, seconds: float, for_ops: Effort) -> SetOfOrders:
        effort = Effort(fewest=1, most=0, microseconds=1e6 * seconds)
        long_run = Order(0, Purpose.TOTAL, effort, self._period_of(0))
        return SetOfOrders(self._warming(), [long_run, *self._tracing(for_ops)])

    def _period_of(self, place: int) -> float:
        rate = self.requests[place].rate
        return 1e6 / rate if rate else 0

    @property
    def _period_us(self) -> float:
        return max(map(self._period_of, range(len(self.requests))))

    def _count(self, effort: Effort) -> int:
        assert self.iteration_us
        return count_for(effort, max(self.iteration_us, self._period_us))

    def _warming(self) -> list[Order]:
        orders = []
        for place, request in enumerate(self.requests):
            orders.append(Order(place, Purpose.FIRST, exactly(1)))
            count = request.warmup
            if count is None and self.iteration_us:
                count = max(warmup_for(self.iteration_us), _FEWEST_WARMUPS)
            if count != 0:
                orders.append(Order(place, Purpose.WARM_UP, exactly(count) if count else WARMUP))
        return orders

    def _tracing(self, effort: Effort) -> list[Order]:
        if not self.may_have_ops:
            return []
        # A program may load its model again for its profiler.
        places = range(len(self.requests))
        cold = exactly(1 + _FEWEST_WARMUPS)
        warming = [Order(place, Purpose.WARM_UP_OF_TRACER, cold) for place in places]
        return warming + self._stint(Purpose.OPS, effort)

    def _precise_enough(self, effort: Effort, wanted_error: float | None) -> Effort:
        """Give a slow program as many turns as the ratio is likely to need."""
        if not (wanted_error and self.iteration_us):
            return effort
        if not has_single_turns(self.iteration_us, self._period_us):
            return effort
        needed = math.ceil((self.scatter / wanted_error) ** 2)
        allowed = min(MOST_TURNS, int(MOST_US / self.iteration_us))
        return exactly(max(self._count(effort), min(needed, allowed)))

    def _stint(self, purpose: Purpose, effort: Effort) -> list[Order]:
        if len(self.requests) == 1:
            return [Order(0, purpose, effort, self._period_us)]
        assert self.iteration_us
        count = self._count(effort)
        orders = []
        for place, length in turns_for(
            len(self.requests), count, self.iteration_us, self._period_us
        ):
            orders.append(Order(place, purpose, exactly(length), self._period_of(place)))
        return orders

    def _going_on_alone(self, so_far: Effort, watch: Effort | None) -> list[Order]:
        """Have the last side go on, to meet a stall, or because a quick one has hardly begun."""
        may_go_on = len(self.requests) == 1 and so_far["fewest"] < so_far["most"]
        if not (self.iteration_us and (watch or may_go_on)):
            return []
        missing = self._count(watch or IF_VERY_QUICK) - self._count(so_far)
        if missing <= 0:
            return []
        last = len(self.requests) - 1
        return [Order(last, Purpose.TOTAL, exactly(missing), self._period_of(last))]
