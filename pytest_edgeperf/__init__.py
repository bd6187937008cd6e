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
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.compare.comparison import Comparison, Finding
    from pytest_edgeperf.experiment.bench import Bench
    from pytest_edgeperf.experiment.experiment import Experiment, read_trace
    from pytest_edgeperf.experiment.selection import Selection
    from pytest_edgeperf.profile.op import Op
    from pytest_edgeperf.profile.quantity import Quantity

__all__ = [
    "Bench",
    "Board",
    "BoardError",
    "CheckFailed",
    "Comparison",
    "EdgeperfError",
    "EdgeperfWarning",
    "Experiment",
    "Finding",
    "Op",
    "Quantity",
    "RunnerError",
    "Selection",
    "TraceError",
    "UsageError",
    "hookimpl",
    "read_trace",
]

# pytest imports this package at every start, and these names bring numpy with them.
_LAZY = {
    "Bench": "experiment.bench",
    "Board": "boards.board",
    "Comparison": "compare.comparison",
    "Experiment": "experiment.experiment",
    "Finding": "compare.comparison",
    "Op": "profile.op",
    "Quantity": "profile.quantity",
    "Selection": "experiment.selection",
    "read_trace": "experiment.experiment",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
