"""One hold on a board: one measurement runs at a time, whoever asks."""

import threading
import time
from collections.abc import Iterator

from pytest_edgeperf.boards.posix.command import Command
from pytest_edgeperf.boards.posix.lock_script import BUSY_STATUS, HELD_PREFIX, JOB_FILE, lock_script
from pytest_edgeperf.boards.posix.shell import Shell
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import LinkLost
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.progress import Progress

_RETRY_SECONDS = 0.5
_WATCH_SECONDS = 0.25
_HEARTBEATS_PER_TIMEOUT = 5


class Busy(BoardError):
    """Someone else holds the board."""


class Lock:
    """A hold on a board, from construction until `close`. It also watches the link."""

    def __init__(
        self, shell: Shell, settings: BoardSettings, timeout: float, progress: Progress
    ) -> None:
        """Take the lock. Raise Busy if someone else still has it after `timeout` seconds."""
        self._shell = shell
        self._link_timeout = settings.link_timeout
        self._released = threading.Event()
        self._command = self._take(lock_script(settings), timeout, progress)
        folder = self._command.stdout.decode().removeprefix(HELD_PREFIX).strip("\n")
        shell.job_file = f"{folder}/{JOB_FILE}"
        self._command.feed(self._heartbeats())
        threading.Thread(target=self._watch_link, daemon=True).start()

    def check(self) -> None:
        """Raise LinkLost unless the board is still held."""
        if self._command.finished:
            raise LinkLost(f"the link to {self._shell.name} was lost, and its lock with it")

    def close(self) -> None:
        self._shell.job_file = None
        # This ends the heartbeats and the script's stdin, at which it lets go.
        self._released.set()
        # Wait for that, or the next hold would find the board busy.
        self._command.wait(lambda: self._command.finished, self._link_timeout)
        self._command.close()

    def _take(self, script: str, timeout: float, progress: Progress) -> Command:
        """Run the script again and again until it holds the board, and return it as it runs."""
        name = self._shell.name
        deadline = time.monotonic() + timeout
        while True:
            command = self._attempt(script)
            if not command.finished:
                return command
            if command.status is None:
                raise LinkLost(f"the link to {name} was lost. {command.stderr}".strip())
            if command.status != BUSY_STATUS:
                raise BoardError(f"cannot take hold of {name}: {command.stderr.strip()}")
            holder = command.stdout.decode(errors="replace") or "another process"
            if time.monotonic() > deadline:
                raise Busy(f"{name} is still held by {holder} after {timeout:g} s (lock_timeout)")
            with progress.doing(f"waiting for {holder}"):
                time.sleep(_RETRY_SECONDS)

    def _attempt(self, script: str) -> Command:
        """Start the script, and return it once it holds the board or has ended."""
        command = self._shell.start(script)

        def has_answered() -> bool:
            said = command.stdout
            is_held = said.startswith(HELD_PREFIX.encode()) and said.endswith(b"\n")
            return is_held or command.finished

        try:
            if not command.wait(has_answered, self._link_timeout):
                raise LinkLost(f"{self._shell.name} gave no answer in {self._link_timeout} s")
        except BaseException:
            command.close()
            raise
        if command.finished:
            command.close()
        return command

    def _heartbeats(self) -> Iterator[bytes]:
        while not self._released.wait(self._link_timeout / _HEARTBEATS_PER_TIMEOUT):
            yield b"\n"

    def _watch_link(self) -> None:
        """Give up the link once it falls silent, so that nothing waits on it for ever."""
        while not self._released.wait(_WATCH_SECONDS):
            silence = time.monotonic() - self._shell.last_heard
            if silence > self._link_timeout or self._command.finished:
                self._shell.give_up_link()
                return
