"""Everything that decides what a capture runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError

#: The value of `delegate` that leaves the choice to the runtime.
DEFAULT = "default"

#: A library to deploy, or the name or path of one that is already on the board.
Library = Artifact | str


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `profile()`, checked, with each file known by its content."""

    runtime: str
    model: Artifact
    #: The version that the plugin installs, or None for whatever the board's Python has.
    managed: str | None = None
    etrecord: Artifact | None = None
    files: tuple[Artifact, ...] = ()
    custom_ops: tuple[Library, ...] = ()
    #: One .npz for each set of inputs.
    samples: tuple[Artifact, ...] = ()
    #: From an input's name or position to its shape, or from a dimension's name to its size.
    shapes: Mapping[str, int | list[int]] = field(default_factory=dict)
    delegate: Library | None = DEFAULT
    delegate_options: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    method: str | None = None
    threads: int = 1
    warmup: int | None = None
    iterations: int | None = None
    rounds: int = 5
    timeout: float = 300.0
    dissect: bool = False
    native: bool = False
    driver_log: bool = False
    #: A native tool, with the libraries that came in its folder or archive.
    runner: Library | None = None
    runner_libraries: tuple[Artifact, ...] = ()
    runner_args: tuple[str, ...] = field(default=(), repr=False)

    def deployed(self) -> Iterator[Artifact]:
        """The files that the board needs."""
        libraries = (*self.custom_ops, self.delegate, self.runner, *self.runner_libraries)
        for item in (self.model, *self.files, *self.samples, *libraries):
            if isinstance(item, Artifact):
                yield item

    def artifacts(self) -> list[Artifact]:
        return [*self.deployed(), *filter(None, [self.etrecord])]

    def refuse(self, who: str, *names: str) -> None:
        """Raise UsageError if any of these arguments was given."""
        plain = Request(runtime=self.runtime, model=self.model)
        for name in names:
            if getattr(self, name) != getattr(plain, name):
                shown = "inputs or samples" if name == "samples" else name
                raise UsageError(f"{who} cannot honour the argument {shown}")


def local_name(library: Library) -> str:
    """What a tool that runs among the deployed files calls a library."""
    return f"./{library.name}" if isinstance(library, Artifact) else library
