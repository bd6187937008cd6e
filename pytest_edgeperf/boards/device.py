"""All that a kind of board without a shell has to provide.

The plugin locks the board, and uses it only while it holds the lock. A device raises BoardError
when its hardware fails, and UsageError when its settings are wrong.
"""

from pathlib import Path
from typing import Protocol

from pytest_edgeperf.boards.info import BoardInfo


class Device(Protocol):
    """A board without a shell. With no more than this, it serves runtimes that give a HostPlan."""

    @property
    def address(self) -> str:
        """What tells this hardware from all other on the host, such as a probe's serial number.

        Boards of one kind that have the same address share a lock. If it is an absolute path,
        links are followed. It must be known without connecting.
        """

    @property
    def info(self) -> BoardInfo:
        """What the board is. It is read once, and stored in baselines."""

    def close(self) -> None:
        """Let go of everything at the end of the run. The board may never have been used."""


class FirmwareDevice(Device, Protocol):
    """A device that can be flashed, and whose firmware prints text.

    It may also have these attributes:
        writes_model: True if `flash` writes the model apart from the firmware.
        garbled_advice: What to tell the user if `read` gives bytes that are not text.
    """

    def flash(self, firmware: Path, model: Path | None, timeout: float) -> bytes | None:
        """Write the firmware and start it. Afterwards, `read` gives nothing that is older.

        Args:
            firmware: A copy of the file that profile() got as `runner`. It lasts for this call.
            model: A copy of the model likewise, if the device `writes_model`, or else None.
            timeout: Seconds after which to give up, and raise BoardError.

        Returns:
            What the new firmware seems to have printed meanwhile, if `read` will not give it. That
            is used only if the firmware falls silent without printing a whole profile.
        """

    def read(self) -> bytes:
        """Return what the firmware has printed since the last call, connecting first if need be.

        If there is nothing, return empty bytes within a fraction of a second.
        """

    def disconnect(self) -> None:
        """Drop what was not read, and leave the board to other processes until the next call."""

    def check(self) -> str:
        """Say in words that the board can be flashed and read, or raise. It must not flash it."""
