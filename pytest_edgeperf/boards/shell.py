"""Shell scripts on a board, each with a deadline."""

import contextlib
import queue
import shlex
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pytest_edgeperf.boards.transport import Process, Transport
from pytest_edgeperf.errors import BoardError

# Login scripts print. Whatever comes before this mark is theirs.
_MARK = "edgeperf-output-follows"
# The job dies with its whole process group when stdin ends, as it does on a time-out, on Ctrl-C
# and when the host's process is killed. No SSH server does that by itself.
_TETHERED = (
    "exec 3<&0; (read x <&3; kill -s KILL -- -$$ || kill -KILL -$$) >/dev/null 2>&1 & w=$!; "
    'sh -c "$1" </dev/null 3<&-; r=$?; kill $w 2>/dev/null; exit $r'
)


class Timeout(BoardError):
    """A command outlasted its deadline and was killed."""


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")


class Command:
    """A started script. Both outputs are drained as they come, so neither can block the other."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self._stdout, self._stderr = bytearray(), bytearray()
        self._activity: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._status: list[int | None] = []
        self._errors = self._thread(lambda: self._drain(process.read_stderr, self._stderr))
        self._thread(self._finish)

    @property
    def stdout(self) -> bytes:
        return bytes(self._stdout).partition(f"{_MARK}\n".encode())[2]

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace").split(f"{_MARK}\n", 1)[-1]

    @property
    def finished(self) -> bool:
        return bool(self._status)

    @property
    def status(self) -> int | None:
        return self._status[0]

    def wait(self, done: Callable[[], bool], timeout: float, sliding: bool = False) -> bool:
        """Whether `done` came true in time. A sliding deadline restarts whenever data moves."""
        deadline = time.monotonic() + timeout
        while not done():
            try:
                self._activity.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if sliding:
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return done()
        return True

    def feed(self, chunks: Iterable[bytes]) -> None:
        def send() -> None:
            # A script that stops reading says why in its exit status.
            with contextlib.suppress(OSError, ValueError):
                try:
                    for chunk in chunks:
                        self.process.write(chunk)
                        self._activity.put(None)
                finally:
                    self.process.close_stdin()

        self._thread(send)

    def _thread(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        return thread

    def _drain(self, read: Callable[[], bytes], into: bytearray) -> None:
        with contextlib.suppress(OSError, ValueError):
            for chunk in iter(read, b""):
                into += chunk
                self._activity.put(None)

    def _finish(self) -> None:
        self._drain(self.process.read_stdout, self._stdout)
        self._errors.join()
        self._status.append(self.process.wait())
        self._activity.put(None)


class Shell:
    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self.transport = transport

    def start(self, script: str) -> Command:
        return Command(self.transport.start(f"echo {_MARK}; echo {_MARK} >&2; {script}"))

    def run(self, script: str, doing: str, timeout: float = 60, sliding: bool = False) -> Result:
        tethered = shlex.join(["sh", "-c", _TETHERED, "sh", script])
        leader = f"if command -v setsid >/dev/null; then setsid {tethered}; exit $?; fi"
        return self._result(self.start(f"{leader}; exec {tethered}"), doing, timeout, sliding)

    def send(self, script: str, doing: str, chunks: Iterable[bytes], timeout: float = 120) -> None:
        """Run a script on a stream of data. The deadline is on a stall, not on the whole."""
        command = self.start(script)
        command.feed(chunks)
        self.check(self._result(command, doing, timeout, sliding=True), doing)

    def output(self, script: str, doing: str) -> Result:
        """Run a script that has to succeed."""
        return self.check(self.run(script, doing, sliding=True), doing)

    def check(self, result: Result, doing: str) -> Result:
        if result.returncode:
            why = result.stderr.strip()[-600:] or f"exit status {result.returncode}"
            raise BoardError(f"{self.name} failed while {doing}: {why}")
        return result

    def _result(self, command: Command, doing: str, timeout: float, sliding: bool) -> Result:
        with contextlib.closing(command.process):
            if not command.wait(lambda: command.finished, timeout, sliding):
                raise Timeout(f"{self.name} timed out after {timeout:g} s while {doing}")
        if command.status is None:
            raise BoardError(f"the link to {self.name} was lost while {doing}")
        return Result(command.status, command.stdout, command.stderr)
