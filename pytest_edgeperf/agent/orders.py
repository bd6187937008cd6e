"""What the conductor of turns says to a side, and what the side answers."""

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


class Loaded(TypedDict):
    """A worker's answer to the order to load."""

    fastest_us: float
    single_threaded: bool
    #: How many sets of inputs take turns.
    cycle: int
    peak_kb: int


class PlainOrder(TypedDict):
    action: Literal["load", "load traced", "end"]


class PinOrder(TypedDict):
    action: Literal["pin"]
    cpus: list[int] | None
    #: Whether every side runs on one thread.
    single_threaded: bool


class RunOrder(TypedDict):
    action: Literal["run"]
    count: int
    #: The set of inputs to begin with.
    start: int


class FinishOrder(TypedDict):
    action: Literal["finish"]
    identify: bool


if TYPE_CHECKING:
    Order = PlainOrder | PinOrder | RunOrder | FinishOrder
