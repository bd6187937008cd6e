"""The connection to a board: choosing one of a pool, holding it, and getting it back."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pytest_edgeperf.boards.lock import Busy, Lock
from pytest_edgeperf.boards.shell import Shell
from pytest_edgeperf.boards.transport import LinkLost, Transport
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.settings import BoardSettings

T = TypeVar("T")

#: How often one piece of work is started before a link that keeps dropping is an error.
ATTEMPTS = 3


class Link:
    def __init__(
        self, settings: BoardSettings, pool: Sequence[Transport], progress: Progress
    ) -> None:
        self._settings = settings
        self._pool = pool
        self._progress = progress
        self._lock: Lock | None = None
        self._reached = False
        self._dead: str | None = None
        self.shell = Shell(settings.name, pool[0])
        #: Counts the times that the lock was taken. In between, anything can happen to a board.
        self.holds = 0
        self.drops = 0

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Keep every other measurement off the board. Holds nest."""
        if self._lock:
            yield
            return
        self._take()
        try:
            yield
        finally:
            self._release()

    def persist(self, work: Callable[[], T], attempts: int = ATTEMPTS) -> T:
        """Do work under the lock, and start it again if the link drops."""
        with self.hold():
            while True:
                try:
                    assert self._lock
                    self._lock.check()
                    result = work()
                    self._lock.check()
                except LinkLost as loss:
                    self.drops += 1
                    if not (attempts := attempts - 1):
                        raise BoardError(str(loss)) from loss
                    self.shell.give_up_link()
                    self._release()
                    self._take()
                else:
                    return result

    def close(self) -> None:
        for transport in self._pool:
            transport.close()

    def _release(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            lock.close()

    def _take(self) -> None:
        if self._dead:
            raise BoardError(f"{self._dead} (found earlier in this run)")
        # A board that has answered before may be rebooting. One that never did is just absent.
        patience = self._settings.reconnect_timeout if self._reached else 0
        deadline = time.monotonic() + patience
        while self._lock is None:
            try:
                self._lock = self._choose()
            except LinkLost as loss:
                self.shell.give_up_link()
                if time.monotonic() >= deadline:
                    waited = f"{self.shell.name} did not come back in {patience} s: "
                    self._dead = f"{waited if self._reached else ''}{loss}"
                    raise BoardError(self._dead) from loss
                with self._progress.doing(f"waiting for {self.shell.name} to come back"):
                    time.sleep(0.5)
        self._reached = True
        self.holds += 1

    def _choose(self) -> Lock:
        """The first time, settle on the first member that is free, or else on one that is up."""
        busy = []
        for transport in self._pool if self._pool[1:] and not self._reached else ():
            self.shell.transport = transport
            try:
                return Lock(self.shell, self._settings, 0, self._progress)
            except Busy:
                busy.append(transport)
            except LinkLost:
                transport.disconnect()
        if busy:
            self.shell.transport = busy[0]
        return Lock(self.shell, self._settings, self._settings.lock_timeout, self._progress)
