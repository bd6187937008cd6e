"""The things that take budgets: a figure of the whole model, and a selection of its ops."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.experiment.ledger import Ledger
from pytest_edgeperf.profile.budget import COUNTS, Budget, CountLimit, Limit, Outcome, read_budgets
from pytest_edgeperf.profile.op import DELEGATE_CALL, Op, describe, listed
from pytest_edgeperf.profile.profile import SPREAD, Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats, Samples
from pytest_edgeperf.profile.selector import Selector
from pytest_edgeperf.profile.table import costliest, slowest

#: Finds a figure's samples in a profile, with the ops that they are summed from.
Pick = Callable[[Profile], tuple[Samples, Sequence[Op] | None]]
#: Told of each time limit that is held, with the way to find the same figure in another profile.
Witness = Callable[[Outcome, Pick], None]


class Measure:
    """A figure that can be read, and held to a budget."""

    def __init__(
        self, subject: str, unit: str, ledger: Ledger, witness: Witness, pick: Pick
    ) -> None:
        self._subject = subject
        self._unit = unit
        self._ledger = ledger
        self._witness = witness
        self._pick = pick

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._subject}>"

    @property
    def samples(self) -> list[Floats]:
        """For each round, the value in each inference; NaN where none of the ops ran."""
        return self._pick(self._ledger.profile)[0].rounds

    def _statistic(self, name: str) -> Quantity:
        profile = self._ledger.profile
        samples, ops = self._pick(profile)
        estimated = not profile.exact and any(op.basis == "estimated" for op in ops or ())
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
        if ops is None:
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
        partial: bool = False,
    ) -> None:
        """Fail unless every limit holds. `partial` accepts a time that is only known in part."""
        times = {"mean": mean, "median": median, "p90": p90, "p95": p95, "p99": p99, "max": max}
        limits = {**times, "share": share, "max_count": max_count, "count": count}
        with self._ledger.checking():
            budgets = read_budgets(limits, self._unit, self._ledger.board)
            profile = self._ledger.profile
            profile.check_whole()
            if self._subject == "total" and profile.left_out and not partial:
                raise CheckFailed(
                    f"the total leaves out {profile.left_out}. "
                    "Pass partial=True to budget the known part."
                )
            if misses := self._hold(budgets, partial):
                raise CheckFailed(self._explain(misses))

    def _hold(self, budgets: list[Budget], partial: bool) -> list[Outcome]:
        outcomes = [self._outcome(budget) for budget in budgets]
        self._ledger.outcomes += outcomes
        return [outcome for outcome in outcomes if not outcome.passed]

    def _outcome(self, budget: Budget) -> Outcome:
        if budget.statistic in COUNTS:
            raise CheckFailed(f"{self._subject} has no count: that is for selections of ops")
        outcome = Outcome(self._subject, budget, self._statistic(budget.statistic))
        if budget.limit.unit == "us":
            self._witness(outcome, self._pick)
        if outcome.passed:
            return outcome
        profile = self._ledger.profile
        ops = self._pick(profile)[1] or self._culprits()
        return replace(outcome, culprit=costliest(profile.leaves(ops)))

    def _culprits(self) -> Sequence[Op]:
        return self._ledger.profile.children[None] if self._subject == "total" else []

    def _explain(self, misses: list[Outcome]) -> str:
        lines = [f"{miss} on {self._ledger.board}" for miss in misses[:10]]
        lines += [f"and {len(misses) - 10} more"] if misses[10:] else []
        if culprits := self._culprits():
            lines += ["", slowest(self._ledger.profile, culprits)]
        return "\n".join(lines)


@dataclass(frozen=True)
class Query:
    """A selector, with how its matches are to be taken."""

    selector: Selector
    partial: bool = False
    #: Whether the finest ops count, each by itself, in place of the coarsest.
    each: bool = False

    def ops(self, profile: Profile) -> list[Op]:
        """The matching ops, none of them inside another."""
        found = self.selector.apply(profile).ops
        if self.each:
            parents = {op.parent for op in found}
            return [op for op in found if op.id not in parents]
        ids = {op.id for op in found}
        return [op for op in found if not any(up.id in ids for up in profile.ancestors(op))]

    def timed(self, profile: Profile) -> list[Op]:
        """As `ops`, but raises CheckFailed unless they hold the time that was asked about."""
        ops, hidden = self.ops(profile), self.selector.apply(profile).hidden
        known = [op for op in ops if op.samples]
        if hidden and not (self.partial and known):
            partition = hidden[0][1]
            way = "partial=True to accept the known part, or " if known else ""
            layer = f", layer={hidden[0][0].layer!r}" if hidden[0][0].layer else ""
            name = partition.op if partition.kind == DELEGATE_CALL else "delegate's"
            raise CheckFailed(
                f"{self.selector}: the time of {listed(node for node, _ in hidden)} is hidden in "
                f"a {name} partition: {partition.hidden_because}. "
                f'Use {way}select("{partition.kind}"{layer}) to budget the whole partition.'
            )
        if not ops:
            raise CheckFailed(f"{self.selector} matches no op. {self.selector.near_names(profile)}")
        if len(known) < len(ops) and not (self.partial and known):
            untimed = listed(op for op in ops if not op.samples)
            way = ". Pass partial=True to accept the known part." if known else ""
            raise CheckFailed(f"{self.selector}: the trace holds no time for {untimed}{way}")
        return known

    def __call__(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        ops = self.timed(profile)
        return Samples.summed([op.samples for op in ops if op.samples]), ops


class Selection(Measure):
    """Ops, summed per inference."""

    def __init__(self, query: Query, ledger: Ledger, witness: Witness) -> None:
        subject = f"each of {query.selector}" if query.each else str(query.selector)
        super().__init__(subject, ledger.profile.unit, ledger, witness, query)
        self._query = query

    @property
    def ops(self) -> list[Op]:
        return self._query.ops(self._ledger.profile)

    @property
    def count(self) -> int:
        return len(self.ops)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Op]:
        return iter(self.ops)

    def each(self) -> "Selection":
        """The same ops, with limits applied to every one on its own."""
        return Selection(replace(self._query, each=True), self._ledger, self._witness)

    def _hold(self, budgets: list[Budget], partial: bool) -> list[Outcome]:
        if partial and not self._query.partial:
            lenient = Selection(replace(self._query, partial=True), self._ledger, self._witness)
            return lenient._hold(budgets, partial)
        if not self._query.each:
            return super()._hold(budgets, partial)
        misses = super()._hold([b for b in budgets if b.statistic in COUNTS], partial)
        for budget in (budget for budget in budgets if budget.statistic not in COUNTS):
            outcomes = [
                self._alone(op)._outcome(budget) for op in self._query.timed(self._ledger.profile)
            ]
            outcomes.sort(key=lambda outcome: -outcome.measured.value)
            self._ledger.outcomes.append(replace(outcomes[0], subject=self._subject))
            misses += [outcome for outcome in outcomes if not outcome.passed]
        return misses

    def _alone(self, op: Op) -> Measure:
        def pick(profile: Profile) -> tuple[Samples, Sequence[Op]]:
            twin = profile.by_id.get(op.id)
            if twin is None or twin.samples is None or twin.layer != op.layer:
                raise CheckFailed(f"the model has no {describe(op)}")
            return twin.samples, [twin]

        return Measure(describe(op), self._unit, self._ledger, self._witness, pick)

    def _outcome(self, budget: Budget) -> Outcome:
        if budget.statistic not in COUNTS:
            return super()._outcome(budget)
        selector, profile = self._query.selector, self._ledger.profile
        # An upper limit on something that is not there at all could never fail.
        absent = selector.kind and not Query(Selector(selector.kind)).ops(profile)
        if selector.apply(profile).hidden or (absent and budget.limit.value):
            self._query.timed(profile)
        return Outcome(self._subject, budget, Quantity(self.count, "ops"))

    def _culprits(self) -> Sequence[Op]:
        return self.ops
