"""Starts one side's workers, one after the other, and says how each ended."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from typing import TYPE_CHECKING

from . import forking, worker
from .protocol import Replies

if TYPE_CHECKING:
    from .protocol import Job


def main(job: Job, _: Replies | None = None) -> int:
    orders, answers = map(Replies, job["pipes"])
    obstacle = forking.obstacle() or job.get("obstacle")
    answers.send({"obstacle": obstacle})
    os.chdir(job["folder"])
    with contextlib.suppress(EOFError):
        while True:
            orders.receive()
            work = _run_anew if obstacle else worker.main
            answers.send({"ended": forking.wait(forking.start(functools.partial(work, job)))})
    return 0


def _run_anew(job: Job) -> int:
    argv = [sys.executable, *["-S"] * sys.flags.no_site, "-m", str(__package__)]
    os.execv(sys.executable, [*argv, json.dumps(dict(job, task="worker"))])
