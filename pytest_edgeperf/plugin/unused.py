"""Baselines that no test has a use for any more."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from pytest_edgeperf.settings import Settings

_NARROWING = (
    "keyword",
    "markexpr",
    "deselect",
    "ignore",
    "ignore_glob",
    "lf",
    "stepwise",
    "collectonly",
)


class Usage:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.used: set[str] = set()
        self.boards = {board.name for board in settings.choose(())}
        #: Tests and files that were skipped or failed, and so may not have reached their baselines.
        self.excused: set[str] = set()

    def unused(self, session: pytest.Session) -> Iterator[Path]:
        """Nothing unless whole files or folders ran to their end."""
        config, root = session.config, self._settings.root
        if session.shouldstop or session.shouldfail or session.exitstatus not in (0, 1):
            return
        if any(config.getoption(option, None) for option in _NARROWING):
            return
        whole = [(config.invocation_params.dir / a).resolve() for a in config.args if "::" not in a]
        for path in sorted((root / self._settings.baselines).rglob("*.json")):
            if str(path) in self.used:
                continue
            try:
                baseline = json.loads(path.read_bytes())
                test, board = str(baseline["test"]), str(baseline["board"])
            except (OSError, ValueError, LookupError, TypeError):
                continue
            file = test.partition("::")[0]
            ran = any((root / file).resolve().is_relative_to(folder) for folder in whole)
            if ran and board in self.boards and not self.excused & {test, file}:
                yield path
