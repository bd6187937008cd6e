"""What comes from a serial port, which may vanish while its board is flashed."""

import contextlib
import os
import time
from collections.abc import Callable
from urllib.parse import parse_qsl, unquote, urlsplit

import serial

from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.errors import BoardError, UsageError

_POLL_SECONDS = 0.05
# New firmware starts at most this long before its flash command ends.
_HEAD_START_SECONDS = 1.0
# At least this much silence parts the output of old firmware from that of new firmware.
_GAP_SECONDS = 0.2


class Port:
    """The serial port that a board's URL names. It is opened when it is read."""

    def __init__(self, settings: BoardSettings) -> None:
        url = urlsplit(settings.url)
        query = dict(parse_qsl(url.query))
        baud = query.pop("baud", "115200")
        self.device = unquote(url.netloc + url.path)
        if query or not self.device or not baud.isdecimal() or int(baud) == 0:
            raise UsageError(
                f"the URL of {settings.name} must look like serial:///dev/ttyACM0?baud=115200"
            )
        self.baud = int(baud)
        self._settings = settings
        self._serial: serial.Serial | None = None
        #: Where `device` led when it was opened. A USB device may come back as another.
        self._opened_as = ""

    def open(self) -> None:
        """Open the port, unless it is open and unchanged. Wait for a USB device to come back."""
        if self._serial and self._opened_as == os.path.realpath(self.device):
            return
        self.close()
        deadline = time.monotonic() + self._settings.link_timeout
        while True:
            try:
                self._open_now()
                return
            except (OSError, ValueError) as error:
                if time.monotonic() > deadline:
                    raise self._cannot_open(error) from error
                time.sleep(_POLL_SECONDS)

    def try_to_open(self) -> None:
        """Open the port anew if it is there. It may not exist until there is firmware."""
        self.close()
        with contextlib.suppress(OSError, ValueError):
            self._open_now()

    def close(self) -> None:
        port = self._serial
        self._serial = None
        if port:
            with contextlib.suppress(OSError):
                port.close()

    def read(self) -> bytes:
        """Return what has come, after a short wait if nothing has."""
        self.open()
        return self._read_if_open()

    def hear_old_firmware(self) -> float:
        """Listen briefly before a flash, and return the time since which the port is silent."""
        start = time.monotonic()
        is_printing = False
        while self._serial and time.monotonic() < start + _GAP_SECONDS:
            if self._read_if_open():
                is_printing = True
        return time.monotonic() if is_printing else start

    def listen_until(self, is_flashed: Callable[[], bool], last_heard: float) -> bytes:
        """Read while the board is flashed, and return what can only be from the new firmware.

        That is the last burst of output, if it began after a gap and shortly before the end.
        `last_heard` is what `hear_old_firmware` returned.
        """
        burst = b""
        burst_start: float | None = None
        while not is_flashed():
            chunk = self._read_if_open()
            if not chunk:
                continue
            arrival = time.monotonic()
            if arrival - last_heard > _GAP_SECONDS:
                burst = b""
                burst_start = arrival
            if burst_start is not None:
                burst += chunk
            last_heard = arrival
        if burst_start is None or time.monotonic() - burst_start >= _HEAD_START_SECONDS:
            return b""
        return burst

    def _open_now(self) -> None:
        self._serial = serial.Serial(self.device, self.baud, timeout=_POLL_SECONDS)
        self._opened_as = os.path.realpath(self.device)

    def _read_if_open(self) -> bytes:
        """Read as `read` does, but take a port that is closed or has vanished for a silent one."""
        if self._serial:
            try:
                return self._serial.read(max(self._serial.in_waiting, 1))
            except OSError:
                self.close()
        time.sleep(_POLL_SECONDS)
        return b""

    def _cannot_open(self, error: OSError | ValueError) -> BoardError:
        reason = str(error)
        if isinstance(error, OSError) and error.errno:
            reason = os.strerror(error.errno)
        advice = "Check that the board is plugged in and that nothing else has the port"
        if "denied" in reason:
            advice += ", and that you are in its group, such as dialout"
        board = self._settings.name
        return BoardError(f"cannot open {self.device} of {board}: {reason}. {advice}.")
