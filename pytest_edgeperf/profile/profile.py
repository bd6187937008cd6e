"""A total and a tree of ops, whatever runtime and board they came from."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.errors import CheckFailed, TraceError
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.samples import Samples

#: Statistics that an estimate does not have.
SPREAD = frozenset({"p90", "p95", "p99", "min", "max"})
_SHOWN = ("mean", "median", "p95", "min", "max")
CUT_SHORT = "This trace is cut short, so ops may be missing and it has no total."


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile:
    runtime: str
    unit: str = "us"
    #: In running order, a parent before its children.
    ops: tuple[Op, ...] = field(repr=False)
    #: The whole inference; timed with tracing off in a live capture.
    total: Samples | None = field(repr=False)
    #: The whole of the inferences that the ops' samples come from.
    traced_total: Samples | None = field(repr=False)
    load_time: Samples | None = field(default=None, repr=False)
    first_inference: Samples | None = field(default=None, repr=False)
    peak_memory: Samples | None = field(default=None, repr=False)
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
        if not (any(op.samples for op in self.ops) or self.native or (self.exact and self.ops)):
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
        return any(op.samples and op.samples.stated is not None for op in self.ops)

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
            "This trace holds averages, not the time of each inference.": self.averaged,
            f"The total leaves out {self.left_out}.": self.left_out,
        }
        return (*(text for text, applies in standing.items() if applies), *self.notes)

    def check_whole(self) -> None:
        if self.cut_short:
            raise CheckFailed(f"{CUT_SHORT} It cannot pass a check: capture or copy it again.")

    def in_time(self, hertz: float) -> "Profile":
        """The same figures in microseconds, at a clock rate."""

        def timed(samples: Samples | None) -> Samples | None:
            return samples and samples.scaled(1e6 / hertz)

        return replace(
            self,
            unit="us",
            ops=tuple(replace(op, samples=timed(op.samples)) for op in self.ops),
            total=timed(self.total),
            traced_total=timed(self.traced_total),
            load_time=timed(self.load_time),
            first_inference=timed(self.first_inference),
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

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "runtime": self.runtime,
            "unit": self.unit,
            "total": _figures(self.total),
            "traced_total": _figures(self.traced_total),
            "quantiles": self.total.quantiles if self.total else None,
            "unaccounted": _figures(self.unaccounted()),
            "load_time": _figures(self.load_time),
            "first_inference": _figures(self.first_inference),
            "peak_memory": _figures(self.peak_memory),
            "health": list(self.health),
            "incidents": list(self.incidents),
            "native": self.native.to_json() if self.native else None,
            "notes": list(self.remarks),
            "cut_short": self.cut_short,
            "ops": [self._op_json(op) for op in self.ops],
        }

    def _op_json(self, op: Op) -> dict[str, Any]:
        return {
            "id": op.id,
            "kind": op.kind,
            "op": op.op,
            "category": op.category,
            "layer": op.layer,
            "delegate": op.delegate,
            "parent": op.parent,
            "source": asdict(op.source) if op.source else None,
            "shapes": [list(shape) for shape in op.shapes] or None,
            "layers": list(dict.fromkeys(node.layer for node in op.nodes if node.layer)),
            "nodes": [node.id for node in op.nodes],
            "basis": op.basis,
            "calls": op.calls,
            "share": self.share(op.samples) if op.samples else None,
            "interval": op.interval,
            **(_figures(op.samples) or dict.fromkeys(("n", *_SHOWN))),
            **(dict.fromkeys(SPREAD & set(_SHOWN)) if op.basis == "estimated" else {}),
        }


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

    if not rounds[1:]:
        return rounds[0]
    ops = {op.id: op for profile in rounds for op in profile.ops}.values()
    return replace(
        rounds[0],
        ops=tuple(
            replace(op, samples=op.samples and Samples.joined(samples_in(p, op) for p in rounds))
            for op in ops
        ),
        health=tuple(reading for profile in rounds for reading in profile.health),
        incidents=tuple(dict.fromkeys(text for profile in rounds for text in profile.incidents)),
        cut_short=any(profile.cut_short for profile in rounds),
        total=joined("total"),
        traced_total=joined("traced_total"),
        load_time=joined("load_time"),
        first_inference=joined("first_inference"),
        peak_memory=joined("peak_memory"),
    )


def _figures(samples: Samples | None) -> dict[str, float | None] | None:
    return {name: samples.held(name) for name in ("n", *_SHOWN)} if samples else None
