"""The samples of one thing, which can be read and held to a budget."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.api.checks import Checks, HeldBudgets
from pytest_edgeperf.compare.tolerances import read_time_limit
from pytest_edgeperf.errors import CheckFailed, UsageError
from pytest_edgeperf.profile.budget import (
    AT_LEAST,
    COUNTS,
    Budget,
    CountLimit,
    Limit,
    Outcome,
    read_budgets,
)
from pytest_edgeperf.profile.memory_growth import MemoryGrowth
from pytest_edgeperf.profile.metric import (
    ACHIEVED_RATE,
    CPU_TIME,
    MEMORY_GROWTH,
    MISSED_DEADLINES,
    TOTAL,
)
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import SPREAD, Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats, Samples
from pytest_edgeperf.profile.subjects import Subject, WholeModel
from pytest_edgeperf.profile.table import costliest, placed, printable, slowest
from pytest_edgeperf.regression.busy_board import sure_misses
from pytest_edgeperf.schedule.capture import grow
from pytest_edgeperf.schedule.growth import (
    FEWEST_INFERENCES,
    SECONDS_FOR_A_TAIL,
    inferences_in,
    plan_for_count,
    plan_for_limit,
    plan_for_waits,
)

_MOST_MISSES_SHOWN = 10
# The duration that is advised for a limit on growth is this many times what would just do.
_SPARE = 1.2


class Distribution:
    """The samples of a metric, or of a selection of ops. Each statistic is a Quantity."""

    def __init__(self, subject: Subject, checks: Checks, phase: str | None = None) -> None:
        self._subject = subject
        self._checks = checks
        self._phase = phase
        self._title = placed(str(subject), phase)
        #: None for ops.
        self._metric = subject.metric if isinstance(subject, WholeModel) else None
        self._unit = checks.profile.unit
        if self._metric and self._metric.unit:
            self._unit = self._metric.unit

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._title}>"

    @property
    def _profile(self) -> Profile:
        return self._checks.in_phase(self._phase)

    @property
    def samples(self) -> list[Floats]:
        """For each round, the value in each inference; NaN where none of the ops ran."""
        samples, _ = self._subject.find(self._profile)
        return samples.rounds

    @property
    def mean(self) -> Quantity:
        return self._statistic("mean")

    @property
    def median(self) -> Quantity:
        return self._statistic("median")

    @property
    def p90(self) -> Quantity:
        return self._tail("p90")

    @property
    def p95(self) -> Quantity:
        return self._tail("p95")

    @property
    def p99(self) -> Quantity:
        return self._tail("p99")

    @property
    def min(self) -> Quantity:
        return self._statistic("min")

    @property
    def max(self) -> Quantity:
        return self._tail("max")

    @property
    def share(self) -> Quantity:
        """The part of an inference that a selection usually takes."""
        _, ops = self._subject.find(self._profile)
        if not ops:
            raise CheckFailed(f"{self._subject} has no share: that is for selections of ops")
        share = self._profile.share(ops)
        if share is None:
            raise CheckFailed("this trace has no total to take a share of")
        return Quantity(share, "%")

    def assert_budget(
        self,
        *,
        mean: Limit = None,
        median: Limit = None,
        p90: Limit = None,
        p95: Limit = None,
        p99: Limit = None,
        max: Limit = None,
        share: Limit = None,
        max_count: CountLimit = None,
        count: CountLimit = None,
        at_least: Limit = None,
        partial: bool = False,
    ) -> None:
        """Fail unless every limit holds.

        A limit is text with a unit, such as "9 ms", or a dict of those by globs of board names.

        Args:
            mean: The most that the mean may be.
            median: The most that the median may be.
            p90: The most that the 90th percentile may be.
            p95: The most that the 95th percentile may be.
            p99: The most that the 99th percentile may be.
            max: The most that any sample may be.
            share: The largest part of an inference that a selection may take, such as "30%".
            max_count: The most ops that a selection may have.
            count: The exact number of ops that a selection must have.
            at_least: The least that the median may be, for a metric in which more is better.
            partial: Accepts a time that is only known in part.
        """
        limits = {
            "mean": mean,
            "median": median,
            "p90": p90,
            "p95": p95,
            "p99": p99,
            "max": max,
            "share": share,
            "max_count": max_count,
            "count": count,
            AT_LEAST: at_least,
        }
        with self._checks.checking():
            self._check_direction(limits)
            of_score = self._metric is not None and self._metric.is_score
            budgets = read_budgets(limits, self._unit, self._checks.board, of_score)
            self._profile.check_whole()
            if self._metric is TOTAL and self._profile.left_out and not partial:
                raise CheckFailed(
                    f"the total leaves out {self._profile.left_out}. "
                    "Pass partial=True to budget the known part."
                )
            subject = self._accepting_parts() if partial else self
            for budget in budgets:
                subject._gather_for(budget)
            self._checks.catch_up()
            self._checks.add_budgets(subject._hold(budgets))

    def _accepting_parts(self) -> "Distribution":
        """Return the same thing, for which a time that is known only in part will do."""
        return self

    def _tail(self, statistic: str) -> Quantity:
        """Read a statistic of the slowest inferences, once there are enough of them."""
        self._gather_for_tail(statistic)
        self._checks.catch_up()
        return self._statistic(statistic)

    def _gather_for(self, budget: Budget) -> None:
        """Measure more for as long as that could change whether a budget is met."""
        body = self._checks.candidate.body
        metric = self._metric
        is_steady = metric is not None and (metric.exact or metric.steady)
        if body is None or is_steady or budget.statistic in COUNTS:
            return
        if metric is None and (plan := plan_for_waits(body)):
            self._grow(plan, f"the budget on {self._title}")
        if budget.statistic == "share":
            return
        if metric == MEMORY_GROWTH:
            self._check_growth_is_resolved(budget.limit)
            return
        if metric == MISSED_DEADLINES:
            # One miss has to be able to show.
            self._gather(math.ceil(100 / (budget.limit.value or 1)), "the missed deadlines")
        if metric in (MISSED_DEADLINES, ACHIEVED_RATE):
            return
        self._gather_for_tail(budget.statistic)
        of_start = metric is not None and metric.measured_in in ("process start", "cold start")
        while plan := plan_for_limit(
            body, self._samples_at_stake(budget), budget.statistic, budget.limit.value, of_start
        ):
            if not self._grow(plan, f"the budget on {self._title}"):
                return

    def _gather_for_tail(self, statistic: str) -> None:
        metric = self._metric
        if metric is None or metric in (TOTAL, CPU_TIME) or metric.phase is not None:
            self._gather(FEWEST_INFERENCES.get(statistic, 0), f"the {statistic} of {self._title}")

    def _gather(self, inferences: int, purpose: str) -> None:
        """Measure until there are so many inferences, or their time is up."""
        body = self._checks.candidate.body
        if body is None:
            return
        seconds = read_time_limit(self._checks.time_limit) or SECONDS_FOR_A_TAIL
        of_ops = self._metric is None
        while plan := plan_for_count(body, self._found_samples(), inferences, of_ops, seconds):
            if not self._grow(plan, purpose):
                return

    def _check_growth_is_resolved(self, limit: Quantity) -> None:
        """Fail if a leak that is over the limit could have gone unseen."""
        measured = self._statistic("max")
        timeline = self._profile.timeline
        resolution = MemoryGrowth.of(timeline).resolution
        if measured > limit or limit.value >= resolution:
            return
        remedy = "set a limit above zero"
        if limit.value:
            seconds = _SPARE * max(timeline[-1].seconds, 1) * resolution / limit.value
            remedy = f'pass duration="{math.ceil(seconds)} s"'
        raise UsageError(
            f"a run of {timeline[-1].seconds:.3g} s cannot tell memory_growth under "
            f"{Quantity(resolution, 'bytes')} for each inference from none, so it cannot hold it "
            f"to {limit}: {remedy}"
        )

    def _grow(self, plan: SetPlan, purpose: str) -> bool:
        """Add a round, and tell whether that brought more samples of this thing."""
        assert self._checks.candidate.body
        count_before = inferences_in(self._found_samples())
        grow(self._checks.candidate.body, plan, printable(purpose))
        return inferences_in(self._found_samples()) > count_before

    def _found_samples(self) -> Samples:
        samples, _ = self._subject.find(self._profile)
        return samples

    def _samples_at_stake(self, budget: Budget) -> Samples:
        """Return the samples that decide whether a budget is met."""
        return self._found_samples()

    def _hold(self, budgets: list[Budget]) -> HeldBudgets:
        outcomes, misses = self._hold_against(budgets)
        if self._metric is None or self._metric is TOTAL or self._metric.phase:
            # A pass can be open too. Under `each`, the misses hold more ops than the outcomes.
            passes = [outcome for outcome in outcomes if outcome.passed]
            misses = sure_misses([*misses, *passes], self._checks.profile, self._checks.board)
        message = self._explain(misses) if misses else None
        return HeldBudgets(outcomes, message, lambda: self._hold(budgets))

    def _check_direction(self, limits: Mapping[str, object]) -> None:
        """Refuse an upper limit where more is better, and a lower one where it is not."""
        given = {name for name, limit in limits.items() if limit is not None}
        more_is_better = self._metric is not None and self._metric.better == "higher"
        if more_is_better and given - {AT_LEAST}:
            raise CheckFailed(f"more is better for {self._title}, so its only limit is at_least=")
        if not more_is_better and AT_LEAST in given:
            raise CheckFailed(
                f"at_least= is for rates and scores: give {self._title} a limit such as median="
            )

    def _statistic(self, name: str) -> Quantity:
        """Return a statistic by the name that a budget has for it, or fail if it is not known."""
        if name == "share":
            return self.share
        profile = self._profile
        samples, ops = self._subject.find(profile)
        if name == AT_LEAST:
            name = "median" if samples.stated is None else "mean"
        is_estimated = not profile.exact and any(op.basis == "estimated" for op in ops)
        if name in SPREAD and is_estimated:
            instead = "mean" if profile.averaged else "median"
            raise CheckFailed(f"{self._subject} is estimated, so it has no {name}: use {instead}")
        value = samples.held(name)
        if value is None:
            raise CheckFailed(
                f"this trace holds only averages for {self._subject}, so it has no {name}: use mean"
            )
        return Quantity(value, self._unit)

    def _hold_against(self, budgets: list[Budget]) -> tuple[list[Outcome], list[Outcome]]:
        """Return the outcome of each budget, and the misses."""
        outcomes = [self._outcome(budget) for budget in budgets]
        return outcomes, [outcome for outcome in outcomes if not outcome.passed]

    def _outcome(self, budget: Budget) -> Outcome:
        if budget.statistic in COUNTS:
            raise CheckFailed(f"{self._subject} has no count: that is for selections of ops")
        outcome = Outcome(self._title, budget, self._statistic(budget.statistic))
        is_time_of_warm_inferences = budget.limit.unit == "us" and self._metric in (None, TOTAL)
        if is_time_of_warm_inferences and self._checks.baseline:
            self._checks.baseline.back_time_budget(outcome, self._subject, self._phase)
        if outcome.passed:
            return outcome
        _, ops = self._subject.find(self._profile)
        suspects = self._profile.leaves(ops or self._suspects())
        return replace(outcome, culprit=costliest(self._profile, suspects))

    def _suspects(self) -> Sequence[Op]:
        """List the ops that a miss may be owed to. Memory and the like have none."""
        top_level = self._profile.children[None]
        if self._metric is TOTAL:
            return top_level
        if self._metric and self._metric.phase:
            return [op for op in top_level if op.phase == self._metric.phase]
        return []

    def _explain(self, misses: list[Outcome]) -> str:
        lines = [f"{miss} on {self._checks.board}" for miss in misses[:_MOST_MISSES_SHOWN]]
        if len(misses) > _MOST_MISSES_SHOWN:
            lines.append(f"and {len(misses) - _MOST_MISSES_SHOWN} more")
        suspects = self._suspects()
        if suspects:
            lines += ["", slowest(self._profile, suspects)]
        return "\n".join(lines)
