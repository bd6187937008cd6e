"""One side's process in a set. It keeps its model loaded, and runs it when it is told to."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Iterable

from .channel import Channel, Message
from .failures import as_failure
from .process import peak_memory
from .sampler import Sampler

if TYPE_CHECKING:
    from .forking import Pages
    from .messages import WorkerTask, WorkloadJob
    from .orders import Loaded, LoadOrder, Order, Started, Warm


def main(task: WorkerTask, _replies: Channel | None = None, pages: Pages | None = None) -> int:
    """Follow the conductor's orders until the one to end. `pages` are those of a fork's parent."""
    orders = Channel(task["orders"])
    answers = Channel(task["answers"])
    try:
        # Otherwise every process of one side would place its buffers alike, for better or worse.
        padding = [bytearray(600 + 16 * size) for size in os.urandom(4)]
        started: Started = {"pid": os.getpid()}
        answers.send(started)
        worker = Worker(task["workload"], task["timed_start"], pages.take_up() if pages else 0)
        while True:
            order: Order = orders.receive().facts
            if order["action"] == "end":
                break
            answer = worker.follow(order)
            answers.send(answer.facts, answer.blobs)
        del padding
    except Exception as error:
        answers.fail(as_failure(error))
    return 0


class Worker:
    def __init__(self, job: WorkloadJob, timed_start: bool, peak_of_import: int = 0) -> None:
        self._sampler = Sampler(job, peak_of_import)
        self._job = job
        self._timed_start = timed_start
        self._allowed_cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None

    def follow(self, order: Order) -> Message:
        """Carry out one order, and return its answer."""
        sampler = self._sampler
        if order["action"] == "load":
            return Message(self._load(order), [], None)
        if order["action"] == "warm up":
            fastest_us = sampler.warm_up(order["count"])
            warm: Warm = {"fastest_us": fastest_us, "single_threaded": sampler.is_single_threaded}
            return Message(warm, [], None)
        if order["action"] == "finish":
            if not self._timed_start:
                # It was a bare fork, or loaded beside another, so its start says nothing.
                sampler.metrics.clear()
            facts, blobs = sampler.finish(order["identify"])
            return Message(facts, blobs, None)
        if order["action"] == "run":
            return Message(sampler.take_turn(order["count"]), [], None)
        if order["action"] == "pin":
            _pin(order["cpus"])
        else:
            # Threads that a second load starts must not inherit one core.
            _pin(self._allowed_cpus)
            sampler.switch_tracing()
        return Message({}, [], None)

    def _load(self, order: LoadOrder) -> Loaded:
        workload = self._sampler.workload
        # Tracing first can save a load, but the start of such a process is not the usual one.
        saves_a_load = order["may_trace_first"] and workload.outlives_its_trace
        traced = saves_a_load or not order["has_untraced"]
        first_us = self._sampler.start(traced, order["keep_outputs"])
        return {
            "first_us": first_us,
            "is_traced": traced,
            "cycle": workload.cycle,
            "most_traced": workload.most_traced,
            "peak_kb": peak_memory() // 1024,
            "period_us": self._job["period_us"] or 0.0,
            "by_the_clock": bool(self._job["period_us"] or self._job["beside"]),
        }


def _pin(cpus: Iterable[int] | None) -> None:
    if cpus:
        os.sched_setaffinity(0, cpus)
