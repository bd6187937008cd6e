"""Turns timed events into ops with one sample per inference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytest_edgeperf.formats.limits import check_event_limit
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.samples import Floats, Samples


@dataclass
class _Tally:
    """The calls of one op so far."""

    op: Op
    #: Its time in each inference, or NaN where it did not run.
    times: Floats
    calls: int = 0

    def timed_op(self) -> Op:
        """Return the op with its samples, and its mean number of calls where it ran."""
        timed_inferences = int(np.count_nonzero(~np.isnan(self.times)))
        if timed_inferences == 0:
            return self.op
        calls = self.calls / timed_inferences
        if calls.is_integer():
            calls = int(calls)
        samples = Samples(self.times, round_sizes=(len(self.times),))
        op = self.op if calls == self.op.calls else replace(self.op, calls=calls)
        return op.with_samples(samples)


class CallTimes:
    """Sums the calls of each op within each inference of one round."""

    def __init__(self, inferences: int) -> None:
        self._inferences = inferences
        self._tallies: dict[str, _Tally] = {}

    def add(self, op: Op, inferences: Sequence[int] | NDArray[np.int64], times: ArrayLike) -> None:
        """Record one call of `op` in each of `inferences`, which took the matching one of `times`.

        An inference is given by its index in the round, and at most once.
        """
        if op.id not in self._tallies:
            check_event_limit((len(self._tallies) + 1) * self._inferences)
            self._tallies[op.id] = _Tally(op, np.full(self._inferences, np.nan))
        tally = self._tallies[op.id]
        # fmax turns the NaN of an inference with no call yet into 0.
        earlier_times = np.fmax(tally.times[inferences], 0)
        tally.times[inferences] = earlier_times + np.asarray(times)
        tally.calls += len(inferences)

    def ops(self) -> tuple[Op, ...]:
        """Return the ops with their samples, in the order of their first call."""
        return tuple(tally.timed_op() for tally in self._tallies.values())
