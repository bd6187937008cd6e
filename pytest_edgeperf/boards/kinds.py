"""The kinds of board that are installed, each with its URL scheme and its own settings."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult

from pytest_edgeperf.boards.settings import BoardSettings, split_url
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.hookspecs import gathered, load_hooks
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.tables import SCALARS, checked

if TYPE_CHECKING:
    from pytest_edgeperf.boards.board import Board

_BUILT_IN = [f"{__package__}.{name}" for name in ("local", "ssh", "adb", "labgrid", "serial")]
_NOT_KEYS = ("name", "pool", "own")
_COMMON = {f.name: f.type for f in fields(BoardSettings) if f.name not in _NOT_KEYS}
_COMMON["url"] = Sequence[str]


@dataclass(frozen=True)
class Setting:
    """A key of a board's table in pyproject.toml."""

    name: str
    #: str, int, float, bool, a list of strings, or Path for a file on the host.
    type: type
    default: object = None


@dataclass(frozen=True)
class BoardKind:
    scheme: str
    #: Makes the way to one board. It must not connect yet.
    transport: Callable[[BoardSettings], Transport] | None
    settings: Sequence[Setting] = ()
    #: The name of a board that is given by its URL alone.
    board_name: Callable[[SplitResult], str | None] = lambda url: url.hostname
    #: Whether one URL stands for several like boards, so that tests can run side by side.
    pooled: bool = False
    #: For a board with no shell, in place of a transport: makes the board itself.
    board: "Callable[[BoardSettings, Path, Progress], Board] | None" = None


class BoardKinds:
    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self._hooks = load_hooks(_BUILT_IN, plugins)
        self._kinds: dict[str, BoardKind] = {}
        self._settings: dict[str, Setting] = {}
        for kind in gathered(self._hooks.edgeperf_board_kinds):
            self._add(kind)

    @property
    def keys(self) -> dict[str, Any]:
        """The type of each key that a board's table may have."""
        return _COMMON | {
            name: Sequence[str] if own.type is list else own.type
            for name, own in self._settings.items()
        }

    def read(self, name: str, table: Mapping[str, Any], root: Path) -> BoardSettings:
        """A board's table. What its kind declares is left unchecked if that is not installed."""
        title = f"tool.edgeperf.boards.{name}"
        common = checked({k: v for k, v in table.items() if k in _COMMON}, _COMMON, title, root)
        if urls := common.pop("url", None):
            common |= {"url": urls[0], "pool": tuple(urls[1:])}
        own = {key: value for key, value in table.items() if key not in _COMMON}
        board = BoardSettings(name, **common, own=own)
        return self._complete(board, root) if board.scheme in self._kinds else board

    def name_for(self, url: str) -> str:
        parts = split_url(url)
        kind = self._kinds.get(parts.scheme)
        return (kind.board_name(parts) if kind else parts.hostname) or parts.scheme

    def pooled(self, board: BoardSettings) -> bool:
        kind = self._kinds.get(board.scheme)
        return bool(board.pool or (kind and kind.pooled))

    def board(self, settings: BoardSettings, root: Path, progress: Progress, first: int) -> "Board":
        """A pool starts at its member `first`."""
        # It takes time to import, and collecting tests needs only the settings.
        from pytest_edgeperf.boards.board import Board
        from pytest_edgeperf.boards.posix.access import ShellAccess

        members, kind = settings.members(first), self._kinds.get(settings.scheme)
        if kind and kind.board:
            return kind.board(self._complete(members[0], root), root, progress)
        shell = ShellAccess(settings, [self.transport(own, root) for own in members], progress)
        return Board(settings, progress, shell, shell=shell)

    def transport(self, board: BoardSettings, root: Path) -> Transport:
        board, scheme = self._complete(board, root), board.scheme
        found: Transport | None = self._hooks.edgeperf_transport(scheme=scheme, settings=board)
        if found is None:
            if not (make := scheme in self._kinds and self._kinds[scheme].transport):
                raise UsageError(f"no kind of board is reached by {scheme}://; try ssh://user@host")
            found = make(board)
        for part in ("default_python", "start", "disconnect", "close"):
            if not hasattr(found, part) and (part != "default_python" or not board.python):
                raise UsageError(f"{type(found).__name__}, for {scheme}://, has no {part}")
        return found

    def _complete(self, board: BoardSettings, root: Path) -> BoardSettings:
        defaults = {name: setting.default for name, setting in self._settings.items()}
        given = {
            key: str(value) if isinstance(value, Path) else value
            for key, value in board.own.items()
            if key not in defaults or value is not defaults[key]
        }
        own = checked(given, self.keys, f"tool.edgeperf.boards.{board.name}", root)
        return replace(board, own=defaults | own)

    def _add(self, kind: object) -> None:
        if not isinstance(kind, BoardKind):
            raise UsageError(f"edgeperf_board_kinds must list BoardKinds, and one lists {kind!r}")
        refusal = f"the kind of board {kind.scheme!r} is refused"
        if not re.fullmatch(r"[a-z][a-z\d+.-]*", str(kind.scheme)):
            raise UsageError(f'{refusal}: its scheme must be a word in lower case, such as "ssh"')
        if not callable(kind.board or kind.transport):
            raise UsageError(f"{refusal}: its transport must be a class or a function")
        for setting in kind.settings:
            if not isinstance(setting, Setting) or setting.type not in (*SCALARS, list):
                raise UsageError(
                    f"{refusal}: {setting!r} is not a Setting of type str, int, float, bool, "
                    "list or Path"
                )
            taken = setting.name in (*_COMMON, *_NOT_KEYS, *vars(BoardSettings))
            if taken or self._settings.setdefault(setting.name, setting) != setting:
                raise UsageError(f"{refusal}: the setting {setting.name!r} has a meaning already")
        self._kinds[kind.scheme] = kind
