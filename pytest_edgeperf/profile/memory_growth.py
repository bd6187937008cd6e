"""Whether a sustained run's memory keeps growing, or has only filled a cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pytest_edgeperf.profile.profile import Window

# An allocator moves by less than so many bytes of its own accord.
_MATERIAL_BYTES = 200_000
_THIRDS = 3
# A level is the median of so many windows, if the run has enough of them.
_WINDOWS_OF_A_LEVEL = 3


@dataclass(frozen=True)
class MemoryGrowth:
    """All figures are in bytes for each inference."""

    #: The lesser of the slopes in the run's last two thirds.
    slope: float
    #: The least slope that adds a material amount in a third of the run.
    resolution: float

    @classmethod
    def of(cls, timeline: Sequence[Window]) -> Self:
        counts = np.cumsum([window.n for window in timeline])
        memory = np.array([window.memory or 0 for window in timeline], float)
        width = _WINDOWS_OF_A_LEVEL if len(timeline) >= 4 * _WINDOWS_OF_A_LEVEL else 1
        if len(timeline) < _THIRDS:
            return cls(slope=0.0, resolution=float(_MATERIAL_BYTES * _THIRDS))
        inferences = []
        levels = []
        for third in range(1, _THIRDS + 1):
            end = round(third * len(timeline) / _THIRDS)
            inferences.append(np.median(counts[end - width : end]))
            levels.append(np.median(memory[end - width : end]))
        slopes = np.diff(levels) / np.diff(inferences)
        return cls(float(slopes.min()), float(_MATERIAL_BYTES / np.diff(inferences).min()))

    @property
    def per_inference(self) -> float:
        """The slope if it is a leak, and otherwise zero."""
        return round(self.slope) if self.slope >= self.resolution else 0.0
