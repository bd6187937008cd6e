"""Under xdist, gives each board's tests to one worker, so that no board idles."""

import re
from collections.abc import Sequence
from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling


class ByBoard(LoadScopeScheduling):  # type: ignore[misc]
    def __init__(self, config: pytest.Config, log: Any, boards: Sequence[str]) -> None:
        super().__init__(config, log)
        longest_first = sorted(boards, key=len, reverse=True)
        any_board = "|".join(re.escape(name) for name in longest_first)
        # A board among a test's parameters, as in test_net[pi4] or test_net[int8-pi4-2].
        self._board_in_id = re.compile(rf"\[(?:.*?-)??(?P<board>{any_board})(?:-.*)?\]$")

    def _split_scope(self, nodeid: str) -> str:
        """Name the group that a test is in. The controller has only its id to go by."""
        found = self._board_in_id.search(nodeid)
        return found["board"] if found else nodeid
