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
from pytest_edgeperf.profile.selector import Hidden, Selector

# The part of a selection's time that it may be missing.
_NEGLIGIBLE = 0.01
_MOST_OP_NAMES = 3


@dataclass(frozen=True)
class WholeModel:
    """The total, or another metric of the whole model."""

    metric: Metric

    def __str__(self) -> str:
        return self.metric.name

    def find(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        """Return the metric's samples and no ops. Raise CheckFailed if it was not measured."""
        samples = profile.samples_of(self.metric)
        if samples is None and self.metric.needs and profile.is_live:
            raise CheckFailed(f"the {self} was not measured: pass {self.metric.needs} to profile()")
        if samples is None:
            why = " ".join(profile.remarks)
            raise CheckFailed(f"this trace does not hold the {self}. {why}".strip())
        return samples, ()


@dataclass(frozen=True)
class OneOp:
    """A single op, which another profile must have under the same id and layer."""

    op: Op

    def __str__(self) -> str:
        return describe(self.op)

    def find(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        """Return the op's samples and the op. Raise CheckFailed if the profile does not time it."""
        twin = profile.by_id.get(self.op.id)
        if twin is None or twin.samples is None or twin.layer != self.op.layer:
            raise CheckFailed(f"the model has no {self}")
        return twin.samples, [twin]


@dataclass(frozen=True)
class Query:
    """A selector, with how its matches are to be taken."""

    selector: Selector
    #: Whether the ops that have a time will do, though some of what was asked for has none.
    partial: bool = False
    #: Whether the finest ops count, each by itself, in place of the coarsest.
    each: bool = False

    def __str__(self) -> str:
        return f"each of {self.selector}" if self.each else str(self.selector)

    def find(self, profile: Profile) -> tuple[Samples, Sequence[Op]]:
        """Return the summed samples of the ops that `timed` gives, and those ops."""
        ops = self.timed(profile)
        return Samples.summed([op.samples for op in ops if op.samples]), ops

    def ops(self, profile: Profile) -> list[Op]:
        """Return the matching ops, none of them inside another."""
        return self._without_overlap(self.selector.apply(profile).ops, profile)

    def timed(self, profile: Profile) -> list[Op]:
        """Return those of `ops` that have a time. Raise CheckFailed if some time is missing."""
        match = self.selector.apply(profile)
        ops = self._without_overlap(match.ops, profile)
        timed_ops = [op for op in ops if op.samples]
        if self.partial and timed_ops:
            return timed_ops
        self._check_none_hidden(match.hidden, timed_ops)
        self._check_little_in_doubt(match.doubtful, timed_ops, profile)
        if not ops:
            raise CheckFailed(f"{self.selector} matches no op. {self.selector.near_names(profile)}")
        self._check_all_timed(ops, profile)
        return timed_ops

    def _without_overlap(self, ops: Sequence[Op], profile: Profile) -> list[Op]:
        """Keep only the finest or only the coarsest ops, so that no time counts twice."""
        if self.each:
            parents = {op.parent for op in ops}
            return [op for op in ops if op.id not in parents]
        ids = {op.id for op in ops}
        coarsest = []
        for op in ops:
            if not any(ancestor.id in ids for ancestor in profile.ancestors(op)):
                coarsest.append(op)
        return coarsest

    def _check_none_hidden(self, hidden: Sequence[Hidden], timed_ops: Sequence[Op]) -> None:
        """Raise CheckFailed if a node that was asked for is timed only with its partition."""
        if not hidden:
            return
        node, partition = hidden[0]
        names = listed(entry.node for entry in hidden)
        owner = partition.op if partition.kind == DELEGATE_CALL else "delegate's"
        arguments = f'"{partition.kind}"'
        if node.layer:
            arguments += f", layer={node.layer!r}"
        remedy = f"select({arguments}) to budget the whole partition"
        if timed_ops:
            remedy = f"partial=True to accept the known part, or {remedy}"
        raise CheckFailed(
            f"{self.selector}: the time of {names} is hidden in a {owner} partition: "
            f"{partition.hidden_because}. Use {remedy}."
        )

    def _check_little_in_doubt(
        self, doubtful: Sequence[Op], timed_ops: Sequence[Op], profile: Profile
    ) -> None:
        """Raise CheckFailed if ops that may belong to the selection take a notable time."""
        time_in_doubt = _total_time(doubtful)
        if time_in_doubt > _NEGLIGIBLE * _total_time(timed_ops):
            missing = Quantity(time_in_doubt, profile.unit)
            raise CheckFailed(self._doubt_in_words(missing, doubtful, timed_ops))

    def _doubt_in_words(
        self, missing: Quantity, doubtful: Sequence[Op], timed_ops: Sequence[Op]
    ) -> str:
        slowest_first = sorted(doubtful, key=lambda op: -_total_time([op]))
        op_names = list(dict.fromkeys(op.op for op in slowest_first))
        message = (
            f"{self.selector} may be missing up to {missing}, spent in "
            f"ops whose own layer is not known ({', '.join(op_names[:_MOST_OP_NAMES])})."
        )
        remedies = []
        if module := common_layer([*timed_ops, *doubtful]):
            remedies.append(f"select layer={module!r}, which holds it all")
        if timed_ops:
            remedies.append("pass partial=True to accept the known part")
        if remedies:
            message += f" You can {' or '.join(remedies)}."
        return message

    def _check_all_timed(self, ops: Sequence[Op], profile: Profile) -> None:
        """Raise CheckFailed if the trace lists one of the ops without a time."""
        untimed = [op for op in ops if not op.samples]
        if not untimed:
            return
        sentences = [f"{self.selector}: the trace holds no time for {listed(untimed)}."]
        sentences += profile.notes
        if len(untimed) < len(ops):
            sentences.append("Pass partial=True to accept the known part.")
        raise CheckFailed(" ".join(sentences).strip())


def _total_time(ops: Sequence[Op]) -> float:
    """Add up the medians of those ops that have a time."""
    return sum(op.samples.statistic("median") for op in ops if op.samples)


#: Anything that takes a budget. `find` gives its samples, and the ops that they are summed from.
Subject = WholeModel | OneOp | Query
