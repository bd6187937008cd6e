"""A microcontroller: it is flashed with the user's own command, and prints on a serial port."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.boards.serial.port import Port
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.formats.text import quoted, without_colour
from pytest_edgeperf.masking import masked

# Such as {firmware}.
_PLACEHOLDER = re.compile(r"\{(?P<name>\w+)\}")
_QUOTED_LINES = 6


class SerialDevice:
    """The `FirmwareDevice` of a serial:// board."""

    info = BoardInfo(
        system="firmware",
        machine="microcontroller",
        kernel="",
        model=None,
        cpu=None,
        cores=None,
        governor=None,
    )

    def __init__(self, settings: BoardSettings, root: Path) -> None:
        self._name = settings.name
        self._root = root
        self._command: Sequence[str] = settings.flash
        self._port = Port(settings)
        self.address = self._port.device
        self.writes_model = self._command_has("{model}")
        self.garbled_advice = (
            f"the firmware probably does not use {self._port.baud} baud. Set its rate in the URL, "
            "as in ?baud=9600."
        )

    def flash(self, firmware: Path, model: Path | None, timeout: float) -> bytes:
        """Run the flash command, and return what the new firmware printed before it had ended."""
        values = {"firmware": str(firmware), "port": self.address}
        if model is not None:
            values["model"] = str(model)
        argv = self._argv(values)

        if self.address in " ".join(argv):
            # A tool that flashes through the port needs every byte of it.
            self._port.close()
        else:
            self._port.try_to_open()
        old_firmware_heard = self._port.hear_old_firmware()

        with tempfile.TemporaryFile() as log:
            tool = self._start(argv, log)
            deadline = time.monotonic() + timeout

            def is_over() -> bool:
                return tool.poll() is not None or time.monotonic() > deadline

            try:
                early_output = self._port.listen_until(is_over, old_firmware_heard)
                status = tool.poll()
            finally:
                tool.kill()
                tool.wait()
            if status is None:
                raise self._flash_failure(f"{argv[0]} took over {timeout:g} s", log)
            if status != 0:
                raise self._flash_failure(f"{argv[0]} exited with status {status}", log)
        return early_output

    def read(self) -> bytes:
        return self._port.read()

    def disconnect(self) -> None:
        self._port.close()

    def close(self) -> None:
        self._port.close()

    def check(self) -> str:
        """Say that the flash program exists and that the port opens, or raise BoardError."""
        program = self._argv({})[0]
        if not shutil.which(program) and not (self._root / program).is_file():
            raise BoardError(f"cannot find {program}, with which {self._name} is flashed")
        self._port.open()
        return f"{self.address} opens at {self._port.baud} baud, and {program} is there"

    def _command_has(self, placeholder: str) -> bool:
        return any(placeholder in word for word in self._command)

    def _argv(self, values: Mapping[str, str]) -> list[str]:
        """Return the flash command with these values in its placeholders. Other braces stay."""
        # A command that was given as one string has become a list of one word.
        if len(self._command) < 2 or not self._command_has("{firmware}"):
            raise UsageError(
                f"{self._name} needs its flash command as a list, such as "
                'flash = ["pyocd", "flash", "{firmware}"]'
            )

        def value_of(placeholder: re.Match[str]) -> str:
            return values.get(placeholder["name"], placeholder[0])

        return [_PLACEHOLDER.sub(value_of, word) for word in self._command]

    def _start(self, argv: Sequence[str], log: IO[bytes]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                argv, cwd=self._root, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        except OSError as error:
            raise BoardError(
                f"cannot run {argv[0]} to flash {self._name}: {error.strerror}"
            ) from error

    def _flash_failure(self, problem: str, log: IO[bytes]) -> BoardError:
        """Return an error that ends with the last lines of the flash command's output."""
        log.seek(0)
        text = masked(without_colour(log.read().decode(errors="replace")), {})
        last_lines = text.strip().splitlines()[-_QUOTED_LINES:]
        return BoardError(f"flashing {self._name} failed: {problem}{quoted(last_lines)}")
