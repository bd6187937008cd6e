"""Boards behind adb:// URLs, through the user's own adb."""

import contextlib
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

from pytest_edgeperf.boards.declaration import BoardKind, Setting
from pytest_edgeperf.boards.local import ChildProcess
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import LinkLost
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.hookspecs import hookimpl


class _TextProcess(ChildProcess):
    """adb.exe writes each LF as CRLF, which can be undone."""

    def __init__(self, argv: Sequence[str]) -> None:
        super().__init__(argv)
        self._stdout_chunks = _without_returns(super().read_stdout)
        self._stderr_chunks = _without_returns(super().read_stderr)

    def read_stdout(self) -> bytes:
        return next(self._stdout_chunks, b"")

    def read_stderr(self) -> bytes:
        return next(self._stderr_chunks, b"")


def _without_returns(read: Callable[[], bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in iter(read, b""):
        data = (held + chunk).replace(b"\r\n", b"\n")
        held = b"\r" * data.endswith(b"\r")
        yield from filter(None, [data.removesuffix(held)])


class AdbTransport:
    default_python = "python3"

    def __init__(self, settings: BoardSettings) -> None:
        self._settings = settings
        self._serial = unquote(settings.url.partition("://")[2].rstrip("/"))
        self._ready = False
        #: Whether stdin takes only lines of text, as that of adb.exe does.
        self.text_input = False

    def start(self, script: str) -> ChildProcess:
        if not self._ready:
            self._connect()
        # adb joins its arguments with spaces and quotes nothing.
        argv = [self._settings.adb, *self._shell, f"exec sh -c {shlex.quote(script)}"]
        return _TextProcess(argv) if self.text_input else ChildProcess(argv)

    def disconnect(self) -> None:
        if self._ready and self._over_tcp:
            with contextlib.suppress(BoardError):
                self._adb("disconnect", self._serial)
        self._ready = False

    def close(self) -> None:
        """The adb server and its connections are the user's, and stay."""

    @property
    def _shell(self) -> list[str]:
        return ["-s", self._serial, "shell", "-T", "-e", "none"]

    @property
    def _over_tcp(self) -> bool:
        return re.fullmatch(r".+:\d+", self._serial) is not None

    def _connect(self) -> None:
        # A refused connection exits 0, so only the list of devices is believed.
        said = self._adb("connect", self._serial).strip() if self._over_tcp else ""
        devices = dict(re.findall(r"^(\S+)\t(.+?)\s*$", self._adb("devices"), re.MULTILINE))
        if not self._serial and len(devices) > 1:
            raise BoardError(
                f"adb has several devices; name one as adb://SERIAL: {', '.join(devices)}"
            )
        # From here on it is this device, even if another takes its place.
        self._serial = self._serial or next(iter(devices), "")
        state, name = devices.get(self._serial), self._serial or self._settings.name
        if state is None:
            others = f"It has: {', '.join(devices)}." if devices else "It has no device at all."
            raise LinkLost(f"adb does not see {name}. {others} {said}".strip())
        if state == "unauthorized":
            raise BoardError(
                f"{name} is unauthorised: accept the USB debugging prompt on its screen"
            )
        if state.startswith("no permissions"):
            raise BoardError(f"adb may not open {name}: add a udev rule for it, or join plugdev")
        if state != "device":
            if self._over_tcp:
                self._adb("disconnect", self._serial)
            raise LinkLost(
                f"{name} is {state}: plug it in again or restart it, then check adb devices"
            )
        said = self._adb(*self._shell, "echo")
        if re.search("allocating a pty|PTY args", said):
            raise BoardError(f"{name} is too old: it takes Android 7 or later, and adb 24 or later")
        self._ready, self.text_input = True, said == "\r\n"

    def _adb(self, *arguments: str) -> str:
        adb, limit = self._settings.adb, self._settings.link_timeout
        # Not a pipe: the server that adb may start would inherit it and hold it open.
        with tempfile.TemporaryFile() as output:
            try:
                subprocess.run(
                    [adb, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=limit,
                )
            except subprocess.TimeoutExpired as error:
                raise LinkLost(f"adb {arguments[0]} gave no answer in {limit} s") from error
            except OSError as error:
                raise BoardError(
                    f"cannot run {adb} ({error.strerror}): install Android's platform tools, or "
                    "set adb for the board"
                ) from error
            output.seek(0)
            return output.read().decode(errors="replace")


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    return [BoardKind("adb", AdbTransport, [Setting("adb", str, "adb")], lambda url: url.netloc)]
