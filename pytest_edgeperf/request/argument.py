"""What an argument of `profile()` is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_edgeperf.artifact import Artifact

#: The kinds of value that an argument which a runtime adds can take.
KINDS_FOR_RUNTIMES = ("switch", "count", "text", "file", "options")


@dataclass(frozen=True)
class Argument:
    """An argument of `profile()`. Its check, its option and its stored form follow from this.

    Args:
        name: Its Python name.
        kind: "switch", "count", "text", "file", or "options" for a dict of texts.
        help: A few words on it, for the command line.
        deployed: For a file, whether the board needs it.
        beside: For a file, the suffix by which it is found beside the model.
        for_traces: Whether `load()` takes it too, to explain a trace.
        least: The smallest value of a count.
        option: Its command-line option, if that is not made from its name. Empty if it has none.
        optional: Whether a runtime has to say that it honours it.
        reduce: For a file that is not deployed, gives a smaller one that reads in the same way.
    """

    name: str
    kind: str
    help: str
    deployed: bool = True
    beside: str | None = None
    for_traces: bool = False
    least: int = 0
    option: str | None = None
    optional: bool = True
    reduce: Callable[[Artifact], Artifact] | None = field(default=None, compare=False)

    @property
    def unset(self) -> bool | None:
        """The value that a runtime sees if its argument was not given."""
        return False if self.kind == "switch" else None


def added_value(holder: object, name: str) -> Any:
    """Look a name up among the `added_arguments` of a request or a trace, as its attribute."""
    # Copying and unpickling ask for attributes before any are set.
    values: Mapping[Argument, Any] = vars(holder).get("added_arguments", {})
    for argument, value in values.items():
        if argument.name == name:
            return value
    raise AttributeError(f"{type(holder).__name__} has no {name}, and its runtime adds none")
