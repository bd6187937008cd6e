"""The [tool.edgeperf] table, checked before any board is touched."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pytest_edgeperf.errors import UsageError, suggest

LOCAL = "local"
DEFAULT_STORE = ".edgeperf"
REPORT_SUFFIXES = (".html", ".md", ".json")
ALLOWANCES = ("new", "unpaired")

# A one-item list or dict stands for any number of items of that type.
_KEYS: dict[str, Any] = {
    "board": [str],
    "boards": {str: dict},
    "runtimes": {str: str},
    "baselines": str,
    "store": str,
    "allow": [str],
    "strict": bool,
    "report": [str],
    "against": str,
    "history": bool,
    "benchmark_layers": bool,
}
_BOARD_KEYS: dict[str, Any] = {
    "url": [str],
    "password_env": str,
    "jump": str,
    "accept_new_host_key": bool,
    "adb": str,
    "link_timeout": int,
    "reconnect_timeout": int,
    "cache_mb": int,
    "cooldown": int,
    "governor": str,
    "identity": str,
    "known_hosts": str,
    "ssh_config": str,
    "python": str,
    "workdir": str,
    "lock": str,
    "lock_timeout": int,
    "runtimes": {str: str},
    "cpus": [int],
    "defaults": dict,
}
_HOST_PATHS = ("identity", "known_hosts", "ssh_config")


@dataclass(frozen=True)
class BoardSettings:
    name: str
    url: str = "local://"
    #: More boards of the same kind, any of which can stand in for the first.
    pool: tuple[str, ...] = ()
    adb: str = "adb"
    password_env: str | None = None
    jump: str | None = None
    accept_new_host_key: bool = False
    identity: Path | None = None
    known_hosts: Path | None = None
    ssh_config: Path | None = None
    python: str | None = None
    workdir: str | None = None
    cache_mb: int = 4000
    lock: str | None = None
    lock_timeout: int = 1800
    link_timeout: int = 10
    reconnect_timeout: int = 120
    cooldown: int = 30
    governor: str | None = None
    runtimes: Mapping[str, str] = field(default_factory=dict)
    cpus: Iterable[int] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for url in (self.url, *self.pool):
            if "://" not in url:
                raise UsageError(f"the url of board {self.name!r} must look like ssh://user@host")
            _name_from(url)
        if self.link_timeout < 1 or min(self.cooldown, self.cache_mb, self.lock_timeout) < 0:
            raise UsageError(f"board {self.name!r} has a time or a size that is too small")

    def members(self, first: int = 0) -> list["BoardSettings"]:
        """The settings of each board of the pool, starting at some one of them."""
        urls = [self.url, *self.pool]
        return [replace(self, url=urls[(first + i) % len(urls)], pool=()) for i in range(len(urls))]


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    root: Path
    boards: Mapping[str, BoardSettings]
    #: For every board that does not set its own.
    runtimes: Mapping[str, str] = field(default_factory=dict)
    board: Iterable[str] = ()
    baselines: str = "edgeperf-baselines"
    store: str = DEFAULT_STORE
    allow: Iterable[str] = ()
    strict: bool = False
    report: Iterable[str] = ()
    against: str | None = None
    history: bool = True
    benchmark_layers: bool = False
    #: These two have no twin in pyproject.toml: a baseline is written only when someone asks.
    update: bool = False
    update_new: bool = False

    def choose(self, choices: Iterable[str]) -> list[BoardSettings]:
        """The boards that names, NAME=URL pairs and URLs stand for, sorted by name.

        With no choice made this is `local`, or nothing where other boards are configured.
        """
        chosen: dict[str, BoardSettings] = {}
        for board in map(self._board, list(choices) or self.board):
            if chosen.setdefault(board.name, board) != board:
                raise UsageError(f"two boards are called {board.name!r}: name them as NAME=URL")
        if not chosen and set(self.boards) == {LOCAL}:
            return [self.boards[LOCAL]]
        return [chosen[name] for name in sorted(chosen)]

    def _board(self, choice: str) -> BoardSettings:
        if "://" not in choice:
            if choice not in self.boards:
                raise UsageError(
                    f"no board is called {choice.rpartition('@')[2]!r}. "
                    f"{suggest(choice, self.boards)} A URL looks like ssh://user@host."
                )
            return self.boards[choice]
        if "=" in choice.partition("://")[0]:
            name, _, url = choice.partition("=")
            return replace(
                self.boards.get(name, BoardSettings(name, runtimes=self.runtimes)), url=url, pool=()
            )
        configured = (board for board in self.boards.values() if board.url == choice)
        return next(configured, None) or BoardSettings(
            _name_from(choice), choice, runtimes=self.runtimes
        )


def load_settings(root: Path) -> Settings:
    """Read the settings in the pyproject.toml of `root`, if it has one."""
    path = root / "pyproject.toml"
    if not path.is_file():
        return Settings(root, {LOCAL: BoardSettings(LOCAL)})
    import tomllib

    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error
    table = _checked(document.get("tool", {}).get("edgeperf", {}), _KEYS, "tool.edgeperf")
    for allowance in table.get("allow", ()):
        if allowance not in ALLOWANCES:
            raise UsageError(f"cannot allow {allowance!r}. {suggest(allowance, ALLOWANCES)}")
    shared = {"runtimes": table.get("runtimes", {})}
    boards = {LOCAL: BoardSettings(LOCAL, **shared)}
    for name, entry in table.pop("boards", {}).items():
        keys = _checked(entry, _BOARD_KEYS, f"tool.edgeperf.boards.{name}")
        if name != LOCAL and not keys.get("url"):
            raise UsageError(f"[tool.edgeperf.boards.{name}] needs a url")
        if urls := keys.pop("url", None):
            keys |= {"url": urls[0], "pool": tuple(urls[1:])}
        paths: dict[str, Any] = {
            key: root / Path(keys[key]).expanduser() for key in _HOST_PATHS if key in keys
        }
        boards[name] = BoardSettings(name, **(shared | keys | paths))
    return Settings(root, boards, **table)


def check_report_name(path: str) -> None:
    if not path.endswith(REPORT_SUFFIXES):
        raise UsageError(
            f"cannot write the report {path}: its name must end in .html, .md or .json"
        )


def _name_from(url: str) -> str:
    # The URL itself stays out of these messages: it may hold a password.
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise UsageError("a board's URL has a malformed host or port") from None
    if parts.password is not None:
        raise UsageError("a board's URL must not hold a password: use a key, or password_env")
    if parts.scheme == "labgrid":
        return "-".join(value for _, value in parse_qsl(parts.query)) or parts.scheme
    return (parts.netloc if parts.scheme == "adb" else parts.hostname) or parts.scheme


def _checked(table: object, keys: Mapping[str, Any], title: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"[{title}] must be a table")
    checked = {}
    for key, value in table.items():
        if key not in keys:
            raise UsageError(f"unknown key {key!r} in [{title}]. {suggest(key, keys)}")
        checked[key] = [value] if keys[key] == [str] and isinstance(value, str) else value
        if not _fits(checked[key], keys[key]):
            raise UsageError(f"{key} in [{title}] must be {_describe(keys[key])}")
    return checked


def _fits(value: object, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_fits(item, shape[str]) for item in value.values())
    return type(value) is shape


def _describe(shape: Any) -> str:
    if isinstance(shape, list):
        return f"a list in which each item is {_describe(shape[0])}"
    if isinstance(shape, dict):
        return f"a table in which each value is {_describe(shape[str])}"
    return {str: "a string", int: "a whole number", bool: "true or false", dict: "a table"}[shape]
