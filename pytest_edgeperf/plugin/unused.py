"""Baselines that no test has a use for any more."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.errors import UsageError

if TYPE_CHECKING:
    from pytest_edgeperf.settings import Settings

# pytest's options with which only some of a file's or a folder's tests run.
_NARROWING_OPTIONS = (
    "keyword",
    "markexpr",
    "deselect",
    "ignore",
    "ignore_glob",
    "lf",
    "stepwise",
    "collectonly",
)


class BaselineUsage:
    def __init__(self) -> None:
        #: The paths of the baselines that tests read or wrote.
        self.used: set[str] = set()
        #: The names of the boards that tests ran on.
        self.boards: set[str] = set()
        #: Tests and files that were skipped or failed, and so may not have reached their baselines.
        self.excused: set[Path] = set()

    def unused(self, session: pytest.Session, settings: Settings) -> Iterator[Path]:
        """Yield the baselines that this run would have used if their tests still had a use."""
        from pytest_edgeperf.baselines.key import Key

        whole_paths = _paths_run_in_full(session)
        if not whole_paths:
            return
        boards = set(self.boards)
        # At a monorepo's root, the chosen board may be known only to a project in it.
        with contextlib.suppress(UsageError):
            boards.update(board.name for board in settings.choose(()))
        for path in sorted((settings.root / settings.baselines).rglob("*.json")):
            if str(path) in self.used:
                continue
            try:
                key = Key.in_file(path)
            except UsageError:
                continue
            if key is None or key.board not in boards:
                continue
            test_file = settings.root / key.test.partition("::")[0]
            was_run = any(test_file.resolve().is_relative_to(whole) for whole in whole_paths)
            is_excused = test_file in self.excused or settings.root / key.test in self.excused
            if was_run and not is_excused:
                yield path


def _paths_run_in_full(session: pytest.Session) -> list[Path]:
    """List the files and folders of which every test was run."""
    config = session.config
    ended_normally = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    if session.shouldstop or session.shouldfail or not ended_normally:
        return []
    if any(config.getoption(option, None) for option in _NARROWING_OPTIONS):
        return []
    working_folder = config.invocation_params.dir
    return [(working_folder / name).resolve() for name in config.args if "::" not in name]
