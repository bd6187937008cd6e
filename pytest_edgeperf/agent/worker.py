"""One side of a pair: a process that keeps its model loaded and runs it when it is told to."""

from __future__ import annotations

import contextlib
import glob
import os
import resource
import time
from time import perf_counter_ns, process_time_ns
from typing import TYPE_CHECKING, Any

from .protocol import Replies
from .tasks import failure, peak_memory
from .workloads import workload_for

if TYPE_CHECKING:
    from .forking import Pages
    from .protocol import Job, Reply

_OWN_WAITS = "/proc/thread-self/schedstat"


def main(job: Job, _: Replies | None = None, pages: Pages | None = None) -> int:
    """Each order names a method of Worker. The last, with no name, ends the process."""
    orders, answers = map(Replies, job["pipes"])
    try:
        # Otherwise every process of one side would place its buffers alike, for better or worse.
        padding = [bytearray(600 + 16 * size) for size in os.urandom(4)]
        answers.send({"pid": os.getpid()})
        worker = Worker(job, pages.take_up() if pages else 0)
        for order, _blobs in iter(orders.receive, ({}, [])):
            answers.send(*getattr(worker, order.pop("do"))(**order))
        del padding
    except Exception as error:
        answers.send(failure(error))
    return 0


class Worker:
    def __init__(self, job: Job, peak_of_import: int) -> None:
        self._job = job
        self._peak_of_import = peak_of_import
        self._model = workload_for(job)
        self._model.clock = _Waits([_OWN_WAITS]).clock
        self._cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        self._waits = _Waits([])
        self._threads = 1
        self._traced = False

    def load(self) -> Reply:
        model = self._model
        load_time = model.load(traced=False)
        first = model.first(keep_outputs=False)[0]
        start, others = time.perf_counter(), time.process_time() - time.thread_time()
        # Each turn starts with one more.
        each = model.warm_up(first, most=2)[1]
        others = time.process_time() - time.thread_time() - others
        alone = self._job["threads"] == 1 and others < 0.05 * (time.perf_counter() - start) + 2e-5
        files = [_OWN_WAITS] if alone else glob.glob("/proc/self/task/*/schedstat")
        self._waits, self._threads = _Waits(files), max(len(files), 1)
        facts = {"each": each, "alone": alone, "inputs": model.inputs}
        if self._job["timed"]:
            facts.update(load_time=[load_time], first_inference=[first])
        return dict(facts, peak_kb=peak_memory() // 1024), []

    def load_traced(self) -> Reply:
        peak = max(peak_memory(), self._peak_of_import)
        # Threads that the new session starts must not inherit one core.
        self.pin(self._cpus)
        self._model.load(traced=True)
        self._model.run(1 + (self._job["warmup"] or 0))
        self._model.start_trace()
        self._waits, self._traced, self._model.clock = _Waits([]), True, perf_counter_ns
        return {"peak_memory": [peak]} if self._job["timed"] else {}, []

    def pin(self, cpus: Any, alone: bool = True) -> Reply:
        if not alone:
            # Like whole iterations, phases may then be waiting for the model's own threads.
            self._model.clock = perf_counter_ns
        if cpus:
            os.sched_setaffinity(0, cpus)
        return {}, []

    def run(self, count: int, start: int) -> Reply:
        """Each inference's time, and that less the time in which other work had its core."""
        times: list[float] = []
        own: list[float | None] = []
        waits = self._waits
        for infer in self._model.calls(count, start):
            waited, busy, begun = waits.read(), process_time_ns(), perf_counter_ns()
            infer()
            took = perf_counter_ns() - begun
            busy, waited = (process_time_ns() - busy) // self._threads, waits.read() - waited
            times.append(took / 1000)
            if waited and not waits.timed:
                own.append(None)
            else:
                own.append(min(took, max(took - waited, busy)) / 1000)
        return {"times": times, "own": own, "phases": self._model.take_phases()}, []

    def finish(self, first: bool) -> Reply:
        software = self._model.software() if first else {}
        return {"software": software}, [self._model.take_trace()] if self._traced else []


class _Waits:
    """The nanoseconds that threads have waited for a core, or else how often they lost one."""

    def __init__(self, paths: list[str]) -> None:
        self._files = []
        for path in paths:
            with contextlib.suppress(OSError):
                self._files.append(os.open(path, os.O_RDONLY))
        # A kernel that keeps no such record has no file, or has zeros in it.
        self.timed = any(os.pread(file, 80, 0).split()[2] != b"0" for file in self._files[:1])

    def clock(self) -> int:
        """Nanoseconds that stand still while other work has the core, where that is known."""
        while True:
            waited, now = self.read(), perf_counter_ns()
            if self.read() == waited:
                return now - waited * self.timed

    def read(self) -> int:
        if not self.timed:
            return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw
        waited = 0
        for file in self._files:
            try:
                waited += int(os.pread(file, 80, 0).split()[1])
            except OSError:
                # Its thread has ended.
                continue
        return waited
