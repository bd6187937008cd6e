"""Baselines that no test has a use for any more."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.errors import UsageError

if TYPE_CHECKING:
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
    def __init__(self) -> None:
        self.used: set[str] = set()
        self.boards: set[str] = set()
        #: Tests and files that were skipped or failed, and so may not have reached their baselines.
        self.excused: set[Path] = set()

    def unused(self, session: pytest.Session, settings: Settings) -> Iterator[Path]:
        """Nothing unless whole files or folders ran to their end."""
        config, root = session.config, settings.root
        if session.shouldstop or session.shouldfail or session.exitstatus not in (0, 1):
            return
        if any(config.getoption(option, None) for option in _NARROWING):
            return
        boards = set(self.boards)
        # At a monorepo's root, the chosen board may be known only to a project in it.
        with contextlib.suppress(UsageError):
            boards |= {board.name for board in settings.choose(())}
        whole = [(config.invocation_params.dir / a).resolve() for a in config.args if "::" not in a]
        for path in sorted((root / settings.baselines).rglob("*.json")):
            if str(path) in self.used:
                continue
            try:
                baseline = json.loads(path.read_bytes())
                test, board = str(baseline["test"]), str(baseline["board"])
            except (OSError, ValueError, LookupError, TypeError):
                continue
            file = test.partition("::")[0]
            ran = any((root / file).resolve().is_relative_to(folder) for folder in whole)
            if ran and board in boards and not self.excused & {root / test, root / file}:
                yield path
