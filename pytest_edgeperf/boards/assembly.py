"""Making a `Board` from what its kind provides, with the capabilities that this allows."""

from collections.abc import Sequence
from typing import cast

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.device import Device, FirmwareDevice
from pytest_edgeperf.boards.device_access import DeviceAccess
from pytest_edgeperf.boards.firmware.access import FirmwareAccess
from pytest_edgeperf.boards.posix.access import ShellAccess
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.progress import Progress


def board_with_shell(
    settings: BoardSettings, pool: Sequence[Transport], progress: Progress
) -> Board:
    """Make a board that is reached by any one of these transports."""
    for transport in pool:
        if not settings.python:
            _require(transport, ["default_python"], settings)
        _require(transport, ["start", "disconnect", "close"], settings)
    shell = ShellAccess(settings, pool, progress)
    return Board(settings, progress, shell, shell=shell)


def board_with_device(settings: BoardSettings, device: Device, progress: Progress) -> Board:
    """Make a board without a shell. It runs firmware if its device has a method `flash`."""
    _require(device, ["address", "info", "close"], settings)
    if not hasattr(device, "flash"):
        return Board(settings, progress, DeviceAccess(settings, device, progress))
    _require(device, ["read", "disconnect", "check"], settings)
    firmware = FirmwareAccess(settings, cast(FirmwareDevice, device), progress)
    return Board(settings, progress, firmware.device_access, firmware=firmware)


def _require(provided: object, attributes: Sequence[str], settings: BoardSettings) -> None:
    """Raise UsageError if a transport or a device lacks one of these attributes."""
    for attribute in attributes:
        # The class is asked first, as reading a property might connect to the board.
        if not hasattr(type(provided), attribute) and not hasattr(provided, attribute):
            raise UsageError(
                f"{type(provided).__name__}, for {settings.scheme}://, has no {attribute}"
            )
