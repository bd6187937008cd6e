"""What `rank()` returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.compare.ranking_table import ranking_rows
from pytest_edgeperf.profile.table import printable, table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Ranking:
    """Variants in order of their latency. Printed, it is a table."""

    #: The fastest first.
    places: Sequence[Place]
    #: Sentences on how they were measured.
    notes: Sequence[str]

    @property
    def best(self) -> str:
        """The name of the fastest variant."""
        return self.places[0].variant

    @property
    def tied_for_best(self) -> list[str]:
        """`best`, and those that cannot be told from it."""
        return [row.variant for row in self.places if row.place == 1]

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a table with a row for each variant. Times are in microseconds, sizes in bytes."""
        import pandas as pd

        frame = pd.DataFrame(map(asdict, self.places)).drop(columns=["metrics", "units"])
        metrics = pd.DataFrame([dict(place.metrics) for place in self.places])
        taken = {name: f"{name}_score" for name in frame.columns}
        frame = frame.join(metrics.rename(columns=taken))
        return frame.set_index("variant", drop=False).rename_axis(None)

    def __repr__(self) -> str:
        remarks = list(self.notes)
        for row in self.places:
            if row.no_error_because:
                remarks.append(f"{row.variant}: {row.no_error_because}.")
        return "\n".join([table(ranking_rows(self.places), indent=""), *map(printable, remarks)])
