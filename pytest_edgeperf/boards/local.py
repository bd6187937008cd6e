"""The host itself as a board."""

import contextlib
import os
import signal
import subprocess
import sys

from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.hookspecs import hookimpl


class ChildProcess:
    """A program on the host, with pipes to it."""

    def __init__(self, argv: list[str]) -> None:
        pipe = subprocess.PIPE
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

    def wait(self) -> int:
        status = self._child.wait()
        return status if status >= 0 else 128 - status

    def close(self) -> None:
        self._stdin.close()
        try:
            self._child.wait(2)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
        self._stdout.close()
        self._stderr.close()


class LocalTransport:
    default_python = sys.executable

    def start(self, script: str) -> ChildProcess:
        try:
            return ChildProcess(["/bin/sh", "-c", script])
        except OSError as error:
            raise BoardError(f"the local board cannot start /bin/sh: {error.strerror}") from error

    def close(self) -> None:
        """There is no connection."""


@hookimpl
def edgeperf_transport(scheme: str) -> Transport | None:
    return LocalTransport() if scheme == "local" else None
