"""The most that a trace may hold. Each is far above real use, and is checked before it costs."""

from pathlib import Path

from pytest_edgeperf.errors import TraceError

#: The size of any trace file.
MAX_TRACE_BYTES = 4 * 2**30
#: The size of a trace that is text. Text is held in memory, where a binary trace may be mapped.
MAX_TEXT_BYTES = 2**30
#: What a native tool may print in one round.
MAX_LOG_BYTES = 64 * 2**20
#: The number of events in a file, and also the number of its ops times its inferences.
MAX_EVENTS = 50_000_000
#: How deeply ops may lie inside other ops.
MAX_DEPTH = 100


def held_in_memory(path: Path) -> Path:
    """Return `path`, or raise TraceError if the file is too large to be read whole."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise TraceError(
            f"{path.name} has to be read whole, and such a trace may have "
            f"{MAX_TEXT_BYTES >> 30} GiB at most: trace fewer inferences"
        )
    return path


def check_event_limit(count: int) -> None:
    """Raise TraceError if a trace may not hold `count` events."""
    if count > MAX_EVENTS:
        raise TraceError(f"the trace has over {MAX_EVENTS:,} events: trace fewer inferences")


def check_depth(depth: int) -> None:
    """Raise TraceError if an op may not lie `depth` levels inside others."""
    if depth > MAX_DEPTH:
        raise TraceError(f"the trace is nested too deeply: ops may be {MAX_DEPTH} deep at most")
