"""A program on the host, with pipes to it."""

import contextlib
import subprocess
from collections.abc import Sequence


class ChildProcess:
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
