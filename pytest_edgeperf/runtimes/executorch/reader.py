"""A Profile from an ETDump, with the names that a program and an ETRecord add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.extend import (
    FIRST_INFERENCE,
    LOAD_TIME,
    Artifact,
    EdgeperfError,
    Profile,
    Samples,
    TraceError,
    after_warmup,
    suggest,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.flatbuffer import Buffer
from pytest_edgeperf.runtimes.executorch import consistency
from pytest_edgeperf.runtimes.executorch.calls import WHOLE, Call, read_calls
from pytest_edgeperf.runtimes.executorch.etdump import Blocks, read_etdump
from pytest_edgeperf.runtimes.executorch.etrecord import read_etrecord
from pytest_edgeperf.runtimes.executorch.naming import Namer
from pytest_edgeperf.runtimes.executorch.pte import read_pte

_TICKS = {"us": 1000, "cycles": 1}
_NO_RECORD = (
    "Layer names and source lines come from an ETRecord: export with generate_etrecord=True and "
    "save it beside the model, or pass etrecord=."
)


@dataclass(frozen=True)
class _Inferences:
    method: str
    runs: Blocks
    calls: list[Call]


class EtdumpReader:
    """Reads the traces of one model."""

    def __init__(
        self,
        model: Artifact | None,
        etrecord: Artifact | None,
        model_error: type[EdgeperfError] = TraceError,
    ) -> None:
        self.methods = read_pte(model, model_error) if model else {}
        self.graphs = read_etrecord(etrecord) if etrecord else {}
        self._model = model.name if model else ""
        self._record = etrecord.name if etrecord else ""
        if etrecord and not self.graphs:
            raise TraceError(f"{self._record} holds no graph")
        for name, graph in self.graphs.items() if model else ():
            method = self.methods.get(name)
            why = (
                consistency.program_against_record(method, graph)
                if method
                else f"it has a method {name!r}"
            )
            if why:
                raise TraceError(
                    f"{self._record} does not belong to {self._model}: {why}. Export both together."
                )

    def read(
        self,
        data: Buffer,
        name: str,
        method: str | None = None,
        warmup: int = 0,
        unit: str = "us",
        only: Sequence[int] | None = None,
    ) -> Profile:
        """`only` picks inferences by their order among those of all methods."""
        blocks, ticks = read_etdump(data, name, cycles=unit == "cycles"), _TICKS[unit]
        groups = self._inferences(blocks if only is None else _picked(blocks, only), name, method)
        places = sorted(place for group in groups for place in group.runs.places)
        after_warmup(len(places), warmup, name)
        index = {place: position - warmup for position, place in enumerate(places)}
        recorded, whole = CallTimes(len(places) - warmup), np.zeros(len(places))
        for group in groups:
            at = np.array([index[place] for place in group.runs.places])
            times = np.array(group.runs.ticks) / ticks
            whole[at + warmup] = times[:, -1]
            if len(kept := at[at >= 0]):
                namer = Namer(
                    group.method, self.methods.get(group.method), self.graphs.get(group.method)
                )
                for op, column in namer.ops(group.calls):
                    recorded.add(op, kept, times[at >= 0, column])
        if not whole.any():
            raise TraceError(f"every time in {name} is zero: the runtime had no clock to read")
        notes = [] if self.graphs else [_NO_RECORD]
        if len(methods := sorted({group.method for group in groups})) > 1:
            notes.append(f"The total mixes the methods {', '.join(methods)}: pass method= for one.")
        loads = [time / ticks for time in _load_ticks(blocks)]
        total = Samples.of(whole[warmup:])
        profile = Profile(
            runtime="executorch",
            unit=unit,
            ops=recorded.ops(),
            total=total,
            traced_total=total,
            notes=tuple(notes),
        )
        if loads:
            start = {LOAD_TIME: Samples.of(loads), FIRST_INFERENCE: Samples.of(whole[:1])}
            profile = profile.with_metrics(start)
        return _without_foreign_clocks(profile)

    def _inferences(self, blocks: list[Blocks], name: str, wanted: str | None) -> list[_Inferences]:
        known = list(self.methods or self.graphs)
        if wanted and not known:
            raise TraceError("an ETDump does not name its methods: pass the model or its ETRecord")
        if wanted and wanted not in known:
            raise TraceError(f"the model has no method {wanted!r}. {suggest(wanted, known)}")
        groups = []
        for runs in blocks:
            calls = read_calls(runs)
            if not calls:
                continue
            if runs.events[-1].name != WHOLE:
                raise TraceError(f"an inference in {name} never finished")
            fitting = self._methods_of(calls, name) if known else [""]
            if not wanted and len(fitting) > 1:
                raise TraceError(f"{name} could be of {' or '.join(fitting)}: pass method=")
            if not wanted or wanted in fitting:
                groups.append(_Inferences(wanted or fitting[0], runs, calls))
        if not groups:
            raise TraceError(f"{name} holds no inference{f' of {wanted!r}' if wanted else ''}")
        return groups

    def _methods_of(self, calls: Sequence[Call], name: str) -> list[str]:
        if self.methods:
            why = {
                key: consistency.trace_against_program(calls, m) for key, m in self.methods.items()
            }
        else:
            why = {
                key: consistency.trace_against_record(calls, g) for key, g in self.graphs.items()
            }
        if all(why.values()):
            reason = why.get("forward") or next(iter(why.values()))
            raise TraceError(f"{self._model or self._record} does not belong to {name}: {reason}")
        return [method for method, reason in why.items() if not reason]


def _picked(blocks: list[Blocks], only: Sequence[int]) -> list[Blocks]:
    runs = [own for own in blocks if own.events and own.events[-1].name == WHOLE]
    places = sorted(place for own in runs for place in own.places)
    wanted = {places[index] for index in only if index < len(places)}
    picked = []
    for own in runs:
        if kept := [index for index, place in enumerate(own.places) if place in wanted]:
            ticks = [own.ticks[index] for index in kept]
            picked.append(replace(own, places=[own.places[index] for index in kept], ticks=ticks))
    return picked


def _load_ticks(blocks: list[Blocks]) -> list[float]:
    return [
        ticks[column]
        for runs in blocks
        for column, event in enumerate(runs.events)
        if event.name == "Program::load_method"
        for ticks in runs.ticks
    ]


def _without_foreign_clocks(profile: Profile) -> Profile:
    """Drop inner events that outlast their partition: some delegates report cycles, not ticks."""

    def outlasts(partition_id: str) -> bool:
        whole = profile.by_id[partition_id].samples
        parts = [op.samples for op in profile.children[partition_id] if op.samples]
        return bool(
            whole
            and parts
            and Samples.summed(parts).statistic("median") > 1.5 * whole.statistic("median")
        )

    foreign = {op.id for op in profile.children[None] if outlasts(op.id)}
    if not foreign:
        return profile
    why = "the delegate times its inner events with another clock"
    ops = tuple(
        replace(op, hidden_because=why) if op.id in foreign else op
        for op in profile.ops
        if not any(above.id in foreign for above in profile.ancestors(op))
    )
    return replace(profile, ops=ops, notes=(*profile.notes, f"Left out some rows: {why}."))
