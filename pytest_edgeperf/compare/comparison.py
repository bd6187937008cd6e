"""The outcome of a comparison."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NoReturn

import msgspec

from pytest_edgeperf.profile.op import Op, Source

REGRESSED = "regressed"
UNCHANGED = "unchanged"
IMPROVED = "improved"
INCONCLUSIVE = "inconclusive"
#: The figures become the baseline.
RECORDED = "recorded"
#: It regressed, and the branch has a file that accepts that.
ACCEPTED = "accepted"
#: Nothing was compared, as there is no baseline and that is allowed.
NEW = "new"

#: The `metric` of a finding about time: that of an op, of a phase or of the total.
LATENCY = "latency"

_SHORT_HASH = 12


@dataclass(frozen=True)
class Cause:
    """One thing that differs between the sides."""

    #: kernel, shapes, dtype, attribute, placement, calls, outputs, option, file or runtime.
    what: str
    #: What it is on each side, in words.
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class CommonCause:
    """One thing that differs alike in many layers."""

    #: How many layers, and their category.
    count: int
    category: str
    cause: Cause


@dataclass(frozen=True, kw_only=True)
class MetricChange:
    """How a metric other than the latency differs between the sides."""

    #: The medians that were measured, in `unit`.
    before: float
    after: float
    #: The relative change: 0.42 is 42% more. None if it was zero before.
    change: float | None
    #: The range that holds the true change. Too few rounds give None.
    interval: tuple[float, float] | None
    unit: str
    #: Both are as the metric's definition has them.
    better: str = "lower"
    resolution: float = 0.0
    #: For a metric that is compared without ratios: the range that holds `after` less `before`.
    difference: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding:
    """One thing that changed: an op, a phase, the total or another metric."""

    #: slower, faster, larger, smaller, added, removed, fell_back or partitions.
    type: str
    #: The layer's path. None for the total, and for an op that belongs to no named layer.
    layer: str | None = None
    #: The runtime's name for the op. None if the finding is not about an op.
    op: str | None = None
    #: The line of Python that made the layer, where that is known.
    source: Source | None = None
    #: The relative change: 0.42 is 42% slower. None where there is no ratio, as for a new layer.
    change: float | None = None
    #: The range that holds the true change. Its two ends are equal for exact figures.
    interval: tuple[float, float] | None = None
    #: The other side's usual time, or a metric's median. For `partitions`, how many there were.
    before: float | None = None
    #: This side's usual time, or a metric's median. For `partitions`, how many there are.
    after: float | None = None
    #: How far the op's name and time can be trusted: measured, inferred or estimated.
    basis: str | None = None
    #: "p95", "mean" or "p99" where the usual inference did not change. `before` and `after` are
    #: then that statistic, and not usual times.
    statistic: str | None = None
    #: For a layer that was added to a delegated model, its delegate or "CPU".
    placement: str | None = None
    #: "latency", or the name of the other metric that changed.
    metric: str = LATENCY
    #: What differs between the sides and may explain it.
    cause: tuple[Cause, ...] = ()
    #: Whether the layer's graph and kernel are known on both sides, and nothing at all differs.
    same_graph: bool = False
    #: The phase that the op ran in. With no op, the finding is about the whole of this phase.
    phase: str | None = None
    #: In a scenario, the model that the op belongs to.
    model: str | None = None
    #: The id of its op in this side's profile, if it has one.
    op_id: str | None = None
    #: For the total: the places of the `samples` that got slower, if the others did not.
    samples: tuple[int, ...] = ()
    #: Whether it is a new op on the CPU that cuts a delegate's partition in two.
    splits_partition: bool = False

    def __repr__(self) -> str:
        figure = "total" if self.metric == LATENCY else self.metric
        subject = self.layer or self.op or self.phase or figure
        if self.change is None:
            return f"<{self.type}: {subject}>"
        return f"<{self.type}: {subject} {self.change:+.1%}>"

    def about(self, op: Op) -> "Finding":
        """Return a copy that names an op as its subject.

        Args:
            op: The op whose layer, name, source, basis, phase and model the copy takes.
        """
        return replace(
            self,
            layer=op.layer,
            op=op.op,
            source=op.source,
            basis=op.basis,
            phase=op.phase,
            model=op.model,
            op_id=op.id,
        )

    def with_figures(self, before: float | None, after: float | None) -> "Finding":
        """Return a copy with these figures, the change between them, and an interval around that.

        Args:
            before: The other side's figure.
            after: This side's figure.
        """
        if not before or after is None:
            return replace(self, before=before, after=after, change=None, interval=None)
        change = after / before - 1
        interval = self.interval
        if interval and interval[0] == interval[1]:
            interval = (change, change)
        elif interval:
            interval = (min(interval[0], change), max(interval[1], change))
        return replace(self, before=before, after=after, change=change, interval=interval)

    @property
    def added_time(self) -> float:
        """The time that it adds, which is negative for a saving and zero if it is not a time."""
        if self.metric != LATENCY or self.type == "partitions":
            return 0.0
        return (self.after or 0.0) - (self.before or 0.0)


@dataclass(frozen=True, kw_only=True)
class ComparedWith:
    """The other side of a comparison. What was not recorded is None."""

    #: In words: the baseline, another profile, or how a run stands to the ref that was asked for.
    source: str
    #: The name of its model, and the hash of that file.
    model: str | None = None
    sha256: str | None = None
    #: The commit at which it was measured.
    commit: str | None = None
    #: Whether a tracked file differed from that commit.
    dirty: bool = False

    def __str__(self) -> str:
        details = []
        if self.model:
            details.append(self.model)
        if self.sha256:
            details.append(f"(sha256 {self.sha256[:_SHORT_HASH]})")
        if self.commit:
            details.append(f"at commit {self.commit[:_SHORT_HASH]}")
        if self.dirty:
            details.append("with uncommitted changes")
        if not details:
            return f"Compared with {self.source}."
        return f"Compared with {self.source}: {' '.join(details)}."


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """The verdict on a profile against another side, with the figures that led to it."""

    #: regressed, unchanged, improved, inconclusive, recorded, accepted or new.
    verdict: str
    #: For `recorded` and `accepted`, the verdict that it would have had.
    accepted: str | None = None
    #: What the other side was.
    compared_with: ComparedWith | None = None
    #: Whether the other side was run again beside this one, so that the board's drift cancels.
    paired: bool = False
    #: Whether nothing that decides speed differs, so that no pairs were needed.
    identical: bool = False
    #: Whether the sides took turns within each pair.
    turns: bool = False
    #: The finding that made it `regressed` or `improved`.
    decided_by: Finding | None = None
    #: What changed. Ops come first, by the time that they explain, and then the total.
    findings: tuple[Finding, ...] = ()
    #: The change in the total, whether or not it is a finding.
    total: Finding | None = None
    #: False if the total's interval is too wide to say anything, as when a layer decided early.
    total_known: bool = True
    #: By name, the change in each phase that both sides have, whether or not it is a finding.
    phases: Mapping[str, Finding] = field(default_factory=dict)
    #: By name, each other metric that both sides have, whether or not it is a finding.
    metrics: Mapping[str, MetricChange] = field(default_factory=dict)
    #: The metrics that have a tolerance but were too noisy to judge.
    undecided: tuple[str, ...] = ()
    #: The unit of its times: "us", "cycles" or "ticks".
    unit: str = "us"
    #: How many rounds of this side were judged. If it is paired, that is the number of pairs.
    rounds: int = 0
    #: The smallest slowdown of the total that this many rounds would have called sure.
    detectable: float | None = None
    #: How far the reference, run again, is from its stored total: 0.1 is 10% slower.
    drift: float | None = None
    #: Whether that is so far that there is no verdict.
    has_drifted: bool = False
    #: The outputs that hold NaN or infinity where the other side's are finite.
    broken_outputs: tuple[str, ...] = ()
    #: The layers that have visibly changed and look slower, where noise left that undecided.
    unclear_layers: tuple[str, ...] = ()
    #: The most inferences that one process of this side ran, and so the longest period of a stall
    #: that could have been seen.
    longest_period: int | None = None
    #: What changed alike in many layers.
    common_causes: tuple[CommonCause, ...] = ()
    #: What its times are: "usual", or for traces "median" or "mean".
    statistic: str = "median"
    #: The time that is in no op, before and after, if the ops and this add up to the total.
    outside_ops: tuple[float, float] | None = None
    #: In words, each thing that more rounds could still turn into a failure or into its cause.
    open_questions: tuple[str, ...] = ()
    #: Whether the only open questions are about single layers, which may pass while open.
    only_layers_open: bool = False
    #: Whether stalls are suspected or found, which longer pairs can show.
    stalls_suspected: bool = False
    #: Sentences that a reader of the figures has to know.
    notes: tuple[str, ...] = ()
    #: The quantiles of the total, before and after.
    distributions: tuple[tuple[float, ...], ...] = ()
    #: By the id of each op that has a twin, the times before and after, whether sure or not.
    op_times: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __repr__(self) -> str:
        if self.decided_by is None:
            return f"<{self.verdict}>"
        reason = repr(self.decided_by).removeprefix("<").removesuffix(">")
        return f"<{self.verdict}, by {reason}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a comparison has no truth value: use .verdict or assert_no_regression()")

    @property
    def settled(self) -> bool:
        """Whether more rounds could neither change the verdict nor name a layer."""
        return not self.open_questions

    @property
    def op_changes(self) -> dict[str, float]:
        """By id, the change of each op that took some time before."""
        changes = {}
        for op_id, (before, after) in self.op_times.items():
            if before:
                changes[op_id] = after / before - 1
        return changes

    def to_json(self) -> dict[str, Any]:
        """Return the comparison as plain data, without the fields that only steer its rounds."""
        data: dict[str, Any] = msgspec.to_builtins(asdict(self))
        for key in ("open_questions", "only_layers_open", "stalls_suspected"):
            del data[key]
        return data
