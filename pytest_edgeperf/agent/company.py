"""The workloads that keep running beside the one that is measured."""

from __future__ import annotations

import select
import signal
from typing import TYPE_CHECKING, Mapping

from .failures import NeighbourFailed

if TYPE_CHECKING:
    from .launching import Launched
    from .messages import Task, WorkloadJob


class Companies:
    """For each side its neighbours. Only those of the side that has its turn may run."""

    def __init__(self, task: Task, workloads: Mapping[int, WorkloadJob]) -> None:
        """`workloads` are by the numbers that `run_only` takes."""
        self._task = task
        self._workloads = workloads
        self._members: dict[int, list[Launched]] = {number: [] for number in workloads}
        self._running: int | None = None

    def __enter__(self) -> Companies:
        """Start every neighbour, and wait until each has run once."""
        for number, workload in self._workloads.items():
            for job in workload["beside"]:
                # Not at the top: what it imports would count as the memory of every model.
                from .launching import Launched

                self._members[number].append(Launched(job, "neighbour", self._task))
        for member in self._everyone():
            if why := member.await_reply():
                self.__exit__()
                raise NeighbourFailed(f"{member.title}, which was to run beside it, failed: {why}")
        return self

    def __exit__(self, *_: object) -> None:
        for member in self._everyone():
            member.kill()

    def run_only(self, wanted: int) -> None:
        if wanted == self._running:
            return
        for number, members in self._members.items():
            for member in members:
                member.process.send_signal(signal.SIGCONT if number == wanted else signal.SIGSTOP)
        self._running = wanted

    def check(self) -> None:
        """Raise NeighbourFailed if one has stopped, as the times since then are not as asked."""
        for member in self._everyone():
            has_news, _, _ = select.select([member.replies.descriptor], [], [], 0)
            if has_news or member.process.poll() is not None:
                why = member.await_reply()
                raise NeighbourFailed(f"{member.title}, which ran beside it, died: {why}")

    def _everyone(self) -> list[Launched]:
        return [member for members in self._members.values() for member in members]
