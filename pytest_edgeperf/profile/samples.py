"""Repeated measurements of one thing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

STATISTICS: dict[str, Callable[[Floats], np.floating]] = {
    "mean": np.mean,
    "median": np.median,
    "p90": lambda values: np.percentile(values, 90),
    "p95": lambda values: np.percentile(values, 95),
    "p99": lambda values: np.percentile(values, 99),
    "min": np.min,
    "max": np.max,
}


@dataclass(frozen=True, eq=False)
class Samples:
    """One value per inference, round after round.

    NaN marks an inference in which the thing did not run, such as a branch that was not taken.
    """

    values: Floats
    round_sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @classmethod
    def of(cls, *rounds: ArrayLike) -> Self:
        arrays = [np.asarray(values, dtype=np.float64) for values in rounds]
        return cls(np.concatenate(arrays), tuple(map(len, arrays)))

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> Self:
        return cls.of(*(values for part in parts for values in part.rounds))

    @classmethod
    def summed(cls, parts: Sequence["Samples"]) -> Self:
        """The sum per inference of things measured in the same inferences."""
        stacked = np.stack([part.values for part in parts])
        sums = np.where(np.isnan(stacked).all(axis=0), np.nan, np.nansum(stacked, axis=0))
        return cls(sums, parts[0].round_sizes)

    @property
    def rounds(self) -> list[Floats]:
        return np.split(self.values, np.cumsum(self.round_sizes)[:-1])

    @property
    def present(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    def statistic(self, name: str) -> float:
        return float(STATISTICS[name](self.present))
