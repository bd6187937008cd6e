"""Adds to the store how each board fared in this run."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pytest_edgeperf.baselines.board_log import add_log
from pytest_edgeperf.baselines.schema import BOARD_LOG_FORMAT, BoardUse, StoredBoardLog
from pytest_edgeperf.errors import EdgeperfError
from pytest_edgeperf.project import Project
from pytest_edgeperf.reports.result import Result

_LONGEST_ERROR = 300


def log_boards(project: Project, results: Sequence[Result]) -> str | None:
    """Write the log, unless no board was measured or failed. Return a warning if that fails."""
    results_by_board: dict[str, list[Result]] = {}
    for result in results:
        if result.board and (result.profile or _board_error(result)):
            results_by_board.setdefault(result.board, []).append(result)
    if not results_by_board:
        return None
    boards = {board: _use_of(own) for board, own in results_by_board.items()}
    try:
        log = StoredBoardLog(
            format=BOARD_LOG_FORMAT, time=datetime.now(UTC), origin=project.origin, boards=boards
        )
        add_log(project.store, log)
    except EdgeperfError as error:
        return f"how the boards fared is not in the history: {error}"
    return None


def _use_of(results: Sequence[Result]) -> BoardUse:
    errors = {result.test: error for result in results if (error := _board_error(result))}
    first_error = next(iter(errors.values()), None)
    return BoardUse(len({result.test for result in results}), len(errors), first_error)


def _board_error(result: Result) -> str | None:
    if result.error is None or not result.error.is_the_boards:
        return None
    return result.error.message.partition("\n")[0][:_LONGEST_ERROR]
