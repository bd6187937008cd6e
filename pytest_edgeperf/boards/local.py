"""The host itself as a board."""

import contextlib
import subprocess
import sys
from collections.abc import Sequence

from pytest_edgeperf.boards.declaration import BoardKind
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.hookspecs import hookimpl


class ChildProcess:
    """A `Process` that is a program on the host, with pipes to it."""

    def __init__(self, argv: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        # In a session of its own, Ctrl-C does not reach it: it ends by its stdin, and cleans up.
        self._child = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        assert self._child.stdin
        assert self._child.stdout
        assert self._child.stderr
        self._stdin, self._stdout = self._child.stdin, self._child.stdout
        self._stderr = self._child.stderr

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._stdin.write(rest) :]

    def close_stdin(self) -> None:
        self._stdin.close()

    def read_stdout(self) -> bytes:
        return self._stdout.read(1 << 20)

    def read_stderr(self) -> bytes:
        return self._stderr.read(1 << 20)

    def close(self, grace: float = 2) -> None:
        self._stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self._child.kill()
        self._child.wait()
        self._stdout.close()
        self._stderr.close()


class LocalTransport:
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
        """There is no link."""

    close = disconnect


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    return [BoardKind("local", lambda _: LocalTransport())]
