"""Shell scripts on a board, each with a deadline."""

import contextlib
import shlex
import time
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from pytest_edgeperf.boards.command import Command, Sink
from pytest_edgeperf.boards.transport import LinkLost, Transport
from pytest_edgeperf.errors import BoardError

#: Defines `slay GROUP`. Shells disagree on how a negative id is written.
SLAY = 'slay() { kill -s KILL -- "-$1" || kill -KILL "-$1"; } 2>/dev/null'
# The job dies with its whole process group when stdin ends, as it does on a time-out, on Ctrl-C
# and when the host's process is killed. No SSH server does that by itself.
_TETHERED = (
    f"{SLAY}; exec 3<&0; (read x <&3; slay $group) >/dev/null 2>&1 & w=$!; "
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
        command = Command(self.transport, script, self._heard, sink)
        self._running.add(command)
        return command

    def run(self, script: str, doing: str, timeout: float = 60, sliding: bool = False) -> Result:
        command = self._start_job(_tethered(script))
        return self._result(command, doing, timeout, sliding)

    def send(self, script: str, doing: str, chunks: Iterable[bytes], timeout: float = 600) -> None:
        """Run a script on a stream of data. The deadline is on a stall, not on the whole."""
        command = self._start_job(f"({script})")
        command.feed(chunks)
        self._check(self._result(command, doing, timeout, sliding=True), doing)

    def fetch(self, script: str, doing: str, file: BinaryIO) -> None:
        """Write a script's output to a file as it comes. Raises OSError if that fails."""
        command = self._start_job(_tethered(script), file.write)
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

    def _start_job(self, script: str, sink: Sink | None = None) -> Command:
        if self.job_file:
            file = shlex.quote(self.job_file)
            script = f"echo $group $PPID >{file}; trap {shlex.quote(f': >{file}')} EXIT; {script}"
        return self.start(script, sink)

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


def _tethered(script: str) -> str:
    return f"job={shlex.quote(script)}; {_TETHERED}"
