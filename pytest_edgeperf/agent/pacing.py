"""Iterations on a fixed schedule, as a camera's frames come."""

from __future__ import annotations

import time


class Pacer:
    """Keeps one schedule, from the moment at which it is made. A late iteration skips no other."""

    def __init__(self, period_us: float) -> None:
        self.iterations = 0
        #: How many of those ended after the next was due.
        self.missed = 0
        self._period = period_us / 1e6
        self._start = time.perf_counter()
        self._last_end = self._start

    @property
    def seconds(self) -> float:
        """How long the iterations so far take up, with the pause after the last."""
        return max(self._next_due, self._last_end) - self._start

    def note_end(self) -> None:
        """Count an iteration that has just ended."""
        self._last_end = time.perf_counter()
        self.iterations += 1
        if self._last_end > self._next_due:
            self.missed += 1

    def wait(self) -> bool:
        """Sleep until the next iteration is due. Returns False if it is overdue."""
        pause = self._next_due - time.perf_counter()
        if pause > 0:
            time.sleep(pause)
        return pause > 0

    @property
    def _next_due(self) -> float:
        return self._start + self.iterations * self._period


def pace_metrics(pacers: list[Pacer]) -> dict[str, list[float]]:
    """Sum up some schedules of one process, as metrics by their names."""
    iterations = sum(pacer.iterations for pacer in pacers)
    if not iterations:
        return {}
    return {
        "missed_deadlines": [100 * sum(pacer.missed for pacer in pacers) / iterations],
        "achieved_rate": [iterations / sum(pacer.seconds for pacer in pacers)],
    }
