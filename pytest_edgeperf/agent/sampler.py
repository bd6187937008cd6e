"""What one process measures of itself, with tracing off and on."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

import numpy as np

from .collectors import Collectors
from .inputs import as_npy
from .pacing import Pacer, pace_metrics
from .process import peak_memory
from .stopwatch import Lap, Stopwatch
from .workloads import workload_for

if TYPE_CHECKING:
    from .messages import Laps, RoundFacts, Timings, WorkloadJob
    from .orders import Ran

# A model counts as single-threaded if its other threads use less than this part of a core.
_IDLE_SHARE = 0.05
_CLOCK_ERROR_SECONDS = 2e-5


class _Stint:
    """The timed iterations of one process with tracing off, or those with it on."""

    def __init__(self) -> None:
        self.totals: list[Lap] = []
        self.phases: list[dict[str, Lap]] = []
        self.turns: list[int] = []
        #: The schedule of each turn, if they are paced.
        self.pacers: list[Pacer] = []

    def metrics(self) -> dict[str, list[float]]:
        return {"cpu_time": [lap.cpu for lap in self.totals], **pace_metrics(self.pacers)}

    def timings(self) -> Timings:
        laps_by_phase = {}
        for name in dict.fromkeys(name for phases in self.phases for name in phases):
            laps_by_phase[name] = _as_laps([phases.get(name, Lap(0, 0)) for phases in self.phases])
        return {"total": _as_laps(self.totals), "phases": laps_by_phase, "turns": self.turns}


class Sampler:
    """A workload, and all that was measured of it so far."""

    def __init__(self, job: WorkloadJob, peak_of_import: int = 0) -> None:
        """A forked process is told its parent's peak memory, which it has forgotten."""
        self.workload = workload_for(job)
        self.collectors = Collectors(job)
        self.metrics: dict[str, list[float]] = {}
        self.is_traced = False
        self.is_single_threaded = False
        self._job = job
        self._peak_of_import = peak_of_import
        self._untraced = _Stint()
        self._traced = _Stint()
        self._trace: bytes | None = None
        self._output_shapes: list[list[int]] = []
        #: Those of the first iteration as .npy files, if they were asked for.
        self._outputs: list[bytes] = []
        self._checks_outputs = False
        self._later_outputs_are_broken = False
        self._warmup_count = 0
        self._load_us = 0.0

    def start(self, traced: bool, keep_outputs: bool) -> float:
        """Load the workload and run it once. Returns the time of that first iteration."""
        self.is_traced = traced
        self._load_us = self.workload.setup_us + self.workload.load(traced)
        wall_start = time.perf_counter()
        others_start = _seconds_of_other_threads()
        first_time, result = self.workload.run_first()
        others_used = _seconds_of_other_threads() - others_start
        idle_limit = _IDLE_SHARE * (time.perf_counter() - wall_start) + _CLOCK_ERROR_SECONDS
        asks_for_one_thread = all(model["threads"] == 1 for model in self._job["models"])
        has_used_threads = others_used >= idle_limit or self.workload.is_concurrent
        self.is_single_threaded = asks_for_one_thread and not has_used_threads
        self._watch_threads()

        outputs = self.workload.outputs(result)
        self._output_shapes = [list(array.shape) for array in outputs]
        self._checks_outputs = keep_outputs
        if keep_outputs:
            self._outputs = list(map(as_npy, outputs))
        self.metrics["load_time"] = [self._load_us]
        self.metrics["first_inference"] = [first_time]
        return first_time

    def warm_up(self, usual_count: int) -> float:
        """Run iterations that do not count, and return the fastest time so far."""
        self._warmup_count = self._warmups(usual_count)
        times = list(self.metrics["first_inference"])
        for iterate in self.workload.calls(self._warmup_count):
            start = self.workload.stopwatch.start()
            iterate()
            times.append(self.workload.stopwatch.stop(start).own)
        self._end_warm_up()
        return min(times)

    def take_turn(self, count: int) -> Ran:
        """Time iterations, and return their sums. The sets of inputs go on from the last turn."""
        stint = self._traced if self.is_traced else self._untraced
        stopwatch = self.workload.stopwatch
        if not self.is_traced:
            self.collectors.start()
        pacer = Pacer(self._job["period_us"]) if self._job["period_us"] else None
        for iterate in self.workload.calls(count, start=len(stint.totals)):
            start = stopwatch.start()
            result = iterate()
            stint.totals.append(stopwatch.stop(start))
            if pacer:
                pacer.note_end()
            is_new_set = 1 < len(stint.totals) <= self.workload.cycle
            if self._checks_outputs and self.is_traced and is_new_set:
                self._note_broken_outputs(result)
            # Its buffers are free again before the next iteration, as they are in a plain loop.
            del result
            if pacer:
                pacer.wait()
                # Threads that spin through the pause count.
                stint.totals[-1] = stint.totals[-1]._replace(cpu=stopwatch.stop(start).cpu)
        if pacer:
            stint.pacers.append(pacer)
        if not self.is_traced:
            self.collectors.stop(count)
        stint.phases += self.workload.phases
        self.workload.phases.clear()
        stint.turns.append(count)
        laps = stint.totals[-count:]
        return {"own_us": sum(lap.own for lap in laps), "lost_us": sum(lap.lost for lap in laps)}

    def switch_tracing(self) -> None:
        """Turn tracing off if it is on. Otherwise turn it on, which takes a second load."""
        if self.is_traced:
            self._trace = self.workload.take_trace()
            self.is_traced = False
            return
        self.metrics["peak_memory"] = [max(peak_memory(), self._peak_of_import)]
        self.workload.load(traced=True)
        self.is_traced = True
        self._watch_threads()
        # Little is left to warm up in a process that has just run the model.
        self.workload.run(1 + self._warmups(self._warmup_count // 2))
        self._end_warm_up()

    def finish(self, identify: bool) -> tuple[RoundFacts, list[bytes]]:
        """Return all facts, and the trace followed by any outputs."""
        trace = self.workload.take_trace() if self._trace is None else self._trace
        stint_of_total = self._untraced if self._untraced.totals else self._traced
        facts: RoundFacts = {
            "process": {
                "metrics": {**stint_of_total.metrics(), **self.metrics, **self.collectors.values},
                "unmeasured": self.collectors.unmeasured,
                "inputs": self.workload.inputs,
                "output_shapes": self._output_shapes,
                "later_outputs_are_broken": self._later_outputs_are_broken,
                "is_concurrent": self.workload.is_concurrent,
                "trace_is_limited": self.workload.most_traced < sys.maxsize,
                "load_us": self._load_us,
                "peak_kb": peak_memory() // 1024,
                "software": self.workload.software() if identify else {},
            },
            "untraced": self._untraced.timings() if self._untraced.totals else None,
            "traced": self._traced.timings(),
        }
        return facts, [trace, *self._outputs]

    def _note_broken_outputs(self, result: object) -> None:
        for array in self.workload.outputs(result):
            if array.dtype.kind in "fc" and not np.isfinite(array).all():
                self._later_outputs_are_broken = True

    def _warmups(self, usual_count: int) -> int:
        """Return how many iterations to leave out after the first of a load."""
        asked_for = self._job["warmup"]
        return max(usual_count, self.workload.fewest_warmups) if asked_for is None else asked_for

    def _end_warm_up(self) -> None:
        """Run each further shape of input once, as a runtime may prepare for each, and reset."""
        if self._job["warmup"] is None:
            shapes_seen = {self.workload.inputs[0]}
            for index, shapes in enumerate(self.workload.inputs):
                if shapes not in shapes_seen:
                    shapes_seen.add(shapes)
                    iterate = next(self.workload.calls(1, start=index))
                    iterate()
        self.workload.phases.clear()
        if self.is_traced:
            self.workload.start_trace()

    def _watch_threads(self) -> None:
        if not self.is_single_threaded:
            self.workload.stopwatch = Stopwatch.of_all_threads()


def _as_laps(laps: list[Lap]) -> Laps:
    return {"wall": [lap.wall for lap in laps], "lost": [lap.lost for lap in laps]}


def _seconds_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
