"""Turns the agent's facts and traces into profiles."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.agent.messages import (
    ProcessFacts,
    RoundFacts,
    SideFacts,
    SustainedFacts,
    Timings,
    Turn,
)
from pytest_edgeperf.compare.turns import Turns
from pytest_edgeperf.executors.capabilities import Round
from pytest_edgeperf.executors.deployment import PlannedModel
from pytest_edgeperf.executors.phases import check_traced, read_phased
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, SUSTAINED, Metric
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
        trace, *outputs = blobs
        traced = self._read_trace(trace, len(facts["traced"]["total"]))
        profile = self._with_facts(traced, facts["process"], facts["untraced"], facts["traced"])
        return replace(profile, outputs=read_arrays(outputs))

    def read_sustained(self, facts: SustainedFacts, blobs: Sequence[bytes]) -> Profile:
        """Read a long run, whose times are a sample that comes with the statistics of them all."""
        profile = self.read_round(facts, blobs)
        assert profile.total
        phases = {}
        for name, samples in profile.phases.items():
            phases[name] = replace(samples, of_all=facts["phase_statistics"][name])
        total = replace(profile.total, of_all=facts["total_statistics"])
        last_part = replace(profile.metrics[SUSTAINED], of_all=facts["last_part_statistics"])
        profile = replace(profile, total=total, phases=phases).with_metrics({SUSTAINED: last_part})
        return self._workload.with_metrics(profile)

    def read_turns(self, facts: SideFacts, trace: bytes | None) -> Round:
        """Read one process's turns. Its profile lacks the iterations that refilled the caches."""
        untraced = _turns_by_phase(facts["untraced"], facts)
        if trace is None:
            return Round(None, untraced)
        traced = _turns_by_phase(facts["traced"], facts)
        totals = traced[None].times
        from_trace = self._read_trace(trace, totals.size)

        def kept(values: Floats) -> Floats:
            return values.reshape(totals.shape)[:, facts["dropped"] :].ravel()

        ops = []
        for op in from_trace.ops:
            if op.samples:
                op = replace(op, samples=Samples.of(kept(op.samples.values)))
            ops.append(op)
        traced_times = {name: kept(turns.times) for name, turns in traced.items()}
        if from_trace.traced_total:
            traced_times[None] = kept(from_trace.traced_total.values)
        untraced_times = {name: turns.typical.ravel() for name, turns in untraced.items()}
        profile = self._with_facts(
            replace(from_trace, ops=tuple(ops), traced_total=None),
            facts["process"],
            _as_timings(untraced_times),
            _as_timings(traced_times),
        )
        return Round(profile, untraced)

    def _read_trace(self, trace: bytes, iterations: int) -> Profile:
        if self._workload.is_one_call:
            return check_traced(self._models[0].plan.read(trace), iterations)
        return read_phased(trace, self._models, iterations)

    def _with_facts(
        self, from_trace: Profile, process: ProcessFacts, untraced: Timings, traced: Timings
    ) -> Profile:
        """Complete a trace's profile with what the agent measured itself."""
        # The trace is of a second, traced load, so what it says of loading and the like is dropped.
        metrics: dict[Metric, Samples | None] = dict.fromkeys(BUILT_IN_METRICS.values())
        for name, values in process["metrics"].items():
            metrics[self._metrics[name]] = Samples.of(values)
        notes = list(from_trace.notes)
        for name, why in process["unmeasured"].items():
            notes.append(f"The {self._metrics[name].title} was not measured: {why.rstrip('.')}.")
        profile = replace(
            from_trace.with_metrics(metrics),
            total=Samples.of(untraced["total"]),
            traced_total=from_trace.traced_total or Samples.of(traced["total"]),
            phases=_samples_by_phase(untraced),
            traced_phases=_samples_by_phase(traced),
            inputs=tuple(process["inputs"]),
            cycle=len(process["inputs"]),
            software=process["software"],
            notes=tuple(notes),
        )
        return self._workload.with_metrics(profile)


def read_arrays(blobs: Sequence[bytes]) -> tuple[NDArray[Any], ...]:
    return tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in blobs)


def _samples_by_phase(timings: Timings) -> dict[str, Samples]:
    return {name: Samples.of(times) for name, times in timings["phases"].items()}


def _as_timings(times: Mapping[str | None, Floats]) -> Timings:
    """Take the times under None as the totals, and the others as those of the phases."""
    phases = {name: values.tolist() for name, values in times.items() if name}
    return {"total": times[None].tolist(), "phases": phases}


def _turns_by_phase(turns: Sequence[Turn], facts: SideFacts) -> dict[str | None, Turns]:
    """Put the times of each phase, and under None the totals, in a row for each turn."""

    def arranged(times: Floats, undisturbed: Floats) -> Turns:
        return Turns(times, undisturbed, facts["dropped"], facts["cycle"], facts["single_threaded"])

    totals = np.array([turn["total"] for turn in turns], float)
    undisturbed = np.array([turn["undisturbed"] for turn in turns], float)
    by_phase: dict[str | None, Turns] = {None: arranged(totals, undisturbed)}
    never_entered = [0.0] * totals.shape[1]
    for phase in turns[0]["phases"]:
        times = np.array([turn["phases"].get(phase, never_entered) for turn in turns], float)
        # The worker's clock for phases has left out the disturbances already.
        by_phase[phase] = arranged(times, times)
    return by_phase
