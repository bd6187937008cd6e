"""Under xdist, gives each board's tests to one worker, so that no board idles."""

import re
from collections.abc import Sequence
from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling


class ByBoard(LoadScopeScheduling):  # type: ignore[misc]
    def __init__(self, config: pytest.Config, log: Any, boards: Sequence[str]) -> None:
        super().__init__(config, log)
        names = "|".join(map(re.escape, sorted(boards, key=len, reverse=True)))
        self._board = re.compile(rf"\[(?:.*?-)??({names})(?:-.*)?\]$")

    def _split_scope(self, nodeid: str) -> str:
        # The controller has only the tests' ids to go by.
        found = self._board.search(nodeid)
        return found[1] if found else nodeid
