"""What comes from a serial port, which may vanish while its board is flashed."""

import contextlib
import os
import time
from collections.abc import Callable
from urllib.parse import parse_qsl, unquote, urlsplit

import serial

from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.errors import BoardError, UsageError

_POLL = 0.05
# New firmware starts at most this long before its flash command ends, and after such a silence.
_EARLY, _SILENCE = 1.0, 0.2


class Port:
    def __init__(self, settings: BoardSettings) -> None:
        url = urlsplit(settings.url)
        query = dict(parse_qsl(url.query))
        self.device, baud = unquote(url.netloc + url.path), query.pop("baud", "115200")
        if query or not (self.device and baud.isdecimal() and int(baud)):
            raise UsageError(
                f"the URL of {settings.name} must look like serial:///dev/ttyACM0?baud=115200"
            )
        self.baud, self._settings = int(baud), settings
        self._serial: serial.Serial | None = None
        self._opened_as = ""

    def open(self) -> None:
        """Waits for a USB device to come back. One that is open and unchanged stays so."""
        if self._serial and self._opened_as == os.path.realpath(self.device):
            return
        self.close()
        deadline = time.monotonic() + self._settings.link_timeout
        while True:
            try:
                self._open()
                return
            except (OSError, ValueError) as error:
                if time.monotonic() > deadline:
                    why = (
                        os.strerror(error.errno)
                        if isinstance(error, OSError) and error.errno
                        else error
                    )
                    group = ", and that you are in its group, such as dialout" * (
                        "denied" in str(why)
                    )
                    raise BoardError(
                        f"cannot open {self.device} of {self._settings.name}: {why}. Check that "
                        f"the board is plugged in and that nothing else has the port{group}."
                    ) from error
                time.sleep(_POLL)

    def close(self) -> None:
        port, self._serial = self._serial, None
        with contextlib.suppress(OSError):
            if port:
                port.close()

    def read(self) -> bytes:
        """What has come, after a short wait if nothing has."""
        self.open()
        return self._read()

    def listen(self, start: Callable[[], Callable[[], bool]]) -> bytes:
        """While the board is flashed. Returns what can only be from the new firmware.

        `start` starts that, and gives what tells whether it has finished.
        """
        burst, started, heard = b"", 0.0, time.monotonic()
        # Old firmware that is printing shows itself meanwhile.
        deadline, silent = heard + _SILENCE, True
        while self._serial and time.monotonic() < deadline:
            silent &= not self._read()
        heard = heard if silent else time.monotonic()
        finished = start()
        while not finished():
            if chunk := self._read():
                if time.monotonic() - heard > _SILENCE:
                    burst, started = b"", time.monotonic()
                burst, heard = burst + chunk if started else b"", time.monotonic()
        return burst if time.monotonic() - started < _EARLY else b""

    def try_to_open(self) -> None:
        """It may not exist until there is firmware."""
        self.close()
        with contextlib.suppress(OSError, ValueError):
            self._open()

    def _open(self) -> None:
        self._serial = serial.Serial(self.device, self.baud, timeout=_POLL)
        self._opened_as = os.path.realpath(self.device)

    def _read(self) -> bytes:
        try:
            if self._serial:
                return self._serial.read(max(self._serial.in_waiting, 1))
        except OSError:
            self.close()
        time.sleep(_POLL)
        return b""
