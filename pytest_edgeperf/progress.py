"""Word of long work, for someone who is watching."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_edgeperf.errors import without_log_commands

# The longer the work has run, the rarer the lines: each pause is this part of the time so far.
_PAUSE_SHARE = 1 / 3
_LONGEST_PAUSE_SECONDS = 120


class Progress:
    """Says what is being done, but only once the work has run long enough to worry about.

    Args:
        write: Takes each line. With None, nothing is said.
        interval: The seconds before the first line, and the fewest between two lines.
    """

    def __init__(self, write: Callable[[str], object] | None = None, interval: float = 8.0) -> None:
        self._write = write
        self._interval = interval
        #: The outermost comes first.
        self._activities: list[str] = []

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        """Name the activity in the lines that are written while the block runs. Blocks may nest."""
        finished = threading.Event()
        self._activities.append(activity)
        is_outermost = len(self._activities) == 1
        if self._write and is_outermost:
            threading.Thread(target=self._report_until, args=[finished], daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            self._activities.pop()

    def say(self, text: str) -> None:
        """Write a line at once."""
        if self._write:
            self._write(without_log_commands(f"edgeperf: {text}"))

    def _report_until(self, finished: threading.Event) -> None:
        start = time.monotonic()
        pause = self._interval
        while not finished.wait(pause):
            elapsed = time.monotonic() - start
            activities = ", ".join(self._activities)
            self.say(f"{activities} ({elapsed:.0f} s)")
            pause = max(self._interval, min(_PAUSE_SHARE * elapsed, _LONGEST_PAUSE_SECONDS))
