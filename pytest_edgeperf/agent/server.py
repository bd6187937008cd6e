"""Starts one side's workers, one after the other, and says how each ended."""

from __future__ import annotations

import functools
import os
import sys
from typing import TYPE_CHECKING

from . import forking, worker
from .channel import Channel
from .failures import Death, as_failure
from .process import hand_over

if TYPE_CHECKING:
    from .messages import ServerTask, WorkerTask
    from .orders import Ready, StartWorker


def main(task: ServerTask, _replies: Channel) -> None:
    serve(task, forking.forkable_pages())


def serve(task: ServerTask, pages: forking.Pages | None) -> int:
    """Start a worker for each order. `pages` are those of the process that imported the runtime."""
    orders = Channel(task["orders"])
    answers = Channel(task["answers"])
    ready: Ready = {"obstacle": forking.obstacle() or task["obstacle"]}
    answers.send(ready)
    os.chdir(task["workload"]["folder"])
    while True:
        try:
            order: StartWorker = orders.receive().facts
        except EOFError:
            return 0
        timed_start = order["timed_start"]
        worker_task: WorkerTask = {**task, "module": "worker", "timed_start": timed_start}
        if ready["obstacle"] or (timed_start and not pages):
            work = functools.partial(_start_python_anew, worker_task)
        else:
            work = functools.partial(worker.main, worker_task, pages=pages if timed_start else None)
        status = forking.wait(forking.start(work))
        # The conductor takes this for a failure, unless it has told the worker to end.
        answers.fail(as_failure(Death(status)))


def _start_python_anew(task: WorkerTask) -> int:
    flags = ["-S"] if sys.flags.no_site else []
    hand_over(task, [sys.executable, *flags, "-m", str(__package__)])
