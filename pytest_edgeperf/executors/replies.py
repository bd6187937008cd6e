"""Turns the agent's facts and traces into profiles."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.agent.messages import Laps, ProcessFacts, RoundFacts, SustainedFacts, Timings
from pytest_edgeperf.executors.deployment import PlannedModel
from pytest_edgeperf.executors.phases import check_traced, read_phased
from pytest_edgeperf.profile.corrections import refill_times, tracing_cost, without_lost_time
from pytest_edgeperf.profile.metric import (
    BUILT_IN_METRICS,
    LOAD_TIME,
    PEAK_MEMORY,
    SUSTAINED,
    Metric,
)
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats, Samples
from pytest_edgeperf.request.request import Workload


class ReplyReader:
    def __init__(
        self, workload: Workload, models: Sequence[PlannedModel], metrics: Sequence[Metric]
    ) -> None:
        """`metrics` are those that extensions add."""
        self._workload = workload
        self._models = models
        self._metrics = BUILT_IN_METRICS | {metric.name: metric for metric in metrics}

    def read_round(self, facts: RoundFacts, blobs: Sequence[bytes]) -> Profile:
        """Read one process. Time that was not the model's own is taken off."""
        trace, *outputs = blobs
        process = facts["process"]
        traced = facts["traced"]
        cycle = len(process["inputs"])
        own_times = _own_times(facts["untraced"] or traced, cycle)
        total = Samples.of(own_times.pop(None))
        from_trace = self._read_trace(trace, len(traced["total"]["wall"]))
        profile = replace(
            self._with_facts(from_trace, process),
            cycle=cycle,
            outputs=read_arrays(outputs),
            total=total,
            phases={str(name): Samples.of(times) for name, times in own_times.items()},
            traced_total=Samples.of(traced["total"]["wall"]),
            traced_phases={
                name: Samples.of(laps["wall"]) for name, laps in traced["phases"].items()
            },
            is_undisturbed=True,
            lost_share=sum(traced["total"]["lost"]) / max(sum(traced["total"]["wall"]), 1),
        )
        profile = without_lost_time(profile, _lost_times(traced, cycle))
        if profile.rows_fit and not process["trace_is_limited"]:
            profile = replace(profile, tracing_cost=tracing_cost(profile))
        return self._workload.with_metrics(profile)

    def read_sustained(self, facts: SustainedFacts, blobs: Sequence[bytes]) -> Profile:
        """Read a long run, whose times are a sample that comes with the statistics of them all."""
        profile = self.read_round(facts, blobs)
        assert profile.total
        phases = {}
        for name, samples in profile.phases.items():
            phases[name] = replace(samples, of_all=facts["phase_statistics"][name])
        total = replace(profile.total, of_all=facts["total_statistics"])
        last_part = replace(profile.metrics[SUSTAINED], of_all=facts["last_part_statistics"])
        profile = replace(
            profile, total=total, phases=phases, is_undisturbed=False, tracing_cost=None
        )
        profile = profile.with_metrics({SUSTAINED: last_part})
        return self._workload.with_metrics(profile)

    def _read_trace(self, trace: bytes, iterations: int) -> Profile:
        if self._workload.is_one_call:
            return check_traced(self._models[0].plan.read(trace), iterations)
        return read_phased(trace, self._models, iterations)

    def _with_facts(self, from_trace: Profile, process: ProcessFacts) -> Profile:
        """Complete a trace's profile with what the agent knows of its process."""
        # The trace is of a second, traced load, so what it says of loading and the like is dropped.
        metrics: dict[Metric, Samples | None] = dict.fromkeys(BUILT_IN_METRICS.values())
        for name, values in process["metrics"].items():
            metrics[self._metrics[name]] = Samples.of(values)
        notes = list(from_trace.notes)
        for name, why in process["unmeasured"].items():
            notes.append(f"The {self._metrics[name].title} was not measured: {why.rstrip('.')}.")
        return replace(
            from_trace.with_metrics(metrics),
            inputs=tuple(process["inputs"]),
            output_shapes=tuple(map(tuple, process["output_shapes"])),
            later_outputs_are_broken=process["later_outputs_are_broken"],
            software=process["software"],
            rough_start={LOAD_TIME: process["load_us"], PEAK_MEMORY: 1024 * process["peak_kb"]},
            notes=tuple(notes),
        )


def read_arrays(blobs: Sequence[bytes]) -> tuple[NDArray[Any], ...]:
    return tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in blobs)


def _laps_by_phase(timings: Timings) -> dict[str | None, Laps]:
    laps: dict[str | None, Laps] = {None: timings["total"]}
    laps.update(timings["phases"].items())
    return laps


def _lost_times(timings: Timings, cycle: int) -> dict[str | None, Floats]:
    """Return what other processes took, and what the other sides made the caches lose."""
    lost_times = {}
    for phase, laps in _laps_by_phase(timings).items():
        lost = np.array(laps["lost"])
        undisturbed = np.array(laps["wall"]) - lost
        lost_times[phase] = lost + refill_times(undisturbed, timings["turns"], cycle)
    return lost_times


def _own_times(timings: Timings, cycle: int) -> dict[str | None, Floats]:
    lost = _lost_times(timings, cycle)
    return {
        phase: np.array(laps["wall"]) - lost[phase]
        for phase, laps in _laps_by_phase(timings).items()
    }
