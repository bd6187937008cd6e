"""Word of long work, for someone who is watching."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_edgeperf.errors import without_log_commands


class Progress:
    """Reports the innermost activity, but only once the work has run long enough to worry about."""

    def __init__(self, write: Callable[[str], object] | None = None, interval: float = 8.0) -> None:
        self._write = write
        self._interval = interval
        self._activities: list[str] = []

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        finished = threading.Event()
        self._activities.append(activity)
        if self._write and len(self._activities) == 1:
            threading.Thread(target=self._tick, args=[finished], daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            self._activities.pop()

    def say(self, text: str) -> None:
        if self._write:
            self._write(without_log_commands(f"edgeperf: {text}"))

    def _tick(self, finished: threading.Event) -> None:
        start = time.monotonic()
        while not finished.wait(max(self._interval, min((time.monotonic() - start) / 3, 120))):
            self.say(f"{', '.join(self._activities)} ({time.monotonic() - start:.0f} s)")
