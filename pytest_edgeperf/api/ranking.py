"""What `rank()` does and returns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.compare.outputs import Closeness, Outputs, output_errors
from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.compare.ranking_table import ranking_rows
from pytest_edgeperf.errors import CheckFailed, RunnerError, UsageError
from pytest_edgeperf.profile.metric import MODEL_SIZE, PEAK_MEMORY
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable, table
from pytest_edgeperf.regression.same_inputs import on_same_inputs, with_outputs
from pytest_edgeperf.schedule.ranking import measure_places

if TYPE_CHECKING:
    import pandas as pd

TIE = "2%"
MOST_VARIANTS = 32


@dataclass(frozen=True, repr=False)
class Ranking:
    #: The fastest first.
    places: Sequence[Place]
    notes: Sequence[str]

    @property
    def best(self) -> str:
        return self.places[0].variant

    @property
    def tied_for_best(self) -> list[str]:
        """`best`, and those that cannot be told from it."""
        return [own.variant for own in self.places if own.place == 1]

    def to_dataframe(self) -> "pd.DataFrame":
        """One row for each variant. Times are in microseconds, and sizes in bytes."""
        import pandas as pd

        return (
            pd.DataFrame(map(asdict, self.places))
            .set_index("variant", drop=False)
            .rename_axis(None)
        )

    def __repr__(self) -> str:
        whys = (
            f"{own.variant}: {own.no_error_because}." for own in self.places if own.no_error_because
        )
        lines = map(printable, [*self.notes, *whys])
        return "\n".join([table(ranking_rows(self.places), indent=""), *lines])


def rank(variants: Mapping[str, Measurement], tolerance: str) -> Ranking:
    limit = Quantity.parse(tolerance, "%").value / 100
    if not 2 <= len(variants) <= MOST_VARIANTS:
        raise UsageError(f"a ranking takes 2 to {MOST_VARIANTS} variants, not {len(variants)}")
    first, executors = next(iter(variants.values())), {}
    for name, own in variants.items():
        if own._executor is None or own._profile.exact or own.unit != "us":
            raise UsageError(f"{name!r} cannot be run again in turns: rank takes live profiles")
        executors[name] = own._executor
        if own._executor.board is not next(iter(executors.values())).board:
            raise UsageError("the variants of a ranking must be on one board")
        if (
            own._executor.request.generation or first.phases
        ) and own._profile.inputs != first._profile.inputs:
            raise UsageError(
                f"{name!r} does other work than the first variant, so they cannot be ranked"
            )
    found, notes = measure_places(executors, limit)
    sizes = {_sizes(own) for own in variants.values() if own._profile.inputs}
    notes += ["The variants take inputs of different sizes."] * (len(sizes) > 1)
    ranking = Ranking([_completed(own, variants[own.variant], first) for own in found], notes)
    first._checks.ranking = list(ranking.places)
    return ranking


def _sizes(own: Measurement) -> object:
    shapes = re.findall(r"\[(.*?)\]", " ".join(own._profile.inputs or ()))
    return tuple(sorted(tuple(sorted(shape.split(","))) for shape in shapes))


def _completed(place: Place, own: Measurement, first: Measurement) -> Place:
    memory, size = (
        s.statistic("median") if s else None
        for s in map(own._profile.samples_of, (PEAK_MEMORY, MODEL_SIZE))
    )
    place = replace(place, peak_memory=memory, model_size=size)
    if own is first:
        return place
    try:
        errors = output_errors(*_outputs(first, own), Closeness(None, None))
    except (CheckFailed, RunnerError) as error:
        return replace(place, no_error_because=str(error).partition("\n")[0].rstrip("."))
    if failed := next((error for error in errors if error.failure), None):
        return replace(place, no_error_because=str(failed).rstrip("."))
    snr = min((error.snr for error in errors if error.snr is not None), default=None)
    return replace(place, snr=snr, max_error=max(error.max_error or 0 for error in errors))


def _outputs(first: Measurement, own: Measurement) -> tuple[Outputs, Outputs]:
    """Both run on the inputs of the first."""
    theirs, ours = with_outputs(first._executor), with_outputs(own._executor)
    got, expected = on_same_inputs(ours, theirs, own._profile.inputs or [""])
    return expected, got
