"""Rounds. Each is a process that loads, warms up and times a workload, and then traces it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from . import forking
from .failures import as_failure
from .process import end, read_health
from .recording import Recording

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import RoundFacts, RoundsTask

# The exit status of a fork that has replied. A runtime that calls exit(0) must not pass for one.
_REPLIED = 99


def main(task: RoundsTask, replies: Channel) -> None:
    """Reply once for each round, or for one alone where processes cannot be forked."""
    pages = forking.forkable_pages() if task["rounds"] > 1 else None
    if pages is None:
        replies.send(*run_round(task, task["identify"]))
        return
    for index in range(task["rounds"]):
        if index > 0:
            read_health(task)
        identify = task["identify"] and index == 0
        pid = forking.start(functools.partial(_run_forked, task, identify, pages, replies))
        status = forking.wait(pid)
        if status != _REPLIED:
            end(status)


def _run_forked(task: RoundsTask, identify: bool, pages: forking.Pages, replies: Channel) -> int:
    try:
        facts, blobs = run_round(task, identify, peak_of_import=pages.take_up())
    except Exception as error:
        replies.fail(as_failure(error))
        return 0
    replies.send(facts, blobs)
    return _REPLIED


def run_round(
    task: RoundsTask, identify: bool, peak_of_import: int = 0
) -> tuple[RoundFacts, list[bytes]]:
    """Run one round in this process. Returns its facts, and its trace followed by any outputs."""
    recording = Recording(task["workload"], peak_of_import)
    workload = recording.workload
    warm_up = workload.warm_up(recording.start(keep_outputs=identify))
    iterations = task["iterations"] or workload.iterations(warm_up.fastest_us)

    recording.collectors.start()
    untraced = workload.time(iterations)
    recording.collectors.stop(iterations)
    recording.note_peak_memory()

    traced, trace = recording.trace(min(iterations, workload.most_traced), warm_up)
    process = recording.facts(identify)
    return {"process": process, "untraced": untraced, "traced": traced}, [trace, *recording.outputs]
