"""The text that firmware prints, watched for signs that no profile will come."""

import re
import time
from collections import Counter

from pytest_edgeperf.boards.serial.port import Port
from pytest_edgeperf.errors import BoardError, RunnerError
from pytest_edgeperf.formats.limits import MAX_LOG_BYTES
from pytest_edgeperf.formats.text import cleaned, quoted

_CRASH = re.compile(
    r"(?i)\b(hard|bus|usage|secure)[ _]?fault|MemManage|Guru Meditation|FATAL ERROR|"
    r"(AllocateTensors|Invoke)\W* failed"
)
# A boot ROM may print a little at a rate of its own.
_MOST_GARBLED = 1024


class Console:
    def __init__(self, port: Port, title: str, patience: float, data: bytes = b"") -> None:
        """After `patience` seconds of silence, nothing more is expected."""
        self._port, self._title, self.data = port, title, bytearray(data)
        self.patience = patience
        self.started = self._heard = time.monotonic()

    @property
    def text(self) -> str:
        """Its whole lines."""
        return cleaned(self.data[: self.data.rfind(b"\n") + 1].decode(errors="replace"))

    @property
    def silence(self) -> float:
        return time.monotonic() - self._heard

    @property
    def quiet(self) -> bool:
        return self.silence > self.patience

    def wait(self) -> None:
        """For a short while, or until the port pauses."""
        deadline = time.monotonic() + 0.25
        while chunk := self._port.read():
            self.data += chunk
            self._heard = time.monotonic()
            if self._heard > deadline:
                break
        if len(self.data) > MAX_LOG_BYTES:
            raise self.failure(f"printed over {MAX_LOG_BYTES >> 20} MiB")

    def check_running(self) -> None:
        if crash := _CRASH.search(self.text):
            raise self.failure(f"crashed ({crash[0]})")

    def check_hopeful(self, timeout: float) -> None:
        """For firmware that has printed no profile yet."""
        port, seconds = self._port, time.monotonic() - self.started
        late = self.quiet or seconds > timeout
        tail = self.data[-_MOST_GARBLED:]
        odd = sum(not (32 <= byte < 127 or byte in b"\t\r\n\x1b") for byte in tail)
        garbled = odd > 0.3 * len(tail)
        if garbled and (late or len(tail) == _MOST_GARBLED or seconds > self.patience):
            raise BoardError(
                f"{port.device} gives bytes that are not text: the firmware probably does not use "
                f"{port.baud} baud. Set its rate in the URL, as in ?baud=9600."
            )
        if late and not self.data:
            raise BoardError(
                f"{port.device} was silent for {seconds:.0f} s after {self._title} was flashed. "
                "Check that this is the right port and that the flash command resets the board, or "
                "raise link_timeout."
            )
        lines = Counter(filter(None, map(str.strip, self.text.split("\n"))))
        line, count = max(lines.items(), key=lambda item: item[1], default=("", 0))
        if count >= 3 and 2 * len(lines) < lines.total() and (late or seconds > self.patience):
            raise self.failure(
                f"seems to be in a reset loop: it printed {line[:60]!r} {count} times, "
                "and no whole profile"
            )
        if late:
            limit = "link_timeout" if self.quiet else "timeout="
            raise self.failure(
                f"printed no whole profile in {seconds:.0f} s. If it needs longer, raise {limit}"
            )

    def failure(self, what: str) -> RunnerError:
        lines = cleaned(self.data[-2000:].decode(errors="replace")).strip().splitlines()[-6:]
        return RunnerError(f"{self._title} {what}{quoted(lines)}")
