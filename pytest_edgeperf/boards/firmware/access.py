"""What a board that runs firmware can do: be flashed, be read, and tell what it was given last."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.device import FirmwareDevice
from pytest_edgeperf.boards.device_access import DeviceAccess
from pytest_edgeperf.boards.firmware.console import Console
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.progress import Progress


@dataclass(frozen=True)
class Flashed:
    """What a process of this host noted about the firmware that it left on a board."""

    #: The hashes of the files that were flashed.
    image: str
    process_id: int
    #: The time of an inference, if it is always the same. It lets others know the firmware again.
    exact_total: float | None


class FirmwareAccess:
    """The capability of a board that can be flashed and has a console.

    But for `check`, its methods are called while the board is held.
    """

    def __init__(self, settings: BoardSettings, device: FirmwareDevice, progress: Progress) -> None:
        self._name = settings.name
        self._device = device
        self._progress = progress
        self._flashes = 0
        #: What the board offers besides this capability.
        self.device_access = DeviceAccess(settings, device, progress, device.disconnect)
        self._note_file = Path(f"{self.device_access.lock_file}.flashed")
        #: Whether the model is flashed as a file of its own, apart from the firmware.
        self.writes_model: bool = getattr(device, "writes_model", False)

    @property
    def epoch(self) -> int:
        """A number that changes when the board is taken or flashed, which ends any `Console`."""
        return self.device_access.holds + self._flashes

    def check(self) -> str:
        """Say in words that the board can be flashed and read, or raise why it cannot."""
        with self.device_access.hold():
            return self._device.check()

    def flash(self, firmware: Artifact, model: Artifact | None, timeout: float) -> bytes:
        """Flash the board, and return what the new firmware seems to have printed meanwhile."""
        self.forget_flashed()
        self._flashes += 1
        with (
            self._progress.doing(f"flashing {firmware.name}"),
            tempfile.TemporaryDirectory() as folder,
        ):
            firmware_path = _saved(firmware, Path(folder))
            model_path = None if model is None else _saved(model, Path(folder))
            return self._device.flash(firmware_path, model_path, timeout) or b""

    def console(self, firmware_name: str, patience: float) -> Console:
        """Start to collect what the firmware prints. `patience` is as for `Console`."""
        return Console(self._device, f"{firmware_name} on {self._name}", patience)

    def drop_unread(self) -> None:
        """Drop what the firmware has printed so far."""
        self._device.disconnect()

    def last_flashed(self) -> Flashed | None:
        """Return what any process last noted about the firmware on the board."""
        try:
            image, process_id, total = self._note_file.read_text().split(" ")
            return Flashed(image, int(process_id), float(total) if total else None)
        except (FileNotFoundError, ValueError):
            return None

    def note_flashed(self, image: str, exact_total: float | None = None) -> None:
        """Note that this process has seen this image run on the board."""
        total = "" if exact_total is None else str(exact_total)
        # Another user's file cannot be written to, but it can be replaced.
        self.forget_flashed()
        self._note_file.write_text(f"{image} {os.getpid()} {total}")

    def forget_flashed(self) -> None:
        """Note that the firmware on the board is unknown."""
        self._note_file.unlink(missing_ok=True)


def _saved(file: Artifact, folder: Path) -> Path:
    file.save_in(folder)
    return folder / file.name
