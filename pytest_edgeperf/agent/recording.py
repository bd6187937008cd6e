"""What one process measures of itself, whether it runs a round, a sustained run or turns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .collectors import Collectors
from .inputs import as_npy
from .process import peak_memory
from .workloads import workload_for

if TYPE_CHECKING:
    from .messages import ProcessFacts, Timings, WorkloadJob
    from .workload import WarmUp


class Recording:
    """A workload, and the metrics that were taken of it so far."""

    def __init__(self, job: WorkloadJob, peak_of_import: int = 0) -> None:
        """A forked process is told its parent's peak memory, which it has forgotten."""
        self.workload = workload_for(job)
        self.collectors = Collectors(job)
        self.metrics: dict[str, list[float]] = {}
        #: Those of the first iteration as .npy files, if they were asked for.
        self.outputs: list[bytes] = []
        self._job = job
        self._peak_of_import = peak_of_import

    def start(self, keep_outputs: bool) -> float:
        """Load the workload and run it once. Returns the time of that first iteration."""
        load_time = self.workload.load(traced=False)
        first_time, result = self.workload.run_first()
        if keep_outputs:
            self.outputs = list(map(as_npy, self.workload.outputs(result)))
        self.metrics["load_time"] = [load_time]
        self.metrics["first_inference"] = [first_time]
        return first_time

    def note_peak_memory(self) -> None:
        """Take the peak memory. This has to come before the second load, for tracing."""
        self.metrics["peak_memory"] = [max(peak_memory(), self._peak_of_import)]

    def start_tracing(self, warmup: int) -> None:
        """Load the workload again with tracing on, and warm it up."""
        self.workload.load(traced=True)
        self.workload.run(1 + warmup)
        self.workload.start_trace()

    def trace(self, count: int, first_warm_up: WarmUp) -> tuple[Timings, bytes]:
        """Run `count` traced iterations, and return their times and their trace."""
        warmup = first_warm_up.iterations
        if self._job["warmup"] is None:
            # Little is left to warm up in a process that has just run the model.
            warmup = min(warmup, self.workload.cycle)
        self.start_tracing(warmup)
        timings = self.workload.time(count)
        return timings, self.workload.take_trace()

    def facts(self, identify: bool) -> ProcessFacts:
        return {
            "metrics": {**self.metrics, **self.collectors.values},
            "unmeasured": self.collectors.unmeasured,
            "inputs": self.workload.inputs,
            "software": self.workload.software() if identify else {},
        }
