"""A profile as a timeline in Chrome's trace format, which Perfetto opens."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.summary import OpSummary, ProfileSummary
from pytest_edgeperf.reports.exports.fields import OP_FIELDS, Changes, change_of

Event = dict[str, Any]

# Slices are laid out in whole nanoseconds, so that rounding cannot push one out of its parent.
_NS_PER_US = 1000


def as_perfetto(profile: ProfileSummary, changes: Changes) -> str:
    """Return the trace of a typical inference: each op at its usual time, end to end."""
    if profile.unit != "us":
        raise UsageError("a timeline is in time, and these are cycles: pass --clock, as in 400MHz")
    timeline = _Timeline(profile, changes)
    inference_ns = timeline.length_under(None)
    if profile.traced_total:
        inference_ns = max(inference_ns, round(_NS_PER_US * profile.traced_total.middle))
    statistics = vars(profile.total) if profile.total else {}
    title = f"{profile.runtime}: a typical inference"
    events = [
        {"name": "process_name", "ph": "M", "pid": 1, "args": {"name": title}},
        _slice("inference", "total", start_ns=0, length_ns=inference_ns, details=statistics),
        *timeline.slices_under(None, start_ns=0),
    ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}) + "\n"


class _Timeline:
    """The timed ops, laid end to end. `parent` is an op's id, or None for the top level."""

    def __init__(self, profile: ProfileSummary, changes: Changes) -> None:
        self._changes = changes
        self._children: dict[str | None, list[OpSummary]] = defaultdict(list)
        for op in profile.ops:
            if op.mean is not None:
                self._children[op.parent].append(op)

    def length_under(self, parent: str | None) -> int:
        """Return the nanoseconds that the ops under `parent` take together."""
        return sum(self._length_of(op) for op in self._children[parent])

    def slices_under(self, parent: str | None, start_ns: int) -> Iterator[Event]:
        """Yield a slice for each op under `parent`, followed by those of the ops inside it."""
        for op in self._children[parent]:
            length_ns = self._length_of(op)
            yield _slice(op.layer or op.op, op.kind, start_ns, length_ns, self._details_of(op))
            yield from self.slices_under(op.id, start_ns)
            start_ns += length_ns

    def _length_of(self, op: OpSummary) -> int:
        # Medians do not add up, and a slice has to hold the slices under it.
        return max(round(_NS_PER_US * op.middle), self.length_under(op.id))

    def _details_of(self, op: OpSummary) -> dict[str, Any]:
        details = {name: getattr(op, name) for name in OP_FIELDS}
        details["source"] = msgspec.to_builtins(op.source)
        details["change"] = change_of(op, self._changes)
        return details


def _slice(
    name: str, category: str, start_ns: int, length_ns: int, details: dict[str, Any]
) -> Event:
    """Return what the format calls a complete event, whose times are in microseconds."""
    return {
        "name": name,
        "cat": category,
        "ph": "X",
        "pid": 1,
        "tid": 1,
        "ts": start_ns / _NS_PER_US,
        "dur": length_ns / _NS_PER_US,
        "args": details,
    }
