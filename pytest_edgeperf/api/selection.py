"""The things that take budgets: a figure of the whole model, and a selection of its ops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.budget import (
    AT_LEAST,
    COUNTS,
    Budget,
    CountLimit,
    Limit,
    Outcome,
    read_budgets,
)
from pytest_edgeperf.profile.metric import TOTAL
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import SPREAD
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats
from pytest_edgeperf.profile.selector import Selector
from pytest_edgeperf.profile.subjects import OneOp, Query, Subject, WholeModel
from pytest_edgeperf.profile.table import costliest, placed, slowest


class Distribution:
    """The samples of one thing, which can be read and held to a budget."""

    def __init__(self, subject: Subject, checks: Checks, phase: str | None = None) -> None:
        self._subject = subject
        self._checks = checks
        self._phase = phase
        self._profile = checks.in_phase(phase)
        self._title = placed(str(subject), phase)
        self._metric = subject.metric if isinstance(subject, WholeModel) else None
        self._unit = (self._metric and self._metric.unit) or checks.profile.unit

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._title}>"

    @property
    def samples(self) -> list[Floats]:
        """For each round, the value in each inference; NaN where none of the ops ran."""
        return self._subject.find(self._profile)[0].rounds

    def _statistic(self, name: str) -> Quantity:
        profile = self._profile
        samples, ops = self._subject.find(profile)
        if name == AT_LEAST:
            name = "median" if samples.stated is None else "mean"
        estimated = not profile.exact and any(op.basis == "estimated" for op in ops)
        if name in SPREAD and estimated:
            instead = "mean" if profile.averaged else "median"
            raise CheckFailed(f"{self._subject} is estimated, so it has no {name}: use {instead}")
        if name != "share":
            if (value := samples.held(name)) is None:
                raise CheckFailed(
                    f"this trace holds only averages for {self._subject}, so it has no {name}: "
                    "use mean"
                )
            return Quantity(value, self._unit)
        if not ops:
            raise CheckFailed(f"{self._subject} has no share: that is for selections of ops")
        if (share := profile.share(samples)) is None:
            raise CheckFailed("this trace has no total to take a share of")
        return Quantity(share, "%")

    @property
    def mean(self) -> Quantity:
        return self._statistic("mean")

    @property
    def median(self) -> Quantity:
        return self._statistic("median")

    @property
    def p90(self) -> Quantity:
        return self._statistic("p90")

    @property
    def p95(self) -> Quantity:
        return self._statistic("p95")

    @property
    def p99(self) -> Quantity:
        return self._statistic("p99")

    @property
    def min(self) -> Quantity:
        return self._statistic("min")

    @property
    def max(self) -> Quantity:
        return self._statistic("max")

    @property
    def share(self) -> Quantity:
        return self._statistic("share")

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
        """Fail unless every limit holds. `partial` accepts a time that is only known in part."""
        times = {"mean": mean, "median": median, "p90": p90, "p95": p95, "p99": p99, "max": max}
        limits = {
            **times,
            "share": share,
            "max_count": max_count,
            "count": count,
            AT_LEAST: at_least,
        }
        with self._checks.checking():
            is_rate = bool(self._metric and self._metric.better == "higher")
            if any(own is not None for key, own in limits.items() if (key == AT_LEAST) != is_rate):
                raise CheckFailed(
                    f"more is better for {self._title}, so its only limit is at_least="
                    if is_rate
                    else f"at_least= is for rates: give {self._title} a limit such as median="
                )
            budgets = read_budgets(limits, self._unit, self._checks.board)
            profile = self._profile
            profile.check_whole()
            if self._metric is TOTAL and profile.left_out and not partial:
                raise CheckFailed(
                    f"the total leaves out {profile.left_out}. "
                    "Pass partial=True to budget the known part."
                )
            if misses := self._hold(budgets, partial):
                raise CheckFailed(self._explain(misses))

    def _hold(self, budgets: list[Budget], partial: bool) -> list[Outcome]:
        outcomes = [self._outcome(budget) for budget in budgets]
        self._checks.outcomes += outcomes
        return [outcome for outcome in outcomes if not outcome.passed]

    def _outcome(self, budget: Budget) -> Outcome:
        if budget.statistic in COUNTS:
            raise CheckFailed(f"{self._subject} has no count: that is for selections of ops")
        outcome = Outcome(self._title, budget, self._statistic(budget.statistic))
        # A baseline keeps only the times of warm inferences, so it can vouch for no others.
        warm = budget.limit.unit == "us" and self._metric in (None, TOTAL)
        baseline = self._checks.baseline
        if warm and baseline and baseline.executor and baseline.claim():
            if baseline.updating:
                baseline.stage(Tolerances())
            elif not outcome.passed:
                baseline.comparer.rule_out_slow_board(outcome, self._subject, self._phase)
        if outcome.passed:
            return outcome
        profile = self._profile
        ops = self._subject.find(profile)[1] or self._culprits()
        return replace(outcome, culprit=costliest(profile.leaves(ops)))

    def _culprits(self) -> Sequence[Op]:
        phase = self._metric and self._metric.phase
        if self._metric is TOTAL or phase:
            return [op for op in self._profile.children[None] if phase in (None, op.phase)]
        return []

    def _explain(self, misses: list[Outcome]) -> str:
        lines = [f"{miss} on {self._checks.board}" for miss in misses[:10]]
        lines += [f"and {len(misses) - 10} more"] if misses[10:] else []
        if culprits := self._culprits():
            lines += ["", slowest(self._profile, culprits)]
        return "\n".join(lines)


class Selection(Distribution):
    """Ops, summed per inference."""

    def __init__(self, query: Query, checks: Checks, phase: str | None = None) -> None:
        super().__init__(query, checks, phase)
        self._query = query

    @property
    def ops(self) -> list[Op]:
        return self._query.ops(self._profile)

    @property
    def count(self) -> int:
        return len(self.ops)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Op]:
        return iter(self.ops)

    def each(self) -> "Selection":
        """The same ops, with limits applied to every one on its own."""
        return Selection(replace(self._query, each=True), self._checks, self._phase)

    def _hold(self, budgets: list[Budget], partial: bool) -> list[Outcome]:
        if partial and not self._query.partial:
            lenient = Selection(replace(self._query, partial=True), self._checks, self._phase)
            return lenient._hold(budgets, partial)
        if not self._query.each:
            return super()._hold(budgets, partial)
        misses = super()._hold([b for b in budgets if b.statistic in COUNTS], partial)
        for budget in (budget for budget in budgets if budget.statistic not in COUNTS):
            outcomes = [
                Distribution(OneOp(op), self._checks, self._phase)._outcome(budget)
                for op in self._query.timed(self._profile)
            ]
            outcomes.sort(key=lambda outcome: -outcome.measured.value)
            self._checks.outcomes.append(replace(outcomes[0], subject=self._title))
            misses += [outcome for outcome in outcomes if not outcome.passed]
        return misses

    def _outcome(self, budget: Budget) -> Outcome:
        if budget.statistic not in COUNTS:
            return super()._outcome(budget)
        selector, profile = self._query.selector, self._profile
        # An upper limit on something that is not there at all could never fail.
        absent = selector.kind and not Query(Selector(selector.kind)).ops(profile)
        match = selector.apply(profile)
        if match.hidden or match.doubtful or (absent and budget.limit.value):
            self._query.timed(profile)
        return Outcome(self._title, budget, Quantity(self.count, "ops"))

    def _culprits(self) -> Sequence[Op]:
        return self.ops
