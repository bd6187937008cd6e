"""Starts one side's workers, one after the other, and says how each ended."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import TYPE_CHECKING

from . import forking, worker
from .protocol import Replies
from .tasks import hand_over

if TYPE_CHECKING:
    from .protocol import Job


def main(job: Job, _: Replies) -> None:
    serve(job, forking.own_pages())


def serve(job: Job, pages: forking.Pages | None) -> int:
    """`pages` are those of the process that imported the runtime."""
    orders, answers = map(Replies, job["pipes"])
    obstacle = forking.obstacle() or job.get("obstacle")
    answers.send({"obstacle": obstacle})
    os.chdir(job["folder"])
    with contextlib.suppress(EOFError):
        while True:
            own = dict(job, **orders.receive()[0])
            if obstacle or (own["timed"] and not pages):
                work = functools.partial(_run_anew, own)
            else:
                work = functools.partial(worker.main, own, pages=pages if own["timed"] else None)
            answers.send({"ended": forking.wait(forking.start(work))})
    return 0


def _run_anew(job: Job) -> int:
    argv = [sys.executable, *["-S"] * sys.flags.no_site, "-m", str(__package__)]
    hand_over(dict(job, task="worker"), argv)
