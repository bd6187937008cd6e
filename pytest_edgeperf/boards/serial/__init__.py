"""Microcontrollers behind serial:// URLs."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from pytest_edgeperf.boards.kinds import BoardKind, Setting
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.hookspecs import hookimpl
from pytest_edgeperf.progress import Progress

if TYPE_CHECKING:
    from pytest_edgeperf.boards.board import Board


def _board(settings: BoardSettings, root: Path, progress: Progress) -> "Board":
    from pytest_edgeperf.boards.board import Board
    from pytest_edgeperf.boards.firmware.access import FirmwareAccess

    firmware = FirmwareAccess(settings, root, progress)
    return Board(settings, progress, firmware, firmware=firmware)


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    flash = Setting("flash", list, ())
    return [
        BoardKind(
            "serial", None, [flash], lambda url: PurePath(url.netloc + url.path).name, board=_board
        )
    ]
