"""The kinds of board that are installed: which settings each takes, and making its boards."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_edgeperf.boards.declaration import BoardKind, Setting
from pytest_edgeperf.boards.settings import BoardSettings, split_url
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.hookspecs import gathered, load_hooks
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.tables import SCALARS, checked

if TYPE_CHECKING:
    from pytest_edgeperf.boards.board import Board

_BUILT_IN = [f"{__package__}.{name}" for name in ("local", "ssh", "adb", "labgrid", "serial")]
_SCHEME = re.compile(r"[a-z][a-z\d+.-]*")
# The fields of BoardSettings that a table does not set by their names.
_NOT_KEYS = ("name", "pool", "own")
#: The type of each key that every board takes.
_COMMON = {field.name: field.type for field in fields(BoardSettings) if field.name not in _NOT_KEYS}
_COMMON["url"] = Sequence[str]
_RESERVED_NAMES = {*_COMMON, *_NOT_KEYS, *vars(BoardSettings)}


class BoardKinds:
    """The built-in kinds of board, and those of entry points and of `plugins`."""

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        hooks = load_hooks(_BUILT_IN, plugins)
        #: By scheme. A later kind replaces an earlier one.
        self._kinds: dict[str, BoardKind] = {}
        for kind in gathered(hooks.edgeperf_board_kinds):
            _check_kind(kind)
            self._kinds[kind.scheme] = kind

    @property
    def keys(self) -> set[str]:
        """Every key that some kind of board takes."""
        keys = set(_COMMON)
        for kind in self._kinds.values():
            keys.update(setting.name for setting in kind.settings)
        return keys

    def read(self, name: str, table: Mapping[str, Any], root: Path) -> BoardSettings:
        """Check a board's table, and return its settings.

        If its kind is not installed, only the keys that every board takes are checked.
        """
        common = {key: value for key, value in table.items() if key in _COMMON}
        of_its_kind = {key: value for key, value in table.items() if key not in _COMMON}
        common = checked(common, _COMMON, _table_title(name), root)
        urls = common.pop("url", None)
        if urls:
            common["url"] = urls[0]
            common["pool"] = tuple(urls[1:])
        return self._completed(BoardSettings(name, **common, own=of_its_kind), root)

    def redirect(self, board: BoardSettings, url: str, root: Path) -> BoardSettings:
        """Return a board's settings for another URL, which may be of another kind.

        Of the old kind's settings, only those remain that the new kind declares in the same way.
        """
        moved = replace(board, url=url, pool=())
        declared_before = self._declared(board)
        declared_after = self._declared(moved)
        kept = {}
        for key, value in board.own.items():
            if key in declared_after and declared_after[key] == declared_before.get(key):
                kept[key] = value
        return self._completed(replace(moved, own=kept), root)

    def name_for(self, url: str) -> str:
        """Return the name of a board that is given by its URL alone."""
        parts = split_url(url)
        kind = self._kinds.get(parts.scheme)
        name = kind.board_name(parts) if kind else parts.hostname
        return name or parts.scheme

    def pooled(self, board: BoardSettings) -> bool:
        """Return whether several like boards stand behind these settings."""
        if board.pool:
            return True
        return board.scheme in self._kinds and self._kinds[board.scheme].pooled

    def board(self, settings: BoardSettings, root: Path, progress: Progress, first: int) -> "Board":
        """Make a board, without connecting to it.

        Args:
            settings: The board's settings.
            root: The project's folder.
            progress: Where the board tells of long waits.
            first: The index of the member of a pool that is tried first.
        """
        # It takes time to import, and collecting tests needs only the settings.
        from pytest_edgeperf.boards import assembly

        settings = self._completed(settings, root)
        members = [self.redirect(settings, url, root) for url in settings.urls_from(first)]
        make_device = self._kind_of(members[0]).device
        if make_device:
            return assembly.board_with_device(members[0], make_device(members[0], root), progress)
        transports = [self._transport(member) for member in members]
        return assembly.board_with_shell(settings, transports, progress)

    def _kind_of(self, board: BoardSettings) -> BoardKind:
        if board.scheme not in self._kinds:
            raise UsageError(
                f"no kind of board is reached by {board.scheme}://; try ssh://user@host"
            )
        return self._kinds[board.scheme]

    def _transport(self, member: BoardSettings) -> Transport:
        make_transport = self._kind_of(member).transport
        if not make_transport:
            raise UsageError(
                f"the pool {member.name} mixes boards that have a shell with {member.scheme}:// "
                "boards, which have none"
            )
        return make_transport(member)

    def _declared(self, board: BoardSettings) -> dict[str, Setting]:
        """Return by name the settings of a board's kind. A pool may mix kinds, as ssh and adb."""
        declared: dict[str, Setting] = {}
        for url in board.urls_from(0):
            kind = self._kinds.get(split_url(url).scheme)
            if kind is None:
                continue
            for setting in kind.settings:
                declared.setdefault(setting.name, setting)
        return declared

    def _completed(self, board: BoardSettings, root: Path) -> BoardSettings:
        """Check the settings of a board's kind, and add their defaults. That can be repeated."""
        if board.scheme not in self._kinds:
            return board
        declared = self._declared(board)
        defaults = {name: setting.default for name, setting in declared.items()}
        given = {}
        for key, value in board.own.items():
            if key not in declared:
                self._refuse_if_of_other_kind(key, board)
            elif value is defaults[key]:
                # A default, such as None, need not have the setting's type.
                continue
            given[key] = str(value) if isinstance(value, Path) else value
        # The common keys are there to be suggested for a mistyped one.
        types = _COMMON | {name: _type_in_table(setting) for name, setting in declared.items()}
        return replace(board, own=defaults | checked(given, types, _table_title(board.name), root))

    def _refuse_if_of_other_kind(self, key: str, board: BoardSettings) -> None:
        """Raise UsageError if a key that this board does not take is that of another kind."""
        owners = []
        for kind in self._kinds.values():
            if any(setting.name == key for setting in kind.settings):
                owners.append(f"{kind.scheme}://")
        if owners:
            raise UsageError(
                f"the key {key!r} in [{_table_title(board.name)}] does not apply to "
                f"{board.scheme}:// boards, only to {' and '.join(owners)}. Remove it."
            )


def _table_title(board_name: str) -> str:
    return f"tool.edgeperf.boards.{board_name}"


def _type_in_table(setting: Setting) -> Any:
    return Sequence[str] if setting.type is list else setting.type


def _check_kind(kind: object) -> None:
    """Raise UsageError if what an extension lists is not a sound kind of board."""
    if not isinstance(kind, BoardKind):
        raise UsageError(f"edgeperf_board_kinds must list BoardKinds, and one lists {kind!r}")
    if fault := _fault_of(kind):
        raise UsageError(f"the kind of board {kind.scheme!r} is refused: {fault}")


def _fault_of(kind: BoardKind) -> str | None:
    if not _SCHEME.fullmatch(str(kind.scheme)):
        return 'its scheme must be a word in lower case, such as "ssh"'
    if kind.transport and kind.device:
        return "it has both a transport and a device, and a board is reached by only one"
    if not callable(kind.transport or kind.device):
        return "its transport, or else its device, must be a class or a function"
    declared: dict[str, Setting] = {}
    for setting in kind.settings:
        if not isinstance(setting, Setting) or setting.type not in (*SCALARS, list):
            return f"{setting!r} is not a Setting of type str, int, float, bool, list or Path"
        if setting.name in _RESERVED_NAMES or declared.get(setting.name, setting) != setting:
            return f"the setting {setting.name!r} has a meaning already"
        declared[setting.name] = setting
    return None
