"""The [tool.edgeperf] table, checked before any board is touched."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.boards.kinds import BoardKinds
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.defaults import ALLOWANCES, BASELINES, LOCAL, STORE
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.masking import is_listed
from pytest_edgeperf.pyproject import table_in
from pytest_edgeperf.tables import checked


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    root: Path
    boards: Mapping[str, BoardSettings]
    #: For every board that does not set its own.
    runtimes: Mapping[str, str] = field(default_factory=dict)
    board: Sequence[str] = ()
    baselines: str = BASELINES
    store: str = STORE
    allow: Sequence[str] = ()
    strict: bool = False
    report: Sequence[str] = ()
    against: str | None = None
    history: bool = True
    benchmark_layers: bool = False
    junit_properties: bool = True
    #: Globs for the names of options and variables whose values are never stored or shown.
    secrets: Sequence[str] = ()
    #: These two have no twin in pyproject.toml: a baseline is written only when someone asks.
    update: bool = False
    update_new: bool = False
    #: Extensions that have no entry point, such as a conftest.py.
    plugins: Sequence[object] = ()

    @functools.cached_property
    def kinds(self) -> BoardKinds:
        return BoardKinds(self.plugins)

    def secrets_in_environment(self) -> dict[str, str]:
        """From the value of each variable of the host that `secrets` names to that name."""
        return {value: name for name, value in os.environ.items() if is_listed(name, self.secrets)}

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
        choice += "://" * choice.endswith(f"={LOCAL}")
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
            self.kinds.name_for(choice), choice, runtimes=self.runtimes
        )


#: The type of each key of the table.
KEYS: dict[str, Any] = {
    **{
        own.name: own.type
        for own in fields(Settings)
        if own.name not in ("root", "update", "update_new", "plugins")
    },
    "boards": Mapping[str, Mapping[str, Any]],
}


def load_settings(root: Path, plugins: Sequence[object] = ()) -> Settings:
    """Read the settings in the pyproject.toml of `root`, if it has one."""
    table = checked(table_in(root) or {}, KEYS, "tool.edgeperf", root)
    for allowance in table.get("allow", ()):
        if allowance not in ALLOWANCES:
            raise UsageError(f"cannot allow {allowance!r}. {suggest(allowance, ALLOWANCES)}")
    shared = {"runtimes": table.get("runtimes", {})}
    boards, entries = {LOCAL: BoardSettings(LOCAL, **shared)}, table.pop("boards", {})
    settings = Settings(root, boards, **table, plugins=plugins)
    for name, entry in entries.items():
        boards[name] = settings.kinds.read(name, shared | entry, root)
        if name != LOCAL and not entry.get("url"):
            raise UsageError(f"[tool.edgeperf.boards.{name}] needs a url")
    return settings


def check_report_name(path: str) -> None:
    if not path.endswith((".html", ".md", ".json")):
        raise UsageError(
            f"cannot write the report {path}: its name must end in .html, .md or .json"
        )
