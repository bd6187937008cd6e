"""A total and a tree of ops, whatever runtime and board they came from."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.errors import CheckFailed, TraceError, UsageError, suggest
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples

#: Statistics that an estimate does not have.
SPREAD = frozenset({"p90", "p95", "p99", "min", "max"})
CUT_SHORT = "This trace is cut short, so ops may be missing and it has no total."
_SLACK = 1.05
_TOO_LONG = (
    "The rows in {place} add up to {}, yet it takes {}. They ran at the same time, include the "
    "warm-up, or are of another run, so their shares cannot be trusted."
)


@dataclass(frozen=True)
class Metric:
    """A figure of the whole model. Each is a field of `Profile`."""

    name: str
    title: str
    #: None for a time, which is in the profile's own unit.
    unit: str | None = None
    #: Whether it has a value for each inference, and not one for each round.
    per_inference: bool = False
    #: Whether every round gives the same value.
    exact: bool = False
    more_is_better: bool = False
    #: The phase whose time it follows from.
    phase: str | None = None

    def of(self, profile: "Profile") -> Samples | None:
        samples: Samples | None = getattr(profile, self.name)
        return samples


def metric(title: str, unit: str | None = None, **details: Any) -> dict[str, Any]:
    """Makes a field a metric: it then takes budgets, and is compared, stored and reported."""
    return {"title": title, "unit": unit, **details}


def _of_phase(title: str, unit: str | None, phase: str) -> dict[str, Any]:
    return metric(title, unit, per_inference=True, more_is_better=unit is not None, phase=phase)


@dataclass(frozen=True)
class Window:
    """A stretch of a sustained run. What the board does not tell is None."""

    #: From the start of the run to the end of this stretch.
    seconds: float
    #: Its iterations, with their median and their longest time in us.
    n: int
    median: float
    max: float
    mhz: float | None = None
    celsius: float | None = None
    throttled: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile:
    runtime: str
    unit: str = "us"
    #: In running order, a parent before its children.
    ops: tuple[Op, ...] = field(repr=False)
    #: The whole inference; timed with tracing off in a live capture.
    total: Samples | None = field(repr=False, metadata=metric("total", per_inference=True))
    #: The whole of the inferences that the ops' samples come from.
    traced_total: Samples | None = field(repr=False)
    load_time: Samples | None = field(default=None, repr=False, metadata=metric("load time"))
    first_inference: Samples | None = field(
        default=None, repr=False, metadata=metric("first inference")
    )
    peak_memory: Samples | None = field(
        default=None, repr=False, metadata=metric("peak memory", "bytes")
    )
    model_size: Samples | None = field(
        default=None, repr=False, metadata=metric("model size", "bytes", exact=True)
    )
    time_to_first_token: Samples | None = field(
        default=None, repr=False, metadata=_of_phase("time to first token", None, "prefill")
    )
    prefill_rate: Samples | None = field(
        default=None, repr=False, metadata=_of_phase("prefill rate", "tokens/s", "prefill")
    )
    decode_rate: Samples | None = field(
        default=None, repr=False, metadata=_of_phase("decode rate", "tokens/s", "decode")
    )
    #: The total in the last fifth of a sustained run.
    sustained: Samples | None = field(
        default=None, repr=False, metadata=metric("sustained total", per_inference=True)
    )
    timeline: tuple[Window, ...] = field(default=(), repr=False)
    #: By name, the parts of `total` and of `traced_total`.
    phases: Mapping[str, Samples] = field(default_factory=dict, repr=False)
    traced_phases: Mapping[str, Samples] = field(default_factory=dict, repr=False)
    outputs: tuple[NDArray[Any], ...] | None = field(default=None, repr=False)
    #: Each input as text, such as "float32[1,3,224,224]".
    inputs: tuple[str, ...] | None = None
    #: Whether the same model always gives the same figures, as a compiler's estimates do.
    exact: bool = False
    #: Whether the trace ends early. Its rows can be looked at, but prove nothing.
    cut_short: bool = False
    #: What the total leaves out, if anything, such as the ops that a compiler does not estimate.
    left_out: str | None = None
    #: How many input sets took turns.
    cycle: int = 1
    #: What identifies the runtime that ran: its version, and digests of its libraries. Figures
    #: with different values under `target` are from different hardware.
    software: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: The board's governor, clock, temperature and load at the end of each round.
    health: tuple[Mapping[str, Any], ...] = field(default=(), repr=False)
    #: Rounds that were throttled or repeated, in words.
    incidents: tuple[str, ...] = ()
    native: NativeProfile | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Ops with no time at all need a note that says why.
        excused = self.exact or (self.total and self.notes)
        timed = any(op.samples for op in self.ops) or (excused if self.ops else self.total)
        if not (timed or self.native):
            raise TraceError("the trace holds no timed op")

    @functools.cached_property
    def by_id(self) -> dict[str, Op]:
        return {op.id: op for op in self.ops}

    @functools.cached_property
    def children(self) -> dict[str | None, list[Op]]:
        """The ops under each op's id, and under None the top level."""
        children: dict[str | None, list[Op]] = {None: []} | {op.id: [] for op in self.ops}
        for op in self.ops:
            children[op.parent].append(op)
        return children

    @property
    def averaged(self) -> bool:
        timed = [op.samples for op in self.ops] or [self.total]
        return any(samples and samples.stated is not None for samples in timed)

    @property
    def iterations(self) -> int | None:
        """How many inferences the first round holds, unless it holds only their average."""
        timed = (op.samples for op in self.ops if op.samples and op.samples.stated is None)
        return next((samples.round_sizes[0] for samples in timed), None)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader of the figures has to know."""
        standing = {
            CUT_SHORT: self.cut_short,
            **dict.fromkeys(self.contradictions, True),
            "This trace holds averages, not the time of each inference.": self.averaged,
            f"The total leaves out {self.left_out}.": self.left_out,
        }
        return (*(text for text, applies in standing.items() if applies), *self.notes)

    @functools.cached_property
    def contradictions(self) -> tuple[str, ...]:
        """Where the trace's rows take longer than what holds them. A compiler's may overlap."""
        found = []
        for parent in (None, *(op for op in self.ops if self.children[op.id])):
            whole = parent.samples if parent else self.traced_total
            rows = [op for op in self.children[parent.id if parent else None] if op.samples]
            if self.exact or not (whole and rows and len(whole.present)):
                continue
            # Tools round each call to a whole unit.
            allowed = _SLACK * whole.statistic("mean") + sum(op.calls for op in rows)
            added = sum(op.samples.present.sum() for op in rows if op.samples) / len(whole.present)
            if added > allowed:
                times = (Quantity(own, self.unit) for own in (added, whole.statistic("mean")))
                place = parent.op if parent else "the whole inference"
                found.append(_TOO_LONG.format(*times, place=place))
        return tuple(found[:3])

    def in_phase(self, name: str | None) -> "Profile":
        """One phase as a profile of its own, or the whole for None."""
        if name is None:
            return self
        if name not in self.phases:
            known = suggest(str(name), self.phases) if self.phases else "It has none at all."
            raise CheckFailed(f"this profile has no phase {name!r}. {known}")
        ops = tuple(op for op in self.ops if op.phase == name)
        whole = {"total": self.phases[name], "traced_total": self.traced_phases.get(name)}
        return replace(self, ops=ops, phases={}, traced_phases={}, **cast(dict[str, Any], whole))

    def with_rates(self, **tokens: int) -> "Profile":
        """Given how many tokens the phases `prefill` and `decode` handle."""
        rates: dict[str, Any] = {}
        for name, times in ((name, self.phases[name]) for name in tokens if name in self.phases):
            stated = None if times.stated is None else dict[str, float]()
            rates[f"{name}_rate"] = Samples(
                1e6 * tokens[name] / times.values, times.round_sizes, stated
            )
        return replace(self, **rates)

    def check_whole(self) -> None:
        if self.cut_short:
            raise CheckFailed(f"{CUT_SHORT} It cannot pass a check: capture or copy it again.")

    def check_has_ops(self) -> None:
        if not self.ops:
            raise CheckFailed(f"this trace holds no ops. {' '.join(self.notes)}".strip())

    def at_clock(self, clock: str | None) -> "Profile":
        """The same figures in microseconds, if a clock rate is given."""
        if clock is None:
            return self
        hertz = Quantity.parse(clock, "Hz").value
        if self.unit == "us" or not hertz:
            raise UsageError("clock is a rate above zero, and is for a profile in cycles or ticks")

        def timed(samples: Samples | None) -> Samples | None:
            return samples and samples.scaled(1e6 / hertz)

        times: dict[str, Any] = {m.name: timed(m.of(self)) for m in METRICS if m.unit is None}
        return replace(
            self,
            unit="us",
            ops=tuple(replace(op, samples=timed(op.samples)) for op in self.ops),
            traced_total=timed(self.traced_total),
            **times,
        )

    def ancestors(self, op: Op) -> Iterator[Op]:
        while op.parent is not None:
            op = self.by_id[op.parent]
            yield op

    def leaves(self, ops: Iterable[Op]) -> Iterator[Op]:
        """The finest rows at or under `ops`."""
        for op in ops:
            yield from self.leaves(self.children[op.id]) if self.children[op.id] else [op]

    def share(self, samples: Samples) -> float | None:
        """The median percentage of a traced inference that `samples` took."""
        if self.traced_total is None:
            return None
        whole = self.traced_total.values
        known = (whole > 0) & ~np.isnan(samples.values)
        return float(100 * np.median(samples.values[known] / whole[known])) if known.any() else None

    def unaccounted(self, parent: Op | None = None) -> Samples | None:
        """The time of the inference, or of `parent`, that none of its ops accounts for."""
        whole = parent.samples if parent else self.traced_total
        parts = [op.samples for op in self.children[parent.id if parent else None] if op.samples]
        if whole is None or not parts:
            return None
        rest = whole.values - np.nan_to_num(Samples.summed(parts).values)
        stated = None if whole.stated is None else dict[str, float]()
        return Samples(np.maximum(rest, 0).round(6), whole.round_sizes, stated)


METRICS = tuple(Metric(own.name, **own.metadata) for own in fields(Profile) if own.metadata)
TOTAL = METRICS[0]
#: Those beside the latency, by name.
OTHER_METRICS = {own.name: own for own in METRICS[1:]}


def join_rounds(rounds: Sequence[Profile]) -> Profile:
    """One profile from several of the same model. An op may be missing from some of them."""

    def joined(name: str) -> Samples | None:
        parts = [getattr(profile, name) for profile in rounds]
        return Samples.joined(parts) if all(parts) else None

    def samples_in(profile: Profile, op: Op) -> Samples:
        twin = profile.by_id.get(op.id)
        if twin and twin.samples:
            return twin.samples
        like = next(other.samples for other in profile.ops if other.samples)
        return Samples(np.full_like(like.values, np.nan), like.round_sizes, like.stated and {})

    def phases(field: str) -> dict[str, Samples]:
        held: list[Mapping[str, Samples]] = [getattr(profile, field) for profile in rounds]
        names = (name for name in held[0] if all(name in own for own in held))
        return {name: Samples.joined(own[name] for own in held) for name in names}

    if not rounds[1:]:
        return rounds[0]
    ops = {op.id: op for profile in rounds for op in profile.ops}.values()
    whole: dict[str, Any] = {n: joined(n) for n in ("traced_total", *(m.name for m in METRICS))}
    return replace(
        rounds[0],
        ops=tuple(
            replace(op, samples=op.samples and Samples.joined(samples_in(p, op) for p in rounds))
            for op in ops
        ),
        health=tuple(reading for profile in rounds for reading in profile.health),
        incidents=tuple(dict.fromkeys(text for profile in rounds for text in profile.incidents)),
        cut_short=any(profile.cut_short for profile in rounds),
        phases=phases("phases"),
        traced_phases=phases("traced_phases"),
        **whole,
    )
