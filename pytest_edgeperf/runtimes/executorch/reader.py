"""A Profile from an ETDump, with the names that a program and an ETRecord add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.extend import (
    FIRST_INFERENCE,
    LOAD_TIME,
    Artifact,
    EdgeperfError,
    Floats,
    Op,
    Profile,
    Samples,
    TraceError,
    after_warmup,
    suggest,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.flatbuffer import Buffer
from pytest_edgeperf.runtimes.executorch import consistency
from pytest_edgeperf.runtimes.executorch.calls import INFERENCE_EVENT, Call, read_calls
from pytest_edgeperf.runtimes.executorch.etdump import BlockGroup, read_etdump
from pytest_edgeperf.runtimes.executorch.etrecord import read_etrecord
from pytest_edgeperf.runtimes.executorch.foreign_clocks import without_foreign_clocks
from pytest_edgeperf.runtimes.executorch.naming import Namer
from pytest_edgeperf.runtimes.executorch.pte import read_pte

# A tick is a nanosecond or a cycle.
_TICKS_PER_UNIT = {"us": 1000, "cycles": 1}
_LOAD_EVENT = "Program::load_method"
_NO_RECORD_NOTE = (
    "Layer names and source lines come from an ETRecord: export with generate_etrecord=True and "
    "save it beside the model, or pass etrecord=."
)


@dataclass(frozen=True)
class _Inferences:
    """The inferences that made the same calls."""

    #: Empty if neither a program nor a record is there to name it.
    method: str
    blocks: BlockGroup
    calls: list[Call]


class EtdumpReader:
    """A reader of the traces of one model."""

    def __init__(
        self,
        model: Artifact | None,
        etrecord: Artifact | None,
        model_error: type[EdgeperfError] = TraceError,
    ) -> None:
        """Read the program and the record, where given, and check that they belong together.

        A damaged program raises `model_error`.
        """
        self.methods = read_pte(model, model_error) if model else {}
        self.graphs = read_etrecord(etrecord) if etrecord else {}
        self._model_name = model.name if model else ""
        self._record_name = etrecord.name if etrecord else ""
        if etrecord and not self.graphs:
            raise TraceError(f"{self._record_name} holds no graph")
        if model:
            self._check_record_against_program()

    def read(
        self,
        data: Buffer,
        name: str,
        method: str | None = None,
        warmup: int = 0,
        unit: str = "us",
        only: Sequence[int] | None = None,
    ) -> Profile:
        """Read an ETDump into a profile.

        Args:
            data: The ETDump.
            name: What errors call it.
            method: The method whose inferences to read, or None for those of all.
            warmup: How many inferences to leave out first.
            unit: "us" if the ticks are nanoseconds, or "cycles".
            only: The inferences to read, by their order among those of all methods.
        """
        all_blocks = read_etdump(data, name, cycles=unit == "cycles")
        ticks_per_unit = _TICKS_PER_UNIT[unit]
        wanted_blocks = all_blocks
        if only is not None:
            wanted_blocks = _pick_inferences(all_blocks, only)
        groups = self._inferences(wanted_blocks, name, method)
        numbers = _inference_numbers(groups)
        after_warmup(len(numbers), warmup, name)
        ops, totals = self._ops_and_totals(groups, numbers, warmup, ticks_per_unit)
        if not totals.any():
            raise TraceError(f"every time in {name} is zero: the runtime had no clock to read")

        total = Samples.of(totals[warmup:])
        profile = Profile(
            runtime="executorch",
            unit=unit,
            ops=ops,
            total=total,
            traced_total=total,
            notes=self._notes(groups),
        )
        load_times = [ticks / ticks_per_unit for ticks in _load_ticks(all_blocks)]
        if load_times:
            # Only a trace that holds the load is known to start with the first inference.
            start_up = {LOAD_TIME: Samples.of(load_times), FIRST_INFERENCE: Samples.of(totals[:1])}
            profile = profile.with_metrics(start_up)
        return without_foreign_clocks(profile)

    def _check_record_against_program(self) -> None:
        """Raise TraceError if the program was not made from the record's graphs."""
        for name, graph in self.graphs.items():
            if name in self.methods:
                contradiction = consistency.program_against_record(self.methods[name], graph)
            else:
                contradiction = f"it has a method {name!r}"
            if contradiction:
                raise TraceError(
                    f"{self._record_name} does not belong to {self._model_name}: {contradiction}. "
                    "Export both together."
                )

    def _inferences(
        self, block_groups: list[BlockGroup], name: str, wanted: str | None
    ) -> list[_Inferences]:
        """Return the inferences among these blocks: those of the `wanted` method, or of all."""
        if wanted:
            self._check_method_exists(wanted)
        groups = []
        for blocks in block_groups:
            calls = read_calls(blocks)
            if not calls:
                continue
            if not _is_finished_inference(blocks):
                raise TraceError(f"an inference in {name} never finished")
            methods = self._possible_methods(calls, name)
            if not wanted:
                if len(methods) > 1:
                    raise TraceError(f"{name} could be of {' or '.join(methods)}: pass method=")
                groups.append(_Inferences(methods[0], blocks, calls))
            elif wanted in methods:
                groups.append(_Inferences(wanted, blocks, calls))
        if groups:
            return groups
        if wanted:
            raise TraceError(f"{name} holds no inference of {wanted!r}")
        raise TraceError(f"{name} holds no inference")

    def _check_method_exists(self, method: str) -> None:
        known = list(self.methods or self.graphs)
        if not known:
            raise TraceError("an ETDump does not name its methods: pass the model or its ETRecord")
        if method not in known:
            raise TraceError(f"the model has no method {method!r}. {suggest(method, known)}")

    def _possible_methods(self, calls: Sequence[Call], trace_name: str) -> list[str]:
        """Return the methods that may have made these calls. Raise TraceError if none may have."""
        contradictions = {}
        if self.methods:
            for name, method in self.methods.items():
                contradictions[name] = consistency.trace_against_program(calls, method)
        elif self.graphs:
            for name, graph in self.graphs.items():
                contradictions[name] = consistency.trace_against_record(calls, graph)
        else:
            return [""]
        possible = [name for name, contradiction in contradictions.items() if not contradiction]
        if possible:
            return possible
        likeliest = "forward" if "forward" in contradictions else next(iter(contradictions))
        culprit = self._model_name or self._record_name
        raise TraceError(f"{culprit} does not belong to {trace_name}: {contradictions[likeliest]}")

    def _ops_and_totals(
        self, groups: list[_Inferences], numbers: dict[int, int], warmup: int, ticks_per_unit: int
    ) -> tuple[tuple[Op, ...], Floats]:
        """Return the ops with their times after the warm-up, and the total of every inference."""
        call_times = CallTimes(len(numbers) - warmup)
        totals = np.zeros(len(numbers))
        for group in groups:
            group_numbers = np.array([numbers[place] for place in group.blocks.places])
            # A row for each inference and a column for each event. The last event is the total.
            times = np.array(group.blocks.ticks) / ticks_per_unit
            totals[group_numbers] = times[:, -1]
            is_kept = group_numbers >= warmup
            if not is_kept.any():
                continue
            sample_indices = group_numbers[is_kept] - warmup
            name = group.method
            namer = Namer(name, self.methods.get(name), self.graphs.get(name))
            for op, column in namer.ops(group.calls):
                call_times.add(op, sample_indices, times[is_kept, column])
        return call_times.ops(), totals

    def _notes(self, groups: list[_Inferences]) -> tuple[str, ...]:
        notes = []
        if not self.graphs:
            notes.append(_NO_RECORD_NOTE)
        methods = sorted({group.method for group in groups})
        if len(methods) > 1:
            notes.append(f"The total mixes the methods {', '.join(methods)}: pass method= for one.")
        return tuple(notes)


def _is_finished_inference(blocks: BlockGroup) -> bool:
    return len(blocks.events) > 0 and blocks.events[-1].name == INFERENCE_EVENT


def _sorted_places(block_groups: Sequence[BlockGroup]) -> list[int]:
    """Return the places of all these blocks, in the file's order."""
    places = []
    for blocks in block_groups:
        places.extend(blocks.places)
    return sorted(places)


def _inference_numbers(groups: list[_Inferences]) -> dict[int, int]:
    """Number these inferences from 0 in running order, and return the numbers by block's place."""
    places = _sorted_places([group.blocks for group in groups])
    return {place: number for number, place in enumerate(places)}


def _pick_inferences(block_groups: list[BlockGroup], numbers: Sequence[int]) -> list[BlockGroup]:
    """Return only the blocks of the inferences that have these numbers in running order."""
    inferences = [blocks for blocks in block_groups if _is_finished_inference(blocks)]
    places = _sorted_places(inferences)
    wanted_places = {places[number] for number in numbers if number < len(places)}
    picked = []
    for blocks in inferences:
        kept_places = []
        kept_ticks = []
        for place, ticks in zip(blocks.places, blocks.ticks, strict=True):
            if place in wanted_places:
                kept_places.append(place)
                kept_ticks.append(ticks)
        if kept_places:
            picked.append(replace(blocks, places=kept_places, ticks=kept_ticks))
    return picked


def _load_ticks(block_groups: list[BlockGroup]) -> list[float]:
    """Return how many ticks each load of a method took."""
    load_ticks: list[float] = []
    for blocks in block_groups:
        for column, event in enumerate(blocks.events):
            if event.name == _LOAD_EVENT:
                load_ticks.extend(ticks[column] for ticks in blocks.ticks)
    return load_ticks
