"""The outcome of a comparison."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NoReturn

import msgspec

from pytest_edgeperf.profile.op import Op, Source

REGRESSED, UNCHANGED, IMPROVED, INCONCLUSIVE = "regressed", "unchanged", "improved", "inconclusive"
#: Nothing was compared: the figures become the baseline, or there is none and that is allowed.
RECORDED, NEW = "recorded", "new"


LATENCY = "latency"


@dataclass(frozen=True)
class Cause:
    """One thing that differs between the sides."""

    #: kernel, shapes, dtype, placement, calls, option or runtime.
    what: str
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class MetricChange:
    """Medians that were measured, and the relative change. Too few rounds give no interval."""

    before: float
    after: float
    change: float
    interval: tuple[float, float] | None
    unit: str
    #: Both are as the metric's definition has them.
    better: str = "lower"
    resolution: float = 0.0


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding:
    type: str
    #: None for the total, and for an op that belongs to no named layer.
    layer: str | None = None
    op: str | None = None
    source: Source | None = None
    #: The relative change and its interval: 0.42 is 42% slower.
    change: float | None = None
    interval: tuple[float, float] | None = None
    #: Measured medians, in the metric's unit; for `partitions`, how many there are.
    before: float | None = None
    after: float | None = None
    basis: str | None = None
    #: "p95", "mean" or "p99" where the usual inference did not change, and they are not medians.
    statistic: str | None = None
    #: For a layer that was added to a delegated model, its delegate or "CPU".
    placement: str | None = None
    metric: str = LATENCY
    cause: tuple[Cause, ...] = ()
    #: Whether the layer's graph and kernel are known on both sides, and nothing at all differs.
    same_graph: bool = False
    #: With no op, the finding is about the whole of this phase.
    phase: str | None = None
    model: str | None = None

    def __repr__(self) -> str:
        what = (
            self.layer
            or self.op
            or self.phase
            or ("total" if self.metric == LATENCY else self.metric)
        )
        return f"<{self.type}: {what}{'' if self.change is None else f' {self.change:+.1%}'}>"

    def about(self, op: Op) -> "Finding":
        names = "layer", "op", "source", "basis", "phase", "model"
        return replace(self, **{name: getattr(op, name) for name in names})

    @property
    def explains(self) -> float:
        """The time that it adds."""
        timed = self.metric == LATENCY and self.type != "partitions"
        return (self.after or 0.0) - (self.before or 0.0) if timed else 0.0


@dataclass(frozen=True, kw_only=True)
class ComparedWith:
    """The other side of a comparison. What was not recorded is None."""

    #: In words: the baseline, another profile, or how a run stands to the ref that was asked for.
    source: str
    model: str | None = None
    sha256: str | None = None
    commit: str | None = None
    #: Whether a tracked file differed from that commit.
    dirty: bool = False

    def __str__(self) -> str:
        digest = self.sha256 and f"(sha256 {self.sha256[:12]})"
        commit = self.commit and f"at commit {self.commit[:12]}"
        changes = "with uncommitted changes" * self.dirty
        which = " ".join(filter(None, [self.model, digest, commit, changes]))
        return f"Compared with {self.source}{f': {which}' if which else ''}."


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    verdict: str
    #: For `recorded`, the verdict against the baseline that is being replaced.
    accepted: str | None = None
    compared_with: ComparedWith | None = None
    paired: bool = False
    #: Whether nothing that decides speed differs, so that no pairs were needed.
    identical: bool = False
    #: Whether the sides took turns within each pair.
    turns: bool = False
    #: The finding that made it `regressed` or `improved`.
    decided_by: Finding | None = None
    #: Ops first, by the time that they explain; then the total.
    findings: tuple[Finding, ...] = ()
    #: The change in the total, whether or not it is a finding.
    total: Finding | None = None
    #: False if the total's interval is too wide to say anything, as when a layer decided early.
    total_known: bool = True
    #: By name, the change in each phase that both sides have, whether or not it is a finding.
    phases: Mapping[str, Finding] = field(default_factory=dict)
    #: By name, each other metric that both sides have, whether or not it is a finding.
    metrics: Mapping[str, MetricChange] = field(default_factory=dict)
    #: The named metrics that were too noisy to judge.
    undecided: tuple[str, ...] = ()
    unit: str = "us"
    rounds: int = 0
    #: The smallest slowdown of the total that this many rounds would have called sure.
    detectable: float | None = None
    #: How far the reference, run again, is from its stored total: 0.1 is 10% slower.
    drift: float | None = None
    #: False while more rounds could still change the verdict or name a layer.
    settled: bool = True
    #: Whether stalls are suspected or found, which longer pairs can show.
    stalls_suspected: bool = False
    notes: tuple[str, ...] = ()
    #: The quantiles of the total, before and after.
    distributions: tuple[tuple[float, ...], ...] = ()
    #: By the id of each op that has a twin, the medians before and after, whether sure or not.
    op_times: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.verdict}{f', by {repr(self.decided_by)[1:-1]}' if self.decided_by else ''}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a comparison has no truth value: use .verdict or assert_no_regression()")

    @property
    def op_changes(self) -> dict[str, float]:
        """By id, each op's change: its finding's if it has one, or else that of its medians."""
        found = {(f.before, f.after): f.change for f in self.findings if f.op}
        return {
            key: found.get((before, after)) or after / before - 1
            for key, (before, after) in self.op_times.items()
            if before
        }

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = msgspec.to_builtins(asdict(self))
        del data["settled"], data["stalls_suspected"]
        return data
