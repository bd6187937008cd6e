"""How a kind of board is declared, be it built in or an extension."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult

from pytest_edgeperf.boards.device import Device
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import Transport


@dataclass(frozen=True)
class Setting:
    """A key that a kind of board adds to its boards' tables in pyproject.toml."""

    name: str
    #: str, int, float, bool, list for a list of strings, or Path for a file on the host.
    type: type
    default: object = None


def _host_name(url: SplitResult) -> str | None:
    return url.hostname


@dataclass(frozen=True)
class BoardKind:
    """The boards behind one URL scheme. It has either a `transport` or a `device`."""

    scheme: str
    #: For boards with a POSIX shell: makes the way to one of them. It must not connect yet.
    transport: Callable[[BoardSettings], Transport] | None = None
    #: The keys that these boards take, besides those that every board takes.
    settings: Sequence[Setting] = ()
    #: Returns the name of a board that is given by its URL alone.
    board_name: Callable[[SplitResult], str | None] = _host_name
    #: Whether one URL stands for several like boards, so that tests can run side by side.
    pooled: bool = False
    #: For boards without a shell: makes one of them from its settings and the project's folder.
    #: It must not connect yet.
    device: Callable[[BoardSettings, Path], Device] | None = None
