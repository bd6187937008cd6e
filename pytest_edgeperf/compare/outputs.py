"""How far one model's outputs are from another's."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.quantity import Quantity

#: By title, in the model's order, and dequantised.
Outputs = Mapping[str, NDArray[Any]]
_RTOL, _ATOL = 1e-4, 1e-5


@dataclass(frozen=True)
class Closeness:
    #: In decibels.
    min_snr: float | None
    #: `rtol` and `atol`, if each element is held to them.
    each: tuple[float, float] | None

    @classmethod
    def parse(cls, min_snr: object, rtol: object, atol: object) -> Self:
        snr = None if min_snr is None else Quantity.parse(min_snr, "dB").value
        if rtol is None and atol is None:
            return cls(snr, (_RTOL, _ATOL) if snr is None else None)
        return cls(snr, (_tolerance("rtol", rtol), _tolerance("atol", atol)))


@dataclass(frozen=True, kw_only=True)
class OutputError:
    output: str
    #: In decibels. None if there is no error at all, or none that is finite.
    snr: float | None = None
    max_error: float | None = None
    #: Why it is not close enough, with its worst element.
    failure: str | None = None

    @property
    def passed(self) -> bool:
        return self.failure is None

    def __str__(self) -> str:
        if self.failure or not self.max_error:
            return f"{self.output} {self.failure or 'is the same'}"
        snr = "" if self.snr is None else f"SNR {self.snr:.1f} dB, "
        return f"{self.output} is close: {snr}largest error {self.max_error:.3g}"


def output_errors(expected: Outputs, got: Outputs, limits: Closeness) -> list[OutputError]:
    return [_error(title, old, new, limits) for title, old, new in _matched(expected, got)]


def newly_not_finite(expected: Outputs, got: Outputs) -> list[str]:
    """The titles of the outputs that hold NaN or infinity where the expected ones do not."""
    try:
        pairs = [
            (title, ~np.isfinite(a), ~np.isfinite(b)) for title, a, b in _matched(expected, got)
        ]
    except CheckFailed:
        return [] if not_finite(expected) else not_finite(got)
    return [t for t, a, b in pairs if (b & ~(a if a.shape == b.shape else a.any())).any()]


def not_finite(outputs: Outputs) -> list[str]:
    return [title for title, array in outputs.items() if not np.isfinite(array).all()]


def _tolerance(name: str, value: object) -> float:
    if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
        raise CheckFailed(f"{name} must be a number, at least 0, not {value!r}")
    return float(value or 0)


def _matched(expected: Outputs, got: Outputs) -> Iterator[tuple[str, NDArray[Any], NDArray[Any]]]:
    """By name, since converters reorder outputs, or else in order."""
    if not got:
        raise CheckFailed("the model returned no array of numbers, so there is nothing to compare")
    if len(expected) != len(got):
        raise CheckFailed(f"the model has {len(got)} outputs, and the other has {len(expected)}")
    theirs = [expected[title] for title in got] if set(expected) == set(got) else expected.values()
    return zip(got, theirs, got.values(), strict=True)


def _error(title: str, old: NDArray[Any], new: NDArray[Any], limits: Closeness) -> OutputError:
    if old.shape != new.shape:
        return OutputError(output=title, failure=f"has shape {new.shape}, not {old.shape}")
    if {old.dtype.kind, new.dtype.kind} in ({"f", "i"}, {"f", "u"}):
        why = "and no scale is known by which to dequantise the integers"
        return OutputError(output=title, failure=f"is {new.dtype}, not {old.dtype}, {why}")
    old, new = (array.astype(np.result_type(array, np.float64)) for array in (old, new))

    def worst(badness: NDArray[Any]) -> str:
        at = tuple(map(int, np.unravel_index(np.argmax(badness), badness.shape)))
        return f"The worst element is {list(at)}: {new[at]:.6g}, expected {old[at]:.6g}."

    finite = np.isfinite(old) & np.isfinite(new)
    # An infinity on both sides is a mask, but a NaN is never a result.
    if (broken := ~finite & (old != new)).any():
        whose = "has" if (broken & ~np.isfinite(new)).any() else "is held against one that has"
        count = f"{broken.sum()} of its {new.size} elements"
        return OutputError(
            output=title, failure=f"{whose} NaN or infinity in {count}. {worst(broken)}"
        )
    size = np.abs(np.where(finite, old, 0))
    error = np.abs(np.where(finite, new, 0) - np.where(finite, old, 0))
    if not error.any():
        return OutputError(output=title, max_error=0.0)
    with np.errstate(divide="ignore"):
        snr = float(20 * np.log10(np.linalg.norm(size) / np.linalg.norm(error)))
    failure = None
    if limits.min_snr is not None and not snr >= limits.min_snr:
        failure = f"has an SNR of {snr:.1f} dB, under {limits.min_snr:g} dB. {worst(error)}"
    elif limits.each and ((over := error - limits.each[0] * size - limits.each[1]) > 0).any():
        failure = (
            f"is off by up to {error.max():.3g}, and {(over > 0).sum()} of its {new.size} elements "
            f"are outside rtol={limits.each[0]:g}, atol={limits.each[1]:g}. {worst(over)}"
        )
    known = snr if math.isfinite(snr) else None
    return OutputError(output=title, snr=known, max_error=float(error.max()), failure=failure)
