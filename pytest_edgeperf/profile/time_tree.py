"""The times of traced inferences as one matrix, with what each part leaves to no smaller part."""

from collections.abc import Mapping, Sequence

import numpy as np

from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.samples import Floats, Samples


class TimeTree:
    """A row for each op, then one for each phase, and last one for the whole inference.

    Each matrix has a column for each inference.
    """

    def __init__(self, ops: Sequence[Op], whole: Samples, phases: Mapping[str, Samples]) -> None:
        self.row_of_phase = {name: len(ops) + place for place, name in enumerate(phases)}
        self.root = len(ops) + len(phases)
        row_of_op = {op.id: row for row, op in enumerate(ops)}

        #: The row that holds each row. The root holds itself.
        self._parents = np.full(self.root + 1, self.root)
        #: The row of the phase that each row is a part of, or else the root.
        self.groups = np.full(self.root + 1, self.root)
        depths = np.ones(self.root + 1, int)
        depths[self.root] = 0
        #: The time of each row, with that of the rows in it. NaN where it has none.
        self.times = np.full((self.root + 1, len(whole.values)), np.nan)
        self.times[self.root] = whole.values
        for name, row in self.row_of_phase.items():
            self.times[row] = phases[name].values
            self.groups[row] = row
        for row, op in enumerate(ops):
            self.groups[row] = self.row_of_phase.get(op.phase or "", self.root)
            parent = self.groups[row] if op.parent is None else row_of_op[op.parent]
            self._parents[row] = parent
            depths[row] = depths[parent] + 1
            if op.samples:
                self.times[row] = op.samples.values
        self._levels_from_leaves = [
            np.flatnonzero(depths == depth) for depth in range(depths.max(), 0, -1)
        ]

        inside = np.zeros_like(self.times)
        for level in self._levels_from_leaves:
            # A row that has no time passes on that of the rows in it.
            known = np.where(np.isnan(self.times[level]), inside[level], self.times[level])
            np.add.at(inside, self._parents[level], known)
        #: What each row takes besides the rows in it.
        self.own: Floats = np.nan_to_num(np.maximum(self.times - inside, 0)).round(6)

    def summed(self, own: Floats) -> Floats:
        """Add to each row of own times those of all the rows in it."""
        sums = own.copy()
        for level in self._levels_from_leaves:
            np.add.at(sums, self._parents[level], sums[level])
        return sums

    def rows_by_phase(self) -> dict[str | None, list[int]]:
        """Group the rows by their phase. Those of no phase are under None."""
        heads: dict[str | None, int] = {None: self.root}
        heads.update(self.row_of_phase.items())
        return {name: np.flatnonzero(self.groups == row).tolist() for name, row in heads.items()}
