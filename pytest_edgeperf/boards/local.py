"""The host itself as a board."""

import contextlib
import subprocess
import sys
from collections.abc import Sequence

from pytest_edgeperf.boards.declaration import BoardKind
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.hookspecs import hookimpl

_READ_BYTES = 1 << 20


class ChildProcess:
    """A `Process` that is a program on the host, with pipes to it."""

    def __init__(self, argv: Sequence[str]) -> None:
        """Start a program, given as its name and its arguments."""
        self._child = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            # Ctrl-C then does not reach it: it ends by its stdin, and cleans up.
            start_new_session=True,
        )
        assert self._child.stdin
        assert self._child.stdout
        assert self._child.stderr
        self._stdin = self._child.stdin
        self._stdout = self._child.stdout
        self._stderr = self._child.stderr

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            written = self._stdin.write(rest)
            rest = rest[written:]

    def close_stdin(self) -> None:
        self._stdin.close()

    def read_stdout(self) -> bytes:
        return self._stdout.read(_READ_BYTES)

    def read_stderr(self) -> bytes:
        return self._stderr.read(_READ_BYTES)

    def close(self, grace: float = 2) -> None:
        """End the program's stdin, and kill it unless it exits within `grace` seconds."""
        self._stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self._child.kill()
        self._child.wait()
        self._stdout.close()
        self._stderr.close()


class LocalTransport:
    """The `Transport` that starts scripts in the host's own shell."""

    default_python = sys.executable

    def start(self, script: str) -> ChildProcess:
        if sys.platform == "win32":
            raise UsageError(
                "Windows cannot be the board itself: choose one with --edgeperf-board "
                "ssh://user@host or adb://, or run pytest in WSL"
            )
        try:
            return ChildProcess(["/bin/sh", "-c", script])
        except OSError as error:
            raise BoardError(f"the local board cannot start /bin/sh: {error.strerror}") from error

    def disconnect(self) -> None:
        """Do nothing, as there is no link."""

    def close(self) -> None:
        """Do nothing, as there is no link."""


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    return [BoardKind("local", lambda settings: LocalTransport())]
