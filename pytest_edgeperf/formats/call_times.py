"""From timed events to ops with one sample per inference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytest_edgeperf.formats.limits import check_events
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.samples import Floats, Samples


class CallTimes:
    """Sums the calls of each op within each inference of one round."""

    def __init__(self, inferences: int) -> None:
        self._inferences = inferences
        self._rows: dict[str, tuple[Op, Floats]] = {}
        self._calls: dict[str, int] = {}

    def add(self, op: Op, inferences: Sequence[int] | NDArray[np.int64], times: ArrayLike) -> None:
        """Record one call of `op` in each of `inferences`."""
        if op.id not in self._rows:
            check_events((len(self._rows) + 1) * self._inferences)
            self._rows[op.id] = op, np.full(self._inferences, np.nan)
        values = self._rows[op.id][1]
        values[inferences] = np.fmax(values[inferences], 0) + np.asarray(times)
        self._calls[op.id] = self._calls.get(op.id, 0) + len(inferences)

    def ops(self) -> tuple[Op, ...]:
        """The ops in the order of their first call."""
        ops = []
        for op, values in self._rows.values():
            if not (timed := int(np.count_nonzero(~np.isnan(values)))):
                ops.append(op)
                continue
            calls = self._calls[op.id] / timed
            whole = int(calls) if calls.is_integer() else calls
            ops.append(replace(op, calls=whole, samples=Samples(values, (len(values),))))
        return tuple(ops)
