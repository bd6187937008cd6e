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
_QUANTILES = 51
_SAME = 1e-4
_COMBINED: dict[str, Callable[[Iterable[float]], float]] = {"n": sum, "min": min, "max": max}


@dataclass(frozen=True, eq=False)
class Samples:
    """One value per inference, round after round.

    NaN marks an inference in which the thing did not run, such as a branch that was not taken.
    """

    values: Floats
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
        arrays = [np.asarray(values, dtype=np.float64) for values in rounds]
        return cls(np.concatenate(arrays), tuple(map(len, arrays)))

    @classmethod
    def average(cls, mean: float, **stated: float) -> Self:
        return cls(np.array([mean], np.float64), (1,), stated)

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> Self:
        parts = list(parts)
        whole = cls.of(*(values for part in parts for values in part.rounds))
        if all(part.stated is None for part in parts):
            return whole
        stated = {
            name: combine(part.held(name) or 0 for part in parts)
            for name, combine in _COMBINED.items()
            if all(part.held(name) is not None for part in parts)
        }
        return cls(whole.values, whole.round_sizes, stated if parts[1:] else parts[0].stated)

    @classmethod
    def summed(cls, parts: Sequence["Samples"]) -> Self:
        """The sum per inference of things measured in the same inferences."""
        stacked = np.stack([part.values for part in parts])
        sums = np.where(np.isnan(stacked).all(axis=0), np.nan, np.nansum(stacked, axis=0))
        averaged = any(part.stated is not None for part in parts)
        return cls(sums, parts[0].round_sizes, {} if averaged and parts[1:] else parts[0].stated)

    @property
    def rounds(self) -> list[Floats]:
        return np.split(self.values, np.cumsum(self.round_sizes)[:-1])

    @property
    def present(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @property
    def quantiles(self) -> tuple[float, ...]:
        levels = np.linspace(0, 1, min(len(self.present), _QUANTILES))
        return tuple(np.quantile(self.present, levels).round(3).tolist())

    def statistic(self, name: str) -> float:
        return self._statistics[name]

    @functools.cached_property
    def _statistics(self) -> dict[str, float]:
        """All from one sort: numpy's own functions are slow to call for thousands of ops."""
        ordered = np.sort(self.present)
        count = len(ordered)
        if not count:
            return dict.fromkeys(("mean", *_PERCENTILES), np.nan) | {"n": 0}
        places = [(count - 1) * percent / 100 for percent in _PERCENTILES.values()]
        values = np.interp(places, np.arange(count), ordered).tolist()
        ranked = dict(zip(_PERCENTILES, values, strict=True))
        return {**ranked, "n": count, "mean": float(ordered.sum() / count), **(self.of_all or {})}

    @property
    def repeats(self) -> bool:
        """Whether all values are the same, but for a counter's rounding."""
        values = self.present
        return len(values) > 1 and bool(np.ptp(values) <= _SAME * values.min())

    def held(self, name: str) -> float | None:
        """A statistic of the inferences, or their number `n`, if the trace holds it."""
        if self.stated is not None and name != "mean":
            return self.stated.get(name)
        return self.statistic(name)

    def scaled(self, factor: float) -> "Samples":
        stated = self.stated and {k: v if k == "n" else v * factor for k, v in self.stated.items()}
        return Samples(self.values * factor, self.round_sizes, stated)
