"""Microcontrollers behind serial:// URLs."""

from pathlib import Path, PurePath
from urllib.parse import SplitResult

from pytest_edgeperf.boards.declaration import BoardKind, Setting
from pytest_edgeperf.boards.device import FirmwareDevice
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.hookspecs import hookimpl


def _make_device(settings: BoardSettings, root: Path) -> FirmwareDevice:
    # Collecting tests needs only the settings, and should not wait for pyserial.
    from pytest_edgeperf.boards.serial.device import SerialDevice

    return SerialDevice(settings, root)


def _port_name(url: SplitResult) -> str:
    return PurePath(url.netloc + url.path).name


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    flash = Setting("flash", list, default=())
    return [BoardKind("serial", device=_make_device, settings=[flash], board_name=_port_name)]
