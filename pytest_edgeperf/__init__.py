"""Latency budgets and regression tests for ML models on boards and phones."""

import importlib
from typing import TYPE_CHECKING

from pytest_edgeperf.errors import (
    BoardError,
    CheckFailed,
    EdgeperfError,
    EdgeperfWarning,
    RunnerError,
    TraceError,
    UsageError,
)
from pytest_edgeperf.hookspecs import hookimpl

if TYPE_CHECKING:
    from pytest_edgeperf.api.conformance import check_board, check_runtime
    from pytest_edgeperf.api.measurement import Measurement
    from pytest_edgeperf.api.profiler import Profiler
    from pytest_edgeperf.api.ranking import Ranking
    from pytest_edgeperf.api.selection import Selection
    from pytest_edgeperf.api.traces import read_trace
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.compare.comparison import Comparison, Finding
    from pytest_edgeperf.profile.op import Op
    from pytest_edgeperf.profile.quantity import Quantity

__all__ = [
    "Board",
    "BoardError",
    "CheckFailed",
    "Comparison",
    "EdgeperfError",
    "EdgeperfWarning",
    "Finding",
    "Measurement",
    "Op",
    "Profiler",
    "Quantity",
    "Ranking",
    "RunnerError",
    "Selection",
    "TraceError",
    "UsageError",
    "check_board",
    "check_runtime",
    "hookimpl",
    "read_trace",
]

# pytest imports this package at every start, and these names bring numpy with them.
_LAZY = {
    "Board": "boards.board",
    "Comparison": "compare.comparison",
    "Finding": "compare.comparison",
    "Measurement": "api.measurement",
    "Op": "profile.op",
    "Profiler": "api.profiler",
    "Quantity": "profile.quantity",
    "Ranking": "api.ranking",
    "Selection": "api.selection",
    "check_board": "api.conformance",
    "check_runtime": "api.conformance",
    "read_trace": "api.traces",
}

# Type checkers must not see this, or they would accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
