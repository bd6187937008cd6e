"""The instructions that an inference ran, out of its flat list of events."""

from dataclasses import dataclass

from pytest_edgeperf.extend import DELEGATE_CALL, OPERATOR_CALL, TraceError
from pytest_edgeperf.formats.limits import check_depth
from pytest_edgeperf.runtimes.executorch.etdump import BlockGroup
from pytest_edgeperf.runtimes.executorch.program import Address

#: The name of the event that spans a whole inference. It is the last in its block.
INFERENCE_EVENT = "Method::execute"
#: The start of the name of a kernel's inner event, as in native_call_add.out.
KERNEL_EVENT_PREFIX = "native_call_"

# By the name of its event, the kind of an instruction.
_INSTRUCTION_KINDS = {
    OPERATOR_CALL: "kernel",
    DELEGATE_CALL: "delegate",
    "JF_CALL": "jump",
    "MOVE_CALL": "move",
}


@dataclass(frozen=True)
class InnerEvent:
    """An event that a delegate reported from inside a partition."""

    label: str
    #: The event's position in its block, and so in the block's ticks.
    column: int
    #: The position, among its partition's inner events, of the one that it is nested in.
    parent: int | None


@dataclass(frozen=True)
class Call:
    """One run of an instruction."""

    #: The same as the instruction's.
    kind: str
    address: Address
    #: The position of its event in the block, and so in the block's ticks.
    column: int
    #: The kernel's name without its namespace; empty for a primitive op or a delegate.
    name: str
    inner: tuple[InnerEvent, ...]


def read_calls(blocks: BlockGroup) -> list[Call]:
    """Return the calls that each of these blocks holds, in running order."""
    calls = []
    # An instruction's event comes after the events inside it.
    inner_columns: list[int] = []
    for column, event in enumerate(blocks.events):
        if event.name == INFERENCE_EVENT:
            continue
        if event.name not in _INSTRUCTION_KINDS:
            inner_columns.append(column)
            continue
        if event.chain < 0 or event.instruction < 0:
            raise TraceError(f"the trace is damaged: one {event.name} belongs to no instruction")
        kind = _INSTRUCTION_KINDS[event.name]
        address = Address(event.chain, event.instruction)
        name = _last_kernel_name(blocks, inner_columns)
        inner = _inner_events(blocks, inner_columns) if kind == "delegate" else ()
        calls.append(Call(kind, address, column, name, inner))
        inner_columns = []
    return calls


def kernel_name(event_name: str) -> str:
    """Return the name of the kernel that an event ran: add for native_call_add.out."""
    return event_name.removeprefix(KERNEL_EVENT_PREFIX).partition(".")[0]


def _last_kernel_name(blocks: BlockGroup, columns: list[int]) -> str:
    """Return the name of the last kernel among these events, or "" if none is one."""
    for column in reversed(columns):
        event_name = blocks.events[column].name
        if event_name.startswith(KERNEL_EVENT_PREFIX):
            return kernel_name(event_name)
    return ""


def _inner_events(blocks: BlockGroup, columns: list[int]) -> tuple[InnerEvent, ...]:
    """Return a delegate's events, each parent before its children."""
    starts = blocks.first_starts
    ends = blocks.first_ends
    # Labelled events have made-up start times and never nest; named ones are scopes that do.
    if all(blocks.events[column].name for column in columns):
        columns = sorted(columns, key=lambda column: (starts[column], -column))
    inner: list[InnerEvent] = []
    # The positions in `inner` of the scopes around the current event, the outermost first.
    open_scopes: list[int] = []
    for column in columns:
        # A scope is written when it ends, so one in an earlier column does not hold this event.
        while open_scopes and inner[open_scopes[-1]].column < column:
            open_scopes.pop()
        event = blocks.events[column]
        parent = open_scopes[-1] if open_scopes else None
        inner.append(InnerEvent(event.name or event.label, column, parent))
        if event.name and ends[column] > starts[column]:
            open_scopes.append(len(inner) - 1)
            check_depth(len(open_scopes))
    return tuple(inner)
