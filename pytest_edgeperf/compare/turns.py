"""The figures of one pair of processes that took turns."""

from dataclasses import dataclass

import numpy as np

from pytest_edgeperf.compare.effect import log_times
from pytest_edgeperf.compare.rounds import Series
from pytest_edgeperf.profile.samples import Floats


@dataclass(frozen=True, eq=False)
class Turns:
    """One process's inferences, with a row for each turn."""

    times: Floats
    #: The same, less the time in which other work had the core; NaN where that is not known.
    own: Floats
    #: How many at the start of each turn refill the caches.
    dropped: int
    cycle: int
    #: Whether both sides run on one thread. Otherwise a model may be waiting for its own threads.
    alone: bool

    @property
    def typical(self) -> Floats:
        """The times from which the usual latency is taken."""
        times = np.where(np.isnan(self.own), self.times, self.own) if self.alone else self.times
        return times[:, self.dropped :]

    @property
    def fastest(self) -> Floats:
        """For each turn. Each set of inputs has its own fastest time."""
        times = self.typical
        fastest: Floats = times.reshape(len(times), -1, self.cycle).min(axis=1).mean(axis=1)
        return fastest

    @property
    def with_stalls(self) -> Floats:
        """Every inference's own time. A turn's first counts too, less what it usually adds."""
        own = np.where(np.isnan(self.own), self.fastest[:, None], self.own)
        if self.dropped:
            # The first has the last set of inputs.
            like = own[:, self.cycle :: self.cycle].min(axis=1)
            refill = max(float(np.sort(own[:, 0] - like)[(len(own) - 1) // 2]), 0)
            own[:, 0] = np.maximum(own[:, 0] - refill, np.minimum(own[:, 0], like))
        return own.ravel()


def paired_totals(before: Turns, after: Turns) -> tuple[Series, Series]:
    """The two lows differ by the median ratio of neighbouring turns, which met the same noise."""
    ratio = np.exp(np.median(log_times(after.fastest) - log_times(before.fastest)))
    low = float(np.median(before.fastest))
    return _series(before, low), _series(after, low * ratio)


def _series(turns: Turns, low: float) -> Series:
    own = turns.with_stalls
    tail, far = np.percentile(own, [95, 99])
    return Series(*np.array([low, np.median(turns.typical), tail, own.mean(), far])[:, None])
