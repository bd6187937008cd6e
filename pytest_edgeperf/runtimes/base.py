"""What a runtime or a trace reader has to provide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.runtimes.request import Request

AGENT = Path(__file__).parents[1] / "agent"


@dataclass(frozen=True)
class Packages:
    """What to install for a board that manages a runtime."""

    requirements: Sequence[str]
    with_dependencies: bool = True


@dataclass(frozen=True)
class Plan:
    """How to run one request with the agent."""

    #: A Python file that defines `Driver`; it is deployed into the agent's package.
    driver: Path
    #: Turns the bytes that the driver's trace gave in one round into that round's ops.
    read: Callable[[bytes], Profile]
    #: Handed to the driver as `job["options"]`.
    options: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    #: More files to deploy beside the model.
    files: Sequence[Artifact] = ()
    #: The processor that the model was compiled for, as uname names it, if it is native code.
    machine: str | None = None
    #: For dissection: the ids of the graph's nodes, in the order in which its prefixes grow.
    order: Sequence[str] = ()


class Runtime(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def suffixes(self) -> Sequence[str]:
        """The model suffixes that pick this runtime."""

    @property
    def arguments(self) -> frozenset[str]:
        """The optional arguments of `profile()` that it honours; any other is refused."""

    @property
    def tested_version(self) -> str:
        """The version that messages suggest for `runtimes`."""

    @property
    def sample(self) -> Path | str:
        """A tiny model that `edgeperf doctor` traces, or else the name of a module to import."""

    def packages(self, version: str) -> Packages: ...

    def plan(self, request: Request) -> Plan:
        """Check the request on the host, before a board is touched."""


@dataclass(frozen=True)
class TraceFile:
    """A trace captured elsewhere, with what the user gave to explain it."""

    path: Path
    #: The first few kilobytes, by which a reader recognises its format.
    head: bytes
    model: Artifact | None = None
    etrecord: Artifact | None = None
    method: str | None = None
    warmup: int = 0
