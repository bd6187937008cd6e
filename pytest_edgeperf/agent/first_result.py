"""The process whose cold start is timed. It replies as soon as it has a result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .workloads import workload_for

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import WorkloadTask


def main(task: WorkloadTask, replies: Channel) -> None:
    workload = workload_for(task["workload"])
    workload.load(traced=False)
    workload.run_first()
    replies.send({})
