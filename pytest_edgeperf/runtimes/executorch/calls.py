"""The instructions that an inference ran, out of its flat list of events."""

from dataclasses import dataclass

from pytest_edgeperf.extend import DELEGATE_CALL, OPERATOR_CALL, TraceError
from pytest_edgeperf.formats.limits import check_depth
from pytest_edgeperf.runtimes.executorch.etdump import Blocks

_KINDS = {
    OPERATOR_CALL: "kernel",
    DELEGATE_CALL: "delegate",
    "JF_CALL": "jump",
    "MOVE_CALL": "move",
}
_NATIVE = "native_call_"
WHOLE = "Method::execute"


@dataclass(frozen=True)
class Inner:
    label: str
    column: int
    #: The position, among its partition's events, of the one that it is nested in.
    within: int | None


@dataclass(frozen=True)
class Call:
    kind: str
    #: The chain, and the instruction's index in it.
    at: tuple[int, int]
    column: int
    #: The kernel's name without its namespace; empty for a primitive op or a delegate.
    name: str
    inner: tuple[Inner, ...]


def read_calls(runs: Blocks) -> list[Call]:
    calls = []
    pending: list[int] = []
    for column, event in enumerate(runs.events):
        if event.name == WHOLE:
            continue
        if event.name not in _KINDS:
            pending.append(column)
            continue
        at = event.chain, event.instruction
        if min(at) < 0:
            raise TraceError(f"the trace is damaged: one {event.name} belongs to no instruction")
        kind = _KINDS[event.name]
        natives = [name for c in pending if (name := runs.events[c].name).startswith(_NATIVE)]
        name = natives[-1].removeprefix(_NATIVE).partition(".")[0] if natives else ""
        inner = _inner(runs, pending) if kind == "delegate" else ()
        calls.append(Call(kind, at, column, name, inner))
        pending = []
    return calls


def _inner(runs: Blocks, columns: list[int]) -> tuple[Inner, ...]:
    """A delegate's events, each parent before its children."""
    starts, ends = runs.spans
    # Labelled events have made-up start times and never nest; named ones are scopes that do.
    if all(runs.events[column].name for column in columns):
        columns = sorted(columns, key=lambda column: (starts[column], -column))
    inner: list[Inner] = []
    open_scopes: list[int] = []
    for column in columns:
        event = runs.events[column]
        while open_scopes and inner[open_scopes[-1]].column < column:
            open_scopes.pop()
        inner.append(Inner(event.name or event.label, column, next(reversed(open_scopes), None)))
        if event.name and ends[column] > starts[column]:
            open_scopes.append(len(inner) - 1)
            check_depth(len(open_scopes))
    return tuple(inner)
