"""A trace captured elsewhere."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import TraceError, UsageError
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.formats.text import cleaned
from pytest_edgeperf.request.argument import Argument, added_value


@dataclass(frozen=True)
class TraceFile:
    """A file or a folder, with what the user gave to explain it."""

    path: Path
    #: The first few kilobytes, by which a reader recognises a binary format. Empty for a folder.
    head: bytes
    model: Artifact | None = None
    method: str | None = None
    warmup: int = 0
    #: "cycles" if the user says that the trace's ticks are cycles.
    unit: str | None = None
    #: A tool on the host that can analyse the trace.
    runner: str | None = None
    #: The arguments that runtimes add for traces, with their values. Each is an attribute too.
    added_arguments: Mapping[Argument, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        return added_value(self, name)

    @functools.cached_property
    def text(self) -> str:
        """The content, without colour codes or the prefixes that logs put before each line."""
        if not self.head:
            return ""
        return cleaned(held_in_memory(self.path).read_text("utf-8-sig", "replace"))

    def takes(self, kind: str, *names: str) -> None:
        """Refuse every argument of `load()` that this kind of trace has no use for.

        Args:
            kind: What the trace is, as in "a table of layers".
            names: The arguments that do apply.
        """
        added = [argument.name for argument in self.added_arguments]
        for name in ("model", *added, "method", "warmup", "unit", "runner"):
            if getattr(self, name) and name not in names:
                raise UsageError(f"{self.path.name} is {kind}, to which {name} does not apply")


def after_warmup(inferences: int, warmup: int, name: str) -> slice:
    """Return the slice of a trace's inferences that count. Raises TraceError if none is left.

    Args:
        inferences: How many the trace holds.
        warmup: How many to leave out first.
        name: The trace, as a message calls it.
    """
    if inferences <= warmup:
        raise TraceError(
            f"{name} holds {inferences} inferences: none is left after warmup={warmup}"
        )
    return slice(warmup, None)
