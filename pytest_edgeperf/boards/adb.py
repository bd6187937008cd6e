"""Boards behind adb:// URLs, through the user's own adb."""

import contextlib
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from urllib.parse import unquote

from pytest_edgeperf.boards.declaration import BoardKind, Setting
from pytest_edgeperf.boards.local import ChildProcess
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import LinkLost
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.hookspecs import hookimpl

# A line of `adb devices`: a serial and a state, such as "emulator-5554<tab>offline".
_DEVICE_LINE = re.compile(r"^(\S+)\t(.+?)\s*$", re.MULTILINE)
_HOST_AND_PORT = re.compile(r".+:\d+")
# What adb says if it or the device cannot run a shell without a terminal.
_NEEDS_TERMINAL = re.compile("allocating a pty|PTY args")


class _TextProcess(ChildProcess):
    """A process of adb.exe, which writes each LF as CRLF. This undoes that."""

    def __init__(self, argv: Sequence[str]) -> None:
        super().__init__(argv)
        self._stdout_chunks = _without_added_returns(super().read_stdout)
        self._stderr_chunks = _without_added_returns(super().read_stderr)

    def read_stdout(self) -> bytes:
        return next(self._stdout_chunks, b"")

    def read_stderr(self) -> bytes:
        return next(self._stderr_chunks, b"")


def _without_added_returns(read: Callable[[], bytes]) -> Iterator[bytes]:
    """Yield what is read with LF for each CRLF. No chunk is empty, as that would mean the end."""
    held_back = b""
    while chunk := read():
        data = (held_back + chunk).replace(b"\r\n", b"\n")
        # A CR at the end may be followed by its LF in the next chunk.
        held_back = b"\r" if data.endswith(b"\r") else b""
        data = data.removesuffix(held_back)
        if data:
            yield data


class AdbTransport:
    """The `Transport` that starts each script with `adb shell`."""

    default_python = "python3"

    def __init__(self, settings: BoardSettings) -> None:
        self._settings = settings
        _, _, serial = settings.url.partition("://")
        #: Empty until the only device is found, if the URL names none.
        self._serial = unquote(serial.rstrip("/"))
        self._is_connected = False
        #: Whether stdin takes only lines of text, as that of adb.exe does.
        self.text_input = False

    def start(self, script: str) -> ChildProcess:
        if not self._is_connected:
            self._connect()
        # adb joins its arguments with spaces and quotes nothing.
        argv = [self._settings.adb, *self._shell_arguments, f"exec sh -c {shlex.quote(script)}"]
        if self.text_input:
            return _TextProcess(argv)
        return ChildProcess(argv)

    def disconnect(self) -> None:
        if self._is_connected and self._is_over_tcp:
            with contextlib.suppress(BoardError):
                self._adb("disconnect", self._serial)
        self._is_connected = False

    def close(self) -> None:
        """Do nothing: the adb server and its connections are the user's, and stay."""

    @property
    def _shell_arguments(self) -> list[str]:
        """Those for a shell that passes every byte, having no terminal and no escape character."""
        return ["-s", self._serial, "shell", "-T", "-e", "none"]

    @property
    def _is_over_tcp(self) -> bool:
        return _HOST_AND_PORT.fullmatch(self._serial) is not None

    @property
    def _device_name(self) -> str:
        return self._serial or self._settings.name

    def _connect(self) -> None:
        connect_output = ""
        if self._is_over_tcp:
            # A refused connection exits 0, so only the list of devices is believed.
            connect_output = self._adb("connect", self._serial).strip()
        states = dict(_DEVICE_LINE.findall(self._adb("devices")))
        if not self._serial:
            # From here on it is this device, even if another takes its place.
            self._serial = _only_serial(states)
        if self._serial not in states:
            others = f"It has: {', '.join(states)}." if states else "It has no device at all."
            message = f"adb does not see {self._device_name}. {others} {connect_output}"
            raise LinkLost(message.strip())
        self._check_state(states[self._serial])

        empty_line = self._adb(*self._shell_arguments, "echo")
        if _NEEDS_TERMINAL.search(empty_line):
            raise BoardError(
                f"{self._device_name} is too old: it takes Android 7 or later, and adb 24 or later"
            )
        self.text_input = empty_line == "\r\n"
        self._is_connected = True

    def _check_state(self, state: str) -> None:
        """Raise unless the state that `adb devices` gives is that of a usable device."""
        name = self._device_name
        if state == "device":
            return
        if state == "unauthorized":
            raise BoardError(
                f"{name} is unauthorised: accept the USB debugging prompt on its screen"
            )
        if state.startswith("no permissions"):
            raise BoardError(f"adb may not open {name}: add a udev rule for it, or join plugdev")
        if self._is_over_tcp:
            self._adb("disconnect", self._serial)
        raise LinkLost(f"{name} is {state}: plug it in again or restart it, then check adb devices")

    def _adb(self, *arguments: str) -> str:
        """Run adb, and return all that it printed, whatever its exit status."""
        adb = self._settings.adb
        timeout = self._settings.link_timeout
        # Not a pipe: the server that adb may start would inherit it and hold it open.
        with tempfile.TemporaryFile() as output:
            try:
                subprocess.run(
                    [adb, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=timeout,
                )
            except subprocess.TimeoutExpired as error:
                raise LinkLost(f"adb {arguments[0]} gave no answer in {timeout} s") from error
            except OSError as error:
                raise BoardError(
                    f"cannot run {adb} ({error.strerror}): install Android's platform tools, or "
                    "set adb for the board"
                ) from error
            output.seek(0)
            return output.read().decode(errors="replace")


def _only_serial(states: Mapping[str, str]) -> str:
    """Return the serial of adb's only device, or "" if it has none. Several are an error."""
    serials = list(states)
    if len(serials) > 1:
        raise BoardError(f"adb has several devices; name one as adb://SERIAL: {', '.join(serials)}")
    return serials[0] if serials else ""


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    program = Setting("adb", str, default="adb")
    return [BoardKind("adb", AdbTransport, [program], board_name=lambda url: url.netloc)]
