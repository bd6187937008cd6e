"""Inputs that differ a little on every call. Some leaks only show for an input not seen before."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

import numpy as np

if TYPE_CHECKING:
    from .protocol import Array

# A smaller array is likely to hold settings, such as a shape or a scale.
_FEWEST_ELEMENTS = 16
# The number is written into the start of an array, and again into so many elements across it.
_HEAD = 1024
_BINARY_DIGITS = 24
_DIGITS_OF_A_BYTE = 4


def varied(arrays: Sequence[Array], number: int, hold_tokens: Sequence[bool] = ()) -> list[Array]:
    """Return the arrays with a number written into the last digits of some of their elements.

    Wide integers are changed only in the arrays that `hold_tokens` marks.
    """
    places = []
    for place, array in enumerate(arrays):
        may_hold_tokens = place < len(hold_tokens) and hold_tokens[place]
        if array.size >= _FEWEST_ELEMENTS and _is_data(array, may_hold_tokens):
            places.append(place)
    of_floats = [place for place, array in enumerate(arrays) if array.dtype.kind == "f"]
    if of_floats and not places:
        places.append(max(of_floats, key=lambda place: arrays[place].size))
    result = list(arrays)
    for place in places:
        result[place] = arrays[place].copy()
        elements = result[place].reshape(-1)
        write_number(elements[:_HEAD], number)
        write_number(elements[_HEAD :: max(len(elements) // _HEAD, 1)], number)
    return result


def write_number(elements: Array, number: int) -> None:
    """Lower the first few elements by the digits of a number. None passes zero or its range."""
    if elements.dtype.kind == "f":
        is_usable = np.isfinite(elements) & (np.abs(elements) > 2 * np.finfo(elements.dtype).tiny)
        units = elements.view(f"i{elements.itemsize}")
    else:
        is_usable = elements > 0
        units = elements
    if elements.dtype.kind == "f" and elements.itemsize > 2:
        digits = [(number >> 8 * place) % 256 for place in range(_DIGITS_OF_A_BYTE)]
    else:
        digits = [(number >> place) % 2 for place in range(_BINARY_DIGITS)]
    places = np.flatnonzero(is_usable)[: len(digits)]
    units[places] -= np.array(digits[: len(places)], units.dtype)


def _is_data(array: Array, may_hold_tokens: bool) -> bool:
    if array.dtype.kind not in "iu":
        return array.dtype.kind == "f" and array.itemsize <= 8
    if array.itemsize == 1:
        # A row of bytes may be a compressed file.
        return array.ndim > 1
    return array.itemsize == 2 or may_hold_tokens
