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
from pytest_edgeperf.plugin.options import read_settings

if TYPE_CHECKING:
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.boards.settings import BoardSettings
    from pytest_edgeperf.project import Project
    from pytest_edgeperf.regression.recording import Recorder
    from pytest_edgeperf.reports.sources import Sources
    from pytest_edgeperf.settings import Settings


class Suite:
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
        """Those that were chosen."""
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
    def no_board(self) -> str:
        if self.boards:
            return (
                "to run on several boards, a test must name edgeperf or edge_board as an argument"
            )
        return f"choose a board with --edgeperf-board: {', '.join(self.settings.boards)}"

    def board(self, settings: BoardSettings | None) -> Board:
        if settings is None and len(self.boards) != 1:
            raise UsageError(self.no_board)
        return self.project.board(settings or self.boards[0])

    def boards_for(self, globs: list[str]) -> list[BoardSettings]:
        """Those of the chosen boards that a marker asks for."""
        if globs == [LOCAL]:
            return [self.settings.boards[LOCAL]]
        known = [*self.settings.boards, *(board.name for board in self.boards)]
        for glob in (glob for glob in globs if not any(_fits(name, glob) for name in known)):
            text = f"the marker's boards={glob!r} fits no known board. {suggest(glob, known)}"
            # Where no board is configured, another job may name this one on its command line.
            sure = len(self.settings.boards) > 1 or difflib.get_close_matches(glob, [LOCAL])
            if sure or self.settings.strict:
                pytest.fail(f"{text} Add it under [tool.edgeperf.boards].", pytrace=False)
            warnings.warn(text, EdgeperfWarning, stacklevel=1)
        return [board for board in self.boards if any(_fits(board.name, glob) for glob in globs)]

    def test_id(self, item: pytest.Item) -> str:
        """The node id, as it is however pytest was started and whatever xdist appends."""
        names = [n.name for n in item.listchain() if isinstance(n, pytest.Class | pytest.Item)]
        file = Path(os.path.relpath(item.path, self.settings.root))
        return "::".join([file.as_posix(), *names])

    def _extensions(self) -> list[object]:
        return [
            plugin
            for _, plugin in self._config.pluginmanager.list_name_plugin()
            if isinstance(plugin, ModuleType)
            and any(name.startswith(f"{PROJECT}_") for name in vars(plugin))
        ]


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(f"edgeperf: {error}") from error


def board_globs(node: pytest.Item) -> list[str]:
    marker = node.get_closest_marker("edgeperf")
    if marker is None:
        return ["*"]
    globs = marker.kwargs.get("boards", "*")
    globs = [globs] if isinstance(globs, str) else globs
    listed = isinstance(globs, list | tuple) and globs and all(isinstance(g, str) for g in globs)
    if marker.args or set(marker.kwargs) - {"boards"} or not listed:
        pytest.fail(
            'the edgeperf marker takes only boards="glob" or a list of globs', pytrace=False
        )
    return list(globs)


def _fits(name: str, glob: str) -> bool:
    return fnmatch.fnmatchcase(name.lower(), glob.lower())
