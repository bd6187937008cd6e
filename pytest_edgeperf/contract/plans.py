"""What a runtime has to provide."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.tensor import Tensor
from pytest_edgeperf.request.request import Request

#: The defaults of a round that a tool or a server runs.
WARMUP, ITERATIONS = 5, 30


@dataclass(frozen=True)
class Packages:
    """What to install for a board that manages a runtime."""

    requirements: Sequence[str]
    with_dependencies: bool = True


@dataclass(frozen=True)
class LanguageModel:
    """What the host knows of a model that can generate."""

    #: How many tokens it can hold, and how many it knows.
    context: int | None
    vocabulary: int | None


class NoLanguageModel(UsageError):
    """Its inputs and outputs follow no convention that the runtime knows."""

    def __init__(self, model: Artifact, why: str) -> None:
        super().__init__(
            f"{model.name} cannot generate: {why}. For any other convention, write the loop "
            "yourself and pass it to scenario()."
        )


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
    #: More Python files, which the driver imports from beside itself.
    modules: Sequence[Path] = ()
    #: The name and shape of each input, if the host knows them: they are then checked at once.
    inputs: Sequence[Mapping[str, Any]] = ()
    #: The names and the quantisation of the model's inputs and outputs, for comparing outputs.
    input_tensors: Sequence[Tensor] = ()
    output_tensors: Sequence[Tensor] = ()
    #: Set if the request is to generate, and the driver can.
    language_model: LanguageModel | None = None
    #: Takes the place of the runtime's own `packages`, where this request needs others.
    packages: Callable[[str], Packages] | None = None
    #: Like `read`, for some of a trace's calls: those at these places, which were of one method.
    read_calls: Callable[[bytes, str | None, Sequence[int]], Profile] | None = None


@dataclass(frozen=True)
class ToolRound:
    """What a round asks of a native tool. It runs in the folder of the deployed files."""

    model: str
    #: None leaves it to the tool's plan.
    iterations: int | None
    #: A path for the tool to write its trace to.
    output: str
    #: What the tool printed for --help, if its plan asked.
    help: str


@dataclass(frozen=True)
class ToolOutput:
    #: Both of its streams.
    log: str
    #: What it wrote to `ToolRound.output`.
    file: bytes


class Call(Protocol):
    def __call__(
        self, arguments: Sequence[str], env: Mapping[str, str], untimed: float = 0
    ) -> ToolOutput:
        """Run the tool once, with this extra environment. Raises RunnerError if it fails.

        A call that measures nothing, such as a build, says how many more seconds it may take.
        """


@dataclass(frozen=True)
class ToolPlan:
    """How to run one request with a native tool, on a board that needs no Python."""

    round: Callable[[ToolRound, Call], Profile]
    files: Sequence[Artifact] = ()
    wants_help: bool = False
    dissector: "Dissector | None" = None
    #: Globs for the names of its runtime's libraries. Those on the board identify the software.
    libraries: Sequence[str] = ()
    #: Set if the request is to generate, and the tool can.
    language_model: LanguageModel | None = None


class Dissector(Protocol):
    @property
    def order(self) -> Sequence[str]:
        """The ids of the graph's nodes, in the order in which its prefixes grow."""

    def prefix(self, count: int) -> Artifact:
        """The model, cut after `count` nodes."""

    def time(self, run: ToolRound, call: Call, count: int, delegated: list[int]) -> float | None:
        """A prefix's time in its delegate; None unless that took just the `delegated` nodes."""


@dataclass(frozen=True)
class HostPlan:
    """How to run one request from the host: through a server on the board, or in a compiler."""

    #: Given the number of iterations, or None for the default.
    round: Callable[[int | None], Profile]
    #: Whether every round would give the same figures. Then there is one, and no board is held.
    exact: bool = False


class Runtime(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def suffixes(self) -> Sequence[str]:
        """The model suffixes that pick this runtime."""

    @property
    def arguments(self) -> Collection[object]:
        """The names of the optional arguments that it honours, and each Argument that it adds."""

    def plan(self, request: Request) -> Plan | ToolPlan | HostPlan:
        """Check the request on the host, before a board is touched."""


@runtime_checkable
class PythonRuntime(Runtime, Protocol):
    """One whose plan can be a `Plan`."""

    @property
    def tested_version(self) -> str:
        """The version to install. With an `oldest_version`, an older one may take its place."""

    @property
    def sample(self) -> Path | str:
        """A tiny model that `edgeperf doctor` traces, or else the name of a module to import."""

    def packages(self, version: str) -> Packages: ...


@runtime_checkable
class FirmwareRuntime(Runtime, Protocol):
    """One whose firmware prints its profile on a serial port."""

    def firmware(self, request: Request) -> Callable[[str], Sequence[Profile]]:
        """What finds the whole profiles in the lines so far. Those may start inside one."""


@runtime_checkable
class ToolRuntime(Runtime, Protocol):
    """One whose plan can be a `ToolPlan`."""

    @property
    def program(self) -> str:
        """The name by which its tool is found in a folder or an archive."""
