"""One side's process in a set of turns. It keeps its model loaded, and runs it when told to."""

from __future__ import annotations

import os
import time
from time import perf_counter_ns, process_time_ns
from typing import TYPE_CHECKING, Iterable

from .channel import Channel
from .failures import as_failure
from .process import peak_memory
from .recording import Recording
from .waits import Waits

if TYPE_CHECKING:
    from .forking import Pages
    from .messages import Turn, WorkerTask
    from .orders import Loaded, Order, Started

# Each turn starts with one more warm-up.
_MOST_WARMUP = 2
# A model counts as single-threaded if its other threads use less than this part of a core.
_IDLE_SHARE = 0.05
_CLOCK_ERROR_SECONDS = 2e-5


def main(task: WorkerTask, _replies: Channel | None = None, pages: Pages | None = None) -> int:
    """Follow the conductor's orders until the one to end. `pages` are those of a fork's parent."""
    orders = Channel(task["orders"])
    answers = Channel(task["answers"])
    try:
        # Otherwise every process of one side would place its buffers alike, for better or worse.
        padding = [bytearray(600 + 16 * size) for size in os.urandom(4)]
        started: Started = {"pid": os.getpid()}
        answers.send(started)
        worker = _Worker(task, pages.take_up() if pages else 0)
        while True:
            order: Order = orders.receive().facts
            if order["action"] == "end":
                break
            worker.follow(order, answers)
        del padding
    except Exception as error:
        answers.fail(as_failure(error))
    return 0


class _Worker:
    def __init__(self, task: WorkerTask, peak_of_import: int) -> None:
        self._task = task
        self._recording = Recording(task["workload"], peak_of_import)
        self._workload = self._recording.workload
        self._workload.clock = Waits.of_this_thread().clock
        self._allowed_cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        self._waits = Waits([])
        self._threads = 1
        self._is_traced = False

    def follow(self, order: Order, answers: Channel) -> None:
        """Carry out one order, and answer it."""
        if order["action"] == "run":
            answers.send(self._run(order["count"], order["start"]))
        elif order["action"] == "pin":
            _pin(order["cpus"])
            if not order["single_threaded"]:
                # Like whole iterations, phases may then be waiting for the model's own threads.
                self._workload.clock = perf_counter_ns
            answers.send({})
        elif order["action"] == "finish":
            self._finish(order["identify"], answers)
        elif order["action"] == "load":
            answers.send(self._load())
        else:
            self._load_traced()
            answers.send({})

    def _load(self) -> Loaded:
        first_time = self._recording.start(keep_outputs=False)
        wall_start = time.perf_counter()
        others_start = _seconds_of_other_threads()
        warm_up = self._workload.warm_up(first_time, most=_MOST_WARMUP)
        others_used = _seconds_of_other_threads() - others_start
        idle_limit = _IDLE_SHARE * (time.perf_counter() - wall_start) + _CLOCK_ERROR_SECONDS
        asks_for_one_thread = self._task["workload"]["models"][0]["threads"] == 1
        single_threaded = asks_for_one_thread and others_used < idle_limit

        self._waits = Waits.of_this_thread() if single_threaded else Waits.of_all_threads()
        self._threads = self._waits.threads
        return {
            "fastest_us": warm_up.fastest_us,
            "single_threaded": single_threaded,
            "cycle": self._workload.cycle,
            "peak_kb": peak_memory() // 1024,
        }

    def _load_traced(self) -> None:
        self._recording.note_peak_memory()
        # Threads that the new session starts must not inherit one core.
        _pin(self._allowed_cpus)
        self._recording.start_tracing(self._task["workload"]["warmup"] or 0)
        self._is_traced = True
        self._waits = Waits([])
        self._workload.clock = perf_counter_ns

    def _run(self, count: int, start: int) -> Turn:
        """Take one turn of `count` iterations, beginning with the set of inputs `start`."""
        times: list[float] = []
        undisturbed: list[float | None] = []
        waits = self._waits
        if not self._is_traced:
            self._recording.collectors.start()
        for iterate in self._workload.calls(count, start):
            waited_before = waits.read()
            busy_before = process_time_ns()
            begun = perf_counter_ns()
            iterate()
            took = perf_counter_ns() - begun
            busy = (process_time_ns() - busy_before) // self._threads
            waited = waits.read() - waited_before
            times.append(took / 1000)
            if waited and not waits.are_timed:
                undisturbed.append(None)
            else:
                undisturbed.append(min(took, max(took - waited, busy)) / 1000)
        if not self._is_traced:
            self._recording.collectors.stop(count)
        return {"total": times, "undisturbed": undisturbed, "phases": self._workload.take_phases()}

    def _finish(self, identify: bool, answers: Channel) -> None:
        if not self._task["timed_start"]:
            # It was a bare fork, or loaded beside another, so its start says nothing.
            self._recording.metrics.clear()
        facts = self._recording.facts(identify)
        answers.send(facts, [self._workload.take_trace()] if self._is_traced else [])


def _pin(cpus: Iterable[int] | None) -> None:
    if cpus:
        os.sched_setaffinity(0, cpus)


def _seconds_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
