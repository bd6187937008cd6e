"""The figures of one pair of processes that took turns."""

from dataclasses import dataclass

import numpy as np

from pytest_edgeperf.compare.effect import log_times
from pytest_edgeperf.compare.rounds import Series
from pytest_edgeperf.profile.samples import Floats


@dataclass(frozen=True, eq=False)
class Turns:
    """One process's inferences, with a row for each turn."""

    #: The time of each inference by the clock.
    times: Floats
    #: The same, less the time in which other work had the core; NaN where that is not known.
    own: Floats
    #: How many at the start of each turn refill the caches.
    dropped: int
    #: How many sets of inputs follow each other.
    cycle: int
    #: Whether both sides run on one thread. Otherwise a model may be waiting for its own threads.
    alone: bool

    @property
    def typical(self) -> Floats:
        """The times from which the usual latency is taken."""
        times = self.times
        if self.alone:
            times = np.where(np.isnan(self.own), self.times, self.own)
        return times[:, self.dropped :]

    @property
    def fastest(self) -> Floats:
        """The fastest time of each turn, as the mean of the fastest for each set of inputs."""
        times = self.typical
        by_input_set = times.reshape(len(times), -1, self.cycle)
        fastest: Floats = by_input_set.min(axis=1).mean(axis=1)
        return fastest

    @property
    def with_stalls(self) -> Floats:
        """Every inference's own time. A turn's first counts too, less what it usually adds."""
        times = np.where(np.isnan(self.own), self.fastest[:, None], self.own)
        if self.dropped:
            first = times[:, 0]
            # The first has the last set of inputs, so it is held against the others that have it.
            fastest_alike = times[:, self.cycle :: self.cycle].min(axis=1)
            usual_refill = max(_lower_median(first - fastest_alike), 0)
            times[:, 0] = np.maximum(first - usual_refill, np.minimum(first, fastest_alike))
        return times.ravel()


def paired_totals(before: Turns, after: Turns) -> tuple[Series, Series]:
    """Return each side's figures for this pair, as a series of one round.

    The two lows differ by the median ratio of neighbouring turns, which met the same noise.
    """
    ratio = np.exp(np.median(log_times(after.fastest) - log_times(before.fastest)))
    low = float(np.median(before.fastest))
    return _one_round(before, low), _one_round(after, low * ratio)


def _one_round(turns: Turns, low: float) -> Series:
    times = turns.with_stalls
    p95, p99 = np.percentile(times, [95, 99])
    return Series(
        low=np.array([low]),
        median=np.array([np.median(turns.typical)]),
        tail=np.array([p95]),
        mean=np.array([times.mean()]),
        far=np.array([p99]),
    )


def _lower_median(values: Floats) -> float:
    """Return the middle value, or the lower of the two in the middle."""
    return float(np.sort(values)[(len(values) - 1) // 2])
