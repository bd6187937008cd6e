"""The inputs and outputs of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# numpy's codes for signed and unsigned integers.
_INTEGER_KINDS = "iu"


@dataclass(frozen=True)
class Tensor:
    """What a model's file says of one input or output.

    If it is quantised, each integer stands for the real number `(integer - zero_point) * scale`.
    """

    #: Its name in the model, or "" if it has none.
    name: str = ""
    #: The real step from one integer to the next. None if it is not quantised.
    scale: float | None = None
    #: The integer that stands for zero.
    zero_point: int = 0

    def dequantised(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the real numbers that an array stands for.

        Args:
            array: Values of this tensor. Unless they are quantised integers, they stay as they are.
        """
        if not self.scale or array.dtype.kind not in _INTEGER_KINDS:
            return array
        return np.asarray((array.astype(np.float64) - self.zero_point) * self.scale)

    def quantised(self, array: NDArray[Any], dtype: str) -> NDArray[Any]:
        """Return real numbers as this tensor holds them.

        Args:
            array: The real numbers.
            dtype: The tensor's type. If it is quantised to integers, values are rounded and
                clipped to their range. Otherwise they are only cast.
        """
        if self.scale and np.dtype(dtype).kind in _INTEGER_KINDS:
            bounds = np.iinfo(dtype)
            integers = np.rint(array / self.scale) + self.zero_point
            array = np.clip(integers, bounds.min, bounds.max)
        return np.asarray(array).astype(dtype)
