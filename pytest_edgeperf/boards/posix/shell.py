"""Shell scripts on a board, each with a deadline."""

import contextlib
import queue
import re
import shlex
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from pytest_edgeperf.boards.transport import LinkLost, Transport
from pytest_edgeperf.errors import BoardError

# Login scripts print, and adb exits 0 when a device drops: only what is between the marks counts.
_START, _END = "edgeperf-output-follows", "edgeperf-exit-status"
_ENDING = re.compile(rf"{_END} (\d+)\n\Z".encode())
# The script leads a process group, which an SSH server does not always give it. Without setsid,
# the outer shell's group is the best there is.
_FRAME = (
    f"echo {_START}; echo {_START} >&2; "
    'if command -v setsid >/dev/null; then setsid sh -c "group=\\$\\$; $script"; '
    f'else sh -c "group=$$; $script"; fi; echo "{_END} $?"'
)

Sink = Callable[[bytearray], object]


class Command:
    """Both outputs are drained as they come, so neither can block the other.

    The script has the id of its process group in $group. With a `sink`, all but the last few bytes
    of its stdout go there as they come.
    """

    def __init__(
        self, transport: Transport, script: str, heard: Callable[[], None], sink: Sink | None = None
    ) -> None:
        self._sink = sink
        #: Why the sink took no more.
        self.sink_error: OSError | None = None
        self._process = transport.start(f"script={shlex.quote(script)}; {_FRAME}")
        self._heard = heard
        self._stdout, self._stderr = bytearray(), bytearray()
        self._activity: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.finished = False
        self._errors = _thread(lambda: self._drain(self._process.read_stderr, self._stderr))
        _thread(self._finish)

    @property
    def status(self) -> int | None:
        """None if the script's end never arrived."""
        ending = _ENDING.search(self._stdout[-64:])
        return int(ending[1]) if ending else None

    @property
    def stdout(self) -> bytes:
        output = bytes(self._stdout).partition(f"{_START}\n".encode())[2]
        return output if self.status is None else output.rpartition(_END.encode())[0]

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace").split(f"{_START}\n", 1)[-1]

    def wait(self, done: Callable[[], bool], timeout: float, sliding: bool = False) -> bool:
        """Whether `done` came true in time. Data on stdin or stdout restarts a sliding deadline."""
        deadline = time.monotonic() + timeout
        while not done():
            try:
                moved = self._activity.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if sliding and moved:
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return done()
        return True

    def feed(self, chunks: Iterable[bytes]) -> None:
        """Send these to stdin, in the background, and then end it."""

        def send() -> None:
            # A script that stops reading says why in its exit status.
            with contextlib.suppress(OSError, ValueError):
                try:
                    for chunk in chunks:
                        self._process.write(chunk)
                        self._activity.put(True)
                        # Buffers soon fill, so a long write that returns is a sign of life.
                        if len(chunk) > 1024:
                            self._heard()
                finally:
                    self._process.close_stdin()

        _thread(send)

    def abandon(self) -> None:
        """Stop waiting for a script whose link is dead."""
        self.finished = True
        self._activity.put(True)

    def close(self) -> None:
        self._process.close()

    def _drain(self, read: Callable[[], bytes], into: bytearray) -> None:
        with contextlib.suppress(OSError, ValueError):
            for chunk in iter(read, b""):
                into += chunk
                if self._sink and into is self._stdout:
                    self._spill(self._sink)
                self._heard()
                self._activity.put(into is self._stdout)

    def _spill(self, sink: Sink) -> None:
        if (start := self._stdout.find(f"{_START}\n".encode())) >= 0:
            body = slice(start + len(_START) + 1, -64)
            try:
                sink(self._stdout[body])
            except OSError as error:
                self.sink_error = error
                self.abandon()
                raise
            del self._stdout[body]

    def _finish(self) -> None:
        self._drain(self._process.read_stdout, self._stdout)
        self._errors.join()
        self.abandon()


def _thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


#: Defines `kill_group GROUP`. Shells disagree on how a negative id is written.
KILL_GROUP = 'kill_group() { kill -s KILL -- "-$1" || kill -KILL "-$1"; } 2>/dev/null'
# The job dies with its whole process group when stdin ends, as it does on a time-out, on Ctrl-C
# and when the host's process is killed. No SSH server does that by itself.
_UNTIL_STDIN_ENDS = (
    f"{KILL_GROUP}; exec 3<&0; (read x <&3; kill_group $group) >/dev/null 2>&1 & w=$!; "
    'sh -c "$job" </dev/null 3<&-; r=$?; kill $w 2>/dev/null; exit $r'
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


class Shell:
    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self.transport = transport
        self.last_heard = 0.0
        #: While the board is held, where each script leaves its group for the lock's watchdog, and
        #: the shell around it, which would block on its last line once a dead link's pipe is full.
        self.job_file: str | None = None
        self._running: weakref.WeakSet[Command] = weakref.WeakSet()

    def start(self, script: str, sink: Sink | None = None) -> Command:
        if self.job_file:
            file = shlex.quote(self.job_file)
            script = f"echo $group $PPID >{file}; trap {shlex.quote(f': >{file}')} EXIT; {script}"
        command = Command(self.transport, script, self._heard, sink)
        self._running.add(command)
        return command

    def run(self, script: str, doing: str, timeout: float = 60, sliding: bool = False) -> Result:
        command = self.start(_until_stdin_ends(script))
        return self._result(command, doing, timeout, sliding)

    def send(self, script: str, doing: str, chunks: Iterable[bytes], timeout: float = 600) -> None:
        """Run a script on a stream of data. The deadline is on a stall, not on the whole."""
        command = self.start(f"({script})")
        command.feed(chunks)
        self._check(self._result(command, doing, timeout, sliding=True), doing)

    def fetch(self, script: str, doing: str, file: BinaryIO) -> None:
        """Write a script's output to a file as it comes. Raises OSError if that fails."""
        command = self.start(_until_stdin_ends(script), file.write)
        file.write(self._check(self._result(command, doing, 60, sliding=True), doing).stdout_bytes)

    def output(self, script: str, doing: str) -> Result:
        """Run a script that has to succeed."""
        return self._check(self.run(script, doing, sliding=True), doing)

    def give_up_link(self) -> None:
        for command in list(self._running):
            command.abandon()
        self.transport.disconnect()

    def _heard(self) -> None:
        self.last_heard = time.monotonic()

    def _check(self, result: Result, doing: str) -> Result:
        if result.returncode:
            why = result.stderr.strip()[-600:] or f"exit status {result.returncode}"
            if "No space left" in why:
                why = "its disk is full. Free some space, lower cache_mb or set another workdir"
            raise BoardError(f"{self.name} failed while {doing}: {why}")
        return result

    def _result(self, command: Command, doing: str, timeout: float, sliding: bool) -> Result:
        with contextlib.closing(command):
            if not command.wait(lambda: command.finished, timeout, sliding):
                raise Timeout(f"{self.name} timed out after {timeout:g} s while {doing}")
            if command.sink_error:
                raise command.sink_error
            if command.status is None:
                raise LinkLost(f"the link to {self.name} was lost while {doing}")
            return Result(command.status, command.stdout, command.stderr)


def _until_stdin_ends(script: str) -> str:
    return f"job={shlex.quote(script)}; {_UNTIL_STDIN_ENDS}"
