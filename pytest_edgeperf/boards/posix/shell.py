"""Shell scripts on a board, each with a deadline."""

import base64
import contextlib
import shlex
import time
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from pytest_edgeperf.boards.posix.command import MAX_OUTPUT_BYTES, Command, Sink
from pytest_edgeperf.boards.transport import LinkLost, Transport
from pytest_edgeperf.errors import BoardError

#: Defines `kill_group GROUP`. Shells disagree on how a negative id is written.
KILL_GROUP = 'kill_group() { kill -s KILL -- "-$1" || kill -KILL "-$1"; } 2>/dev/null'
# The job dies with its whole process group when stdin ends, as it does on a time-out, on Ctrl-C
# and when the host's process is killed. No SSH server does that by itself. With $spare, what a job
# leaves behind when it ends lives on.
_UNTIL_STDIN_ENDS = (
    f"{KILL_GROUP}; exec 3<&0; (read x <&3; kill_group $group) >/dev/null 2>&1 & w=$!; "
    '(eval "$job") </dev/null 3<&-; r=$?; [ -z "$spare" ] || kill $w 2>/dev/null; exit $r'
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

    def start(self, script: str, sink: Sink | None = None, trimmed: bool = False) -> Command:
        if self.job_file:
            file = shlex.quote(self.job_file)
            script = f"echo $group $frame >{file}; trap {shlex.quote(f': >{file}')} EXIT; {script}"
        command = Command(self.transport, script, self._heard, sink, trimmed)
        self._running.add(command)
        return command

    def run(self, script: str, doing: str, timeout: float = 60, sliding: bool = False) -> Result:
        command = self.start(_until_stdin_ends(script))
        return self._result(command, doing, timeout, sliding)

    def measure(self, script: str, timeout: float, sliding: bool) -> Result:
        """No child of a round may outlive it, and its log may be of any length."""
        command = self.start(_until_stdin_ends(script, spare=False), trimmed=True)
        return self._result(command, "running a round", timeout, sliding)

    def send(self, script: str, doing: str, chunks: Iterable[bytes], timeout: float = 600) -> None:
        """Run a script on a stream of data. The deadline is on a stall, not on the whole."""
        script = f"({script})"
        if getattr(self.transport, "text_input", False):
            script, chunks = f"base64 -d | {script}", _in_base64(chunks)
        command = self.start(script)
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
            if command.overflowed:
                most = f"{MAX_OUTPUT_BYTES >> 30} GiB"
                raise BoardError(f"{self.name} printed over {most} while {doing}, and was stopped")
            if command.status is None:
                raise LinkLost(f"the link to {self.name} was lost while {doing}")
            return Result(command.status, command.stdout, command.stderr)


def _until_stdin_ends(script: str, spare: bool = True) -> str:
    return f"spare={'1' * spare}; job={shlex.quote(script)}; {_UNTIL_STDIN_ENDS}"


def _in_base64(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """As one stream: toybox stops decoding at the first padding."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        whole = len(data) - len(data) % 57
        rest = data[whole:]
        yield base64.encodebytes(data[:whole])
    yield base64.encodebytes(rest)
