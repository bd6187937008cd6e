"""Repeated measurements of one thing."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_MOST_QUANTILES = 51
# Values that differ by no more than this part of the smallest are the same but for rounding.
_COUNTER_ROUNDING = 1e-4
# The stated figures that can be worked out for several rounds from those of each, and how.
_COMBINERS: dict[str, Callable[[Iterable[float]], float]] = {"n": sum, "min": min, "max": max}


@dataclass(frozen=True, eq=False)
class Samples:
    """One value per inference, round after round."""

    #: The values of all rounds, which are made read-only. NaN marks an inference in which the
    #: thing did not run, such as a branch that was not taken.
    values: Floats
    #: How many of the values each round has.
    round_sizes: tuple[int, ...]
    #: Not None if the values are only averages: then it has what else the tool said of the
    #: inferences, such as their number `n` or their `max`.
    stated: Mapping[str, float] | None = None
    #: If the values are a random sample of a long run: the `n`, `mean`, `min` and `max` of it all.
    of_all: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @classmethod
    def of(cls, *rounds: ArrayLike) -> Self:
        """Make samples from the value of each inference.

        Args:
            rounds: A sequence of values for each round.
        """
        arrays = [np.asarray(values, dtype=np.float64) for values in rounds]
        return cls(np.concatenate(arrays), tuple(map(len, arrays)))

    @classmethod
    def average(cls, mean: float, **stated: float) -> Self:
        """Make one round of which a tool gave only statistics.

        Args:
            mean: The mean of its inferences.
            stated: What else the tool said of them, such as `n`, `min`, `median` or `max`.
        """
        return cls(np.array([mean], np.float64), (1,), stated)

    @classmethod
    def pooled(cls, figures: Sequence[float], counts: Sequence[float]) -> Self:
        """Make samples of which every statistic is the one figure for all of their inferences.

        Args:
            figures: That of each round.
            counts: How many inferences each round had.
        """
        figure = float(np.average(figures, weights=counts))
        of_all = dict.fromkeys(("mean", *_PERCENTILES), figure) | {"n": sum(counts)}
        return cls(np.array(figures, np.float64), (1,) * len(figures), of_all=of_all)

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> Self:
        """Put the rounds of several samples of one thing after each other.

        Args:
            parts: The samples in order. If any holds only averages, so does the result.
        """
        parts = list(parts)
        values = np.concatenate([part.values for part in parts])
        round_sizes = tuple(size for part in parts for size in part.round_sizes)
        if all(part.stated is None for part in parts):
            return cls(values, round_sizes)
        stated = parts[0].stated if len(parts) == 1 else _stated_of_all(parts)
        return cls(values, round_sizes, stated)

    @classmethod
    def summed(cls, parts: Sequence["Samples"]) -> Self:
        """Add up several things for each inference. The sum is NaN only where none of them ran.

        Args:
            parts: Samples that were all measured in the same inferences.
        """
        stacked = np.stack([part.values for part in parts])
        none_ran = np.isnan(stacked).all(axis=0)
        sums = np.where(none_ran, np.nan, np.nansum(stacked, axis=0))
        stated = parts[0].stated
        if len(parts) > 1 and any(part.stated is not None for part in parts):
            # Averages add up, but nothing else that a tool states does.
            stated = {}
        return cls(sums, parts[0].round_sizes, stated)

    @property
    def rounds(self) -> list[Floats]:
        """The values, with an array for each round."""
        return np.split(self.values, np.cumsum(self.round_sizes)[:-1])

    @property
    def present(self) -> Floats:
        """The values of the inferences in which the thing ran."""
        return self.values[~np.isnan(self.values)]

    @property
    def quantiles(self) -> tuple[float, ...]:
        """Up to 51 quantiles, in equal steps from the smallest value to the largest."""
        levels = np.linspace(0, 1, min(len(self.present), _MOST_QUANTILES))
        return tuple(np.quantile(self.present, levels).round(3).tolist())

    def statistic(self, name: str) -> float:
        """Return a statistic of the values that are present, even if they are only averages.

        Args:
            name: "n", "mean", "min", "median", "p90", "p95", "p99" or "max".
        """
        return self._statistics[name]

    @functools.cached_property
    def _statistics(self) -> dict[str, float]:
        """Every statistic, from one sort. numpy's functions are too slow for thousands of ops."""
        ordered = np.sort(self.present)
        count = len(ordered)
        if count == 0:
            return dict.fromkeys(("mean", *_PERCENTILES), np.nan) | {"n": 0}
        positions = [(count - 1) * percent / 100 for percent in _PERCENTILES.values()]
        percentiles = np.interp(positions, np.arange(count), ordered).tolist()
        statistics = dict(zip(_PERCENTILES, percentiles, strict=True))
        statistics["n"] = count
        statistics["mean"] = float(ordered.sum() / count)
        statistics.update(self.of_all or {})
        return statistics

    @property
    def repeats(self) -> bool:
        """Whether there are several values and all are the same, but for a counter's rounding."""
        values = self.present
        return len(values) > 1 and bool(np.ptp(values) <= _COUNTER_ROUNDING * values.min())

    def held(self, name: str) -> float | None:
        """Return a statistic of the inferences, or None if the trace's averages do not give it.

        Args:
            name: As for `statistic`.
        """
        if self.stated is not None and name != "mean":
            return self.stated.get(name)
        return self.statistic(name)

    def scaled(self, factor: float) -> "Samples":
        """Return the samples in another unit.

        Args:
            factor: What to multiply the values by, and every stated figure but the count `n`.
        """
        if self.stated is None:
            return Samples(self.values * factor, self.round_sizes)
        stated = {}
        for name, value in self.stated.items():
            stated[name] = value if name == "n" else value * factor
        return Samples(self.values * factor, self.round_sizes, stated)


def _stated_of_all(parts: Sequence[Samples]) -> dict[str, float]:
    """Work out the count and the extremes of all parts together, where every part holds them."""
    stated = {}
    for name, combine in _COMBINERS.items():
        figures = [part.held(name) for part in parts]
        known = [figure for figure in figures if figure is not None]
        if len(known) == len(parts):
            stated[name] = combine(known)
    return stated
