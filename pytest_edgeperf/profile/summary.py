"""A profile as statistics, without its samples: what its JSON holds and what reports read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, TOTAL
from pytest_edgeperf.profile.native import Function
from pytest_edgeperf.profile.op import Op, Source
from pytest_edgeperf.profile.profile import Profile, Window
from pytest_edgeperf.profile.samples import Samples

FORMAT = 1
_KEYS = (TOTAL, *BUILT_IN_METRICS.values())


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """What a trace does not hold is None."""

    n: int | float | None = None
    mean: float | None = None
    median: float | None = None
    p95: float | None = None
    min: float | None = None
    max: float | None = None

    @property
    def middle(self) -> float:
        """The median, or the mean of a trace that holds only averages."""
        return (self.mean if self.median is None else self.median) or 0.0


@dataclass(frozen=True, kw_only=True)
class _OpFacts:
    id: str
    kind: str
    op: str
    category: str
    layer: str | None
    delegate: str | None
    parent: str | None
    source: Source | None
    shapes: Sequence[Sequence[int | None]] | None
    layers: Sequence[str]
    nodes: Sequence[str]
    basis: str
    calls: int | float
    share: float | None
    interval: tuple[float, float] | None
    phase: str | None = None
    model: str | None = None
    #: The median of the time that none of the ops inside it accounts for.
    rest: float | None = None


@dataclass(frozen=True, kw_only=True)
class OpSummary(Statistics, _OpFacts):
    """One op, with the statistics of its time."""


@dataclass(frozen=True, kw_only=True)
class MetricSummary(Statistics):
    """A metric's statistics, with their unit."""

    unit: str


@dataclass(frozen=True)
class NativeSummary:
    stacks: Mapping[str, int]
    functions: Sequence[Function]


@dataclass(frozen=True, kw_only=True)
class ProfileSummary:
    runtime: str
    version: str | None = None
    unit: str
    #: The total and the built-in metrics, by name. In JSON each is a key of the profile itself.
    metrics: Mapping[str, Statistics | None] = field(default_factory=dict)
    #: Those that extensions add, by name.
    added_metrics: Mapping[str, MetricSummary] = field(default_factory=dict)
    traced_total: Statistics | None
    quantiles: Sequence[float] | None
    unaccounted: Statistics | None
    health: Sequence[Mapping[str, Any]]
    incidents: Sequence[str]
    native: NativeSummary | None
    notes: Sequence[str]
    cut_short: bool
    phases: Mapping[str, Statistics | None] = field(default_factory=dict)
    timeline: Sequence[Window] = ()
    ops: Sequence[OpSummary]

    @classmethod
    def of(cls, profile: Profile) -> Self:
        native = profile.native
        return cls(
            runtime=profile.runtime,
            version=profile.software.get("version"),
            unit=profile.unit,
            metrics={metric.name: _statistics(profile.samples_of(metric)) for metric in _KEYS},
            added_metrics=_added_metrics(profile),
            traced_total=_statistics(profile.traced_total),
            quantiles=list(profile.total.quantiles) if profile.total else None,
            unaccounted=_statistics(profile.unaccounted()),
            health=list(profile.health),
            incidents=list(profile.incidents),
            native=NativeSummary(dict(native.stacks), native.functions) if native else None,
            notes=list(profile.remarks),
            cut_short=profile.cut_short,
            phases={name: _statistics(own) for name, own in profile.phases.items()},
            timeline=list(profile.timeline),
            ops=[_op(profile, op) for op in profile.ops],
        )

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Raises msgspec.ValidationError."""
        data = msgspec.convert(data, dict[str, Any])
        return msgspec.convert(data | {"metrics": {m.name: data.get(m.name) for m in _KEYS}}, cls)

    def to_json(self) -> dict[str, Any]:
        data = msgspec.to_builtins(self)
        head = {"format": FORMAT, "runtime": self.runtime, "unit": self.unit}
        return {**head, **data.pop("metrics"), **data}

    @property
    def total(self) -> Statistics | None:
        return self.metrics["total"]

    @property
    def other_metrics(self) -> dict[str, MetricSummary]:
        """By name, every metric but the total that was measured, be it built in or added."""
        measured = {}
        for name, metric in BUILT_IN_METRICS.items():
            if statistics := self.metrics.get(name):
                measured[name] = MetricSummary(unit=metric.unit or self.unit, **vars(statistics))
        return measured | dict(self.added_metrics)

    @property
    def leaves(self) -> list[OpSummary]:
        parents = {op.parent for op in self.ops}
        return [op for op in self.ops if op.id not in parents]


def _statistics(samples: Samples | None) -> Statistics | None:
    if samples is None:
        return None
    return Statistics(**{name: samples.held(name) for name in Statistics.__annotations__})


def _added_metrics(profile: Profile) -> dict[str, MetricSummary]:
    added = {}
    for metric, samples in profile.metrics.items():
        if metric.name not in BUILT_IN_METRICS:
            unit = metric.unit or profile.unit
            added[metric.name] = MetricSummary(unit=unit, **vars(_statistics(samples)))
    return added


def _op(profile: Profile, op: Op) -> OpSummary:
    times = _statistics(op.samples) or Statistics()
    if op.basis == "estimated":
        times = replace(times, p95=None, min=None, max=None)
    return OpSummary(
        id=op.id,
        kind=op.kind,
        op=op.op,
        category=op.category,
        layer=op.layer,
        delegate=op.delegate,
        parent=op.parent,
        source=op.source,
        shapes=[list(shape) for shape in op.shapes] or None,
        layers=list(dict.fromkeys(node.layer for node in op.nodes if node.layer)),
        nodes=[node.id for node in op.nodes],
        basis=op.basis,
        calls=op.calls,
        share=profile.share(op.samples) if op.samples else None,
        interval=op.interval,
        phase=op.phase,
        model=op.model,
        rest=rest.statistic("median") if (rest := profile.unaccounted(op)) else None,
        **vars(times),
    )
