"""What a budget is about. Each finds its samples in any profile, today's or the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.layers import common_layer
from pytest_edgeperf.profile.metric import Metric
from pytest_edgeperf.profile.op import DELEGATE_CALL, Op, describe, listed
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.selector import Selector

#: The part of a selection's time that it may be missing.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class WholeModel:
    metric: Metric

    def __str__(self) -> str:
        return self.metric.name

    def find(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        if (samples := profile.samples_of(self.metric)) is None:
            why = " ".join(profile.remarks)
            raise CheckFailed(f"this trace does not hold the {self}. {why}".strip())
        return samples, ()


@dataclass(frozen=True)
class OneOp:
    op: Op

    def __str__(self) -> str:
        return describe(self.op)

    def find(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        twin = profile.by_id.get(self.op.id)
        if twin is None or twin.samples is None or twin.layer != self.op.layer:
            raise CheckFailed(f"the model has no {self}")
        return twin.samples, [twin]


@dataclass(frozen=True)
class Query:
    """A selector, with how its matches are to be taken."""

    selector: Selector
    partial: bool = False
    #: Whether the finest ops count, each by itself, in place of the coarsest.
    each: bool = False

    def __str__(self) -> str:
        return f"each of {self.selector}" if self.each else str(self.selector)

    def ops(self, profile: Profile) -> list[Op]:
        """The matching ops, none of them inside another."""
        return self._apart(self.selector.apply(profile).ops, profile)

    def _apart(self, found: Sequence[Op], profile: Profile) -> list[Op]:
        if self.each:
            parents = {op.parent for op in found}
            return [op for op in found if op.id not in parents]
        ids = {op.id for op in found}
        return [op for op in found if not any(up.id in ids for up in profile.ancestors(op))]

    def timed(self, profile: Profile) -> list[Op]:
        """As `ops`, but raises CheckFailed unless they hold the time that was asked about."""
        match = self.selector.apply(profile)
        ops = self._apart(match.ops, profile)
        known, hidden = [op for op in ops if op.samples], match.hidden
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
        if not (self.partial and known):
            self._check_doubtful(profile, known, match.doubtful)
        if not ops:
            raise CheckFailed(f"{self.selector} matches no op. {self.selector.near_names(profile)}")
        if len(known) < len(ops) and not (self.partial and known):
            untimed = listed(op for op in ops if not op.samples)
            words = [*profile.notes, *["Pass partial=True to accept the known part."] * bool(known)]
            raise CheckFailed(
                f"{self.selector}: the trace holds no time for {untimed}. {' '.join(words)}".strip()
            )
        return known

    def _check_doubtful(self, profile: Profile, known: list[Op], doubtful: Sequence[Op]) -> None:
        unnamed, named = _time(doubtful), _time(known)
        if unnamed > _NEGLIGIBLE * named:
            worst = sorted(doubtful, key=lambda op: -_time([op]))
            kinds = ", ".join(list(dict.fromkeys(op.op for op in worst))[:3])
            module = common_layer([*known, *worst])
            ways = [f"select layer={module!r}, which holds it all"] * bool(module)
            ways += ["pass partial=True to accept the known part"] * bool(known)
            raise CheckFailed(
                f"{self.selector} may be missing up to {Quantity(unnamed, profile.unit)}, spent in "
                f"ops whose own layer is not known ({kinds})."
                + (f" You can {' or '.join(ways)}." if ways else "")
            )

    def find(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        ops = self.timed(profile)
        return Samples.summed([op.samples for op in ops if op.samples]), ops


def _time(ops: Sequence[Op]) -> float:
    return sum(op.samples.statistic("median") for op in ops if op.samples)


#: `find` gives its samples, and the ops that they are summed from.
Subject = WholeModel | OneOp | Query
