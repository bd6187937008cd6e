"""What the conductor says to a side, and what the side answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict


class Ready(TypedDict):
    """A server's first answer."""

    #: Why it has to start Python anew for each worker, if it has to.
    obstacle: str | None


class StartWorker(TypedDict):
    """The only order that a server takes. The worker answers it with `Started`."""

    timed_start: bool


class Started(TypedDict):
    pid: int


class LoadOrder(TypedDict):
    """The worker answers with `Loaded`."""

    action: Literal["load"]
    #: Whether the set has untraced iterations at all.
    has_untraced: bool
    #: Whether its traced iterations may come before those.
    may_trace_first: bool
    keep_outputs: bool


class Loaded(TypedDict):
    #: The time of the first iteration.
    first_us: float
    #: Whether it has begun with tracing on.
    is_traced: bool
    #: How many sets of inputs take turns.
    cycle: int
    most_traced: int
    peak_kb: int
    #: How far apart its iterations start. It is 0 in a tight loop.
    period_us: float
    #: Whether its times are by the real clock, so that it may run on any core.
    by_the_clock: bool


class WarmUpOrder(TypedDict):
    """The worker answers with `Warm`."""

    action: Literal["warm up"]
    count: int


class Warm(TypedDict):
    fastest_us: float
    single_threaded: bool


class PinOrder(TypedDict):
    action: Literal["pin"]
    cpus: list[int] | None


class RunOrder(TypedDict):
    """The worker answers with `Ran`."""

    action: Literal["run"]
    count: int


class Ran(TypedDict):
    #: The time of all iterations of the turn.
    own_us: float
    #: What other processes took besides.
    lost_us: float


class FinishOrder(TypedDict):
    """The worker answers with `RoundFacts`."""

    action: Literal["finish"]
    identify: bool


class PlainOrder(TypedDict):
    action: Literal["switch tracing", "end"]


if TYPE_CHECKING:
    Order = LoadOrder | WarmUpOrder | PinOrder | RunOrder | FinishOrder | PlainOrder
