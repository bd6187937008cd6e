"""The inputs and outputs of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tensor:
    """What a model's file says of one. If it is quantised, its integers stand for real numbers."""

    name: str = ""
    scale: float | None = None
    zero_point: int = 0

    def dequantised(self, array: NDArray[Any]) -> NDArray[Any]:
        if not self.scale or array.dtype.kind not in "iu":
            return array
        return np.asarray((array.astype(np.float64) - self.zero_point) * self.scale)

    def quantised(self, array: NDArray[Any], dtype: str) -> NDArray[Any]:
        if self.scale and np.dtype(dtype).kind in "iu":
            bounds = np.iinfo(dtype)
            array = np.clip(np.rint(array / self.scale) + self.zero_point, bounds.min, bounds.max)
        return np.asarray(array).astype(dtype)
