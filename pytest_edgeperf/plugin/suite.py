"""The tests under one [tool.edgeperf] table. A monorepo has several."""

from __future__ import annotations

import contextlib
import difflib
import fnmatch
import functools
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.defaults import LOCAL
from pytest_edgeperf.errors import EdgeperfWarning, UsageError, suggest
from pytest_edgeperf.hookspecs import PROJECT
from pytest_edgeperf.plugin.folders import settings_folder
from pytest_edgeperf.plugin.options import is_configured, read_settings
from pytest_edgeperf.pyproject import table_in

if TYPE_CHECKING:
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.boards.settings import BoardSettings
    from pytest_edgeperf.project import Project
    from pytest_edgeperf.regression.recording import Recorder
    from pytest_edgeperf.reports.sources import Sources
    from pytest_edgeperf.settings import Settings


class Suite:
    """Its parts are loaded when they are first used."""

    def __init__(self, config: pytest.Config, folder: Path, say: Callable[[str], object]) -> None:
        self.folder = folder
        self._config = config
        self._say = say

    @functools.cached_property
    def settings(self) -> Settings:
        with as_usage_error():
            return read_settings(self._config, self.folder, self._extensions())

    @functools.cached_property
    def boards(self) -> list[BoardSettings]:
        """The boards that were chosen for this run."""
        with as_usage_error():
            return self.settings.choose(())

    @functools.cached_property
    def project(self) -> Project:
        from pytest_edgeperf.progress import Progress
        from pytest_edgeperf.project import Project

        # Collection has loaded every conftest.py by now.
        project = Project(replace(self.settings, plugins=self._extensions()), Progress(self._say))
        self._config.add_cleanup(project.close)
        return project

    @functools.cached_property
    def recorder(self) -> Recorder:
        from pytest_edgeperf.regression.recording import Recorder

        return Recorder(self.project, with_trends=self.is_reported)

    @functools.cached_property
    def sources(self) -> Sources:
        from pytest_edgeperf.reports.sources import Sources

        return Sources(self.settings.root)

    @property
    def is_reported(self) -> bool:
        """Whether results need source lines and a trend, which take time to find."""
        return bool(self.settings.report or os.getenv("GITHUB_ACTIONS"))

    @property
    def why_no_board(self) -> str:
        """What to tell the user when a test has no board."""
        if self.boards:
            return (
                "to run on several boards, a test must name edgeperf or edge_board as an argument"
            )
        return f"choose a board with --edgeperf-board: {', '.join(self.settings.boards)}"

    def board(self, settings: BoardSettings | None) -> Board:
        """Return the board that a test is parametrized with, or else the only one chosen."""
        if settings is None and len(self.boards) != 1:
            raise UsageError(self.why_no_board)
        return self.project.board(settings or self.boards[0])

    def boards_for(self, globs: list[str]) -> list[BoardSettings]:
        """Return those of the chosen boards that a marker asks for."""
        if globs == [LOCAL]:
            return [self.settings.boards[LOCAL]]
        for glob in globs:
            self._check_fits_a_board(glob)
        return [board for board in self.boards if any(_fits(board.name, glob) for glob in globs)]

    def test_id(self, item: pytest.Item) -> str:
        """Return the node id, as it is however pytest was started and whatever xdist appends."""
        file = Path(os.path.relpath(item.path, self.settings.root))
        parts = [file.as_posix()]
        for node in item.listchain():
            if isinstance(node, pytest.Class | pytest.Item):
                parts.append(node.name)
        return "::".join(parts)

    def _check_fits_a_board(self, glob: str) -> None:
        """Fail or warn if a marker's glob fits no known board, as its test would never run."""
        known_names = [*self.settings.boards, *(board.name for board in self.boards)]
        if any(_fits(name, glob) for name in known_names):
            return
        text = f"the marker's boards={glob!r} fits no known board. {suggest(glob, known_names)}"
        # Where no board is configured, another job may name this one on its command line.
        has_configured_boards = len(self.settings.boards) > 1
        is_misspelt_local = bool(difflib.get_close_matches(glob, [LOCAL]))
        if has_configured_boards or is_misspelt_local or self.settings.strict:
            pytest.fail(f"{text} Add it under [tool.edgeperf.boards].", pytrace=False)
        warnings.warn(text, EdgeperfWarning, stacklevel=1)

    def _extensions(self) -> list[object]:
        """List pytest's plugins and conftest.py files that implement one of our hooks."""
        extensions: list[object] = []
        for _, plugin in self._config.pluginmanager.list_name_plugin():
            if not isinstance(plugin, ModuleType):
                continue
            if any(name.startswith(f"{PROJECT}_") for name in vars(plugin)):
                extensions.append(plugin)
        return extensions


class Suites:
    """All the suites of a run. Each is made when a test or a result first needs it."""

    def __init__(self, config: pytest.Config, say: Callable[[str], object]) -> None:
        """`say` shows a line of progress."""
        self._config = config
        self._say = say
        self._by_settings_folder: dict[Path, Suite] = {}
        self._by_test_folder: dict[Path, Suite] = {}
        with as_usage_error():
            #: If not, the settings are left unread, so that other projects' tests start quickly.
            self.is_configured = is_configured(config)

    @functools.cached_property
    def main(self) -> Suite:
        """The suite of the root folder."""
        with as_usage_error():
            return self.in_folder(settings_folder(self._config))

    def in_folder(self, folder: Path) -> Suite:
        """Return the suite whose settings are in a folder."""
        if folder not in self._by_settings_folder:
            self._by_settings_folder[folder] = Suite(self._config, folder, self._say)
        return self._by_settings_folder[folder]

    def of_test(self, item: pytest.Item) -> Suite:
        test_folder = item.path.parent
        if test_folder not in self._by_test_folder:
            with as_usage_error():
                folder = settings_folder(self._config, test_folder)
            self._by_test_folder[test_folder] = self.in_folder(folder)
        return self._by_test_folder[test_folder]

    def check_settings(self) -> None:
        """Raise pytest.UsageError now for a mistake in the main suite's settings or boards."""
        if not self.is_configured:
            return
        settings = self.main.settings
        # Without a table of its own, the chosen boards may be those of a project further down.
        if table_in(self.main.folder) is not None:
            with as_usage_error():
                settings.choose(())


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    """Turn our UsageError into pytest's, which ends the run with one line."""
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(f"edgeperf: {error}") from error


def _fits(name: str, glob: str) -> bool:
    return fnmatch.fnmatchcase(name.lower(), glob.lower())
