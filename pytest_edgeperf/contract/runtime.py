"""What a runtime has to provide, and what it may."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from pytest_edgeperf.contract.plans import HostPlan, Packages, Plan, ToolPlan
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.request import Request


class Runtime(Protocol):
    """A way to run models of some kind.

    It may also have `files_beside(model, generating)`, which is given the model's path and returns
    the other files that belong to it, as Artifacts.
    """

    @property
    def name(self) -> str: ...

    @property
    def suffixes(self) -> Sequence[str]:
        """The model suffixes that pick this runtime."""

    @property
    def arguments(self) -> Collection[object]:
        """The names of the optional arguments that it honours, and each Argument that it adds."""

    def plan(self, request: Request) -> Plan | ToolPlan | HostPlan:
        """Say how to run a request. This checks it on the host, before a board is touched."""


@runtime_checkable
class PythonRuntime(Runtime, Protocol):
    """A runtime whose plan can be a `Plan`."""

    @property
    def tested_version(self) -> str:
        """The version to install. With an `oldest_version`, an older one may take its place."""

    @property
    def sample(self) -> Path | str:
        """A tiny model that `edgeperf doctor` traces, or else the name of a module to import."""

    def packages(self, version: str) -> Packages:
        """Say what to install on a board for this version."""


@runtime_checkable
class FirmwareRuntime(Runtime, Protocol):
    """A runtime whose firmware prints its profile on a serial port."""

    def firmware(self, request: Request) -> Callable[[str], Sequence[Profile]]:
        """Return what finds the whole profiles in the text so far, which may start inside one."""


@runtime_checkable
class ToolRuntime(Runtime, Protocol):
    """A runtime whose plan can be a `ToolPlan`."""

    @property
    def program(self) -> str:
        """The name by which its tool is found in a folder or an archive."""
