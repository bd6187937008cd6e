"""Runs a workload at its own pace, untimed, for as long as the process that started it lives."""

from __future__ import annotations

import gc
import os
import sys
from typing import TYPE_CHECKING

from .pacing import Pacer
from .workloads import workload_for

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import WorkloadTask


def main(task: WorkloadTask, replies: Channel) -> None:
    """Reply once it has run for the first time."""
    parent = os.getppid()
    workload = workload_for(task["workload"])
    workload.load(traced=False)
    workload.run_first()
    gc.enable()
    replies.send({})
    period_us = task["workload"]["period_us"] or 0
    pacer = Pacer(period_us)
    for iterate in workload.calls(sys.maxsize):
        iterate()
        workload.phases.clear()
        if os.getppid() != parent:
            return
        pacer.note_end()
        if not pacer.wait():
            # It may have been stopped for another side's turn, and must not make up for that.
            pacer = Pacer(period_us)
