"""How far one model's outputs are from another's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.quantity import Quantity

#: By title, in the model's order, and dequantised.
Outputs = Mapping[str, NDArray[Any]]


class ElementLimits(NamedTuple):
    """How far each element may be off: by `atol`, plus `rtol` of the expected value."""

    rtol: float
    atol: float


_DEFAULT_ELEMENT_LIMITS = ElementLimits(rtol=1e-4, atol=1e-5)


@dataclass(frozen=True)
class Closeness:
    """How close two outputs have to be. A limit that is None does not apply."""

    #: The least signal-to-noise ratio of an output, in decibels.
    min_snr: float | None
    #: What each element is held to.
    each: ElementLimits | None

    @classmethod
    def parse(cls, min_snr: object, rtol: object, atol: object) -> Self:
        """Read the arguments of `assert_outputs_close()`. With none, default limits apply."""
        snr = None if min_snr is None else Quantity.parse(min_snr, "dB").value
        if rtol is not None or atol is not None:
            return cls(snr, ElementLimits(_tolerance("rtol", rtol), _tolerance("atol", atol)))
        if snr is not None:
            return cls(snr, None)
        return cls(None, _DEFAULT_ELEMENT_LIMITS)


def _tolerance(name: str, value: object) -> float:
    if value is None:
        return 0.0
    if not (isinstance(value, int | float) and 0 <= value < math.inf):
        raise CheckFailed(f"{name} must be a number, at least 0, not {value!r}")
    return float(value)


@dataclass(frozen=True, kw_only=True)
class OutputError:
    """How far one output is from the expected one. It is a result, and not an exception."""

    #: The output's title.
    output: str
    #: The signal-to-noise ratio in decibels. None if there is no error, or none that is finite.
    snr: float | None = None
    #: The largest difference in any element. None if the outputs could not be subtracted.
    max_error: float | None = None
    #: Why it is not close enough, with its worst element.
    failure: str | None = None

    @property
    def passed(self) -> bool:
        return self.failure is None

    def __str__(self) -> str:
        if self.failure:
            return f"{self.output} {self.failure}"
        if not self.max_error:
            return f"{self.output} is the same"
        snr = "" if self.snr is None else f"SNR {self.snr:.1f} dB, "
        return f"{self.output} is close: {snr}largest error {self.max_error:.3g}"


class _Pair(NamedTuple):
    """One output of both models."""

    title: str
    expected: NDArray[Any]
    got: NDArray[Any]


def output_errors(expected: Outputs, got: Outputs, limits: Closeness) -> list[OutputError]:
    """Hold each output against the expected one. Raise CheckFailed if they cannot be paired."""
    return [_error(pair, limits) for pair in _pair_up(expected, got)]


def newly_not_finite(expected: Outputs, got: Outputs) -> list[str]:
    """List the titles of the outputs that hold NaN or infinity where the expected ones do not."""
    try:
        pairs = _pair_up(expected, got)
    except CheckFailed:
        # With no pairs, any expected output that is not finite may be the twin.
        if not_finite(expected):
            return []
        return not_finite(got)
    return [pair.title for pair in pairs if _is_newly_not_finite(pair)]


def not_finite(outputs: Outputs) -> list[str]:
    """List the titles of the outputs that hold NaN or infinity."""
    return [title for title, array in outputs.items() if not np.isfinite(array).all()]


def _is_newly_not_finite(pair: _Pair) -> bool:
    was_finite = np.isfinite(pair.expected)
    is_finite = np.isfinite(pair.got)
    if pair.expected.shape == pair.got.shape:
        return bool((was_finite & ~is_finite).any())
    return bool(was_finite.all() and not is_finite.all())


def _pair_up(expected: Outputs, got: Outputs) -> list[_Pair]:
    """Pair outputs by name, since converters reorder them, or else by their order."""
    if not got:
        raise CheckFailed("the model returned no array of numbers, so there is nothing to compare")
    if len(expected) != len(got):
        raise CheckFailed(f"the model has {len(got)} outputs, and the other has {len(expected)}")
    expected_titles = list(got) if set(expected) == set(got) else list(expected)
    pairs = []
    for title, expected_title in zip(got, expected_titles, strict=True):
        pairs.append(_Pair(title, expected[expected_title], got[title]))
    return pairs


def _error(pair: _Pair, limits: Closeness) -> OutputError:
    """Measure how far one output is off, and hold that against the limits."""
    if failure := _mismatch(pair):
        return OutputError(output=pair.title, failure=failure)
    pair = _Pair(pair.title, _widened(pair.expected), _widened(pair.got))
    finite = np.isfinite(pair.expected) & np.isfinite(pair.got)
    if failure := _not_finite_failure(pair, finite):
        return OutputError(output=pair.title, failure=failure)

    expected = np.where(finite, pair.expected, 0)
    signal = np.abs(expected)
    error = np.abs(np.where(finite, pair.got, 0) - expected)
    if not error.any():
        return OutputError(output=pair.title, max_error=0.0)
    with np.errstate(divide="ignore"):
        snr = float(20 * np.log10(np.linalg.norm(signal) / np.linalg.norm(error)))

    # The test is written so that an SNR of NaN fails.
    if limits.min_snr is not None and not snr >= limits.min_snr:
        worst = _worst_element(pair, error)
        failure = f"has an SNR of {snr:.1f} dB, under {limits.min_snr:g} dB. {worst}"
    elif limits.each:
        failure = _element_failure(pair, signal, error, limits.each)
    return OutputError(
        output=pair.title,
        snr=snr if math.isfinite(snr) else None,
        max_error=float(error.max()),
        failure=failure,
    )


def _mismatch(pair: _Pair) -> str | None:
    """Say why the arrays cannot be compared element by element, if they cannot."""
    if pair.expected.shape != pair.got.shape:
        return f"has shape {pair.got.shape}, not {pair.expected.shape}"
    if not pair.got.size:
        return f"is empty, with shape {pair.got.shape}, so these inputs show nothing of it"
    kinds = {pair.expected.dtype.kind, pair.got.dtype.kind}
    if kinds in ({"f", "i"}, {"f", "u"}) and np.isfinite(pair.got).all():
        why = "and no scale is known by which to dequantise the integers"
        return f"is {pair.got.dtype}, not {pair.expected.dtype}, {why}"
    return None


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    """Convert to double precision, in which a difference does not wrap. Complex stays complex."""
    return array.astype(np.result_type(array, np.float64))


def _not_finite_failure(pair: _Pair, finite: NDArray[np.bool_]) -> str | None:
    """Describe the elements that NaN or infinity spoils on either side, if there are any."""
    # An infinity on both sides is a mask, but a NaN is never a result.
    broken = ~finite & (pair.expected != pair.got)
    if not broken.any():
        return None
    is_this_sides_fault = (broken & ~np.isfinite(pair.got)).any()
    verb = "has" if is_this_sides_fault else "is held against one that has"
    count = f"{broken.sum()} of its {pair.got.size} elements"
    return f"{verb} NaN or infinity in {count}. {_worst_element(pair, broken)}"


def _element_failure(
    pair: _Pair, signal: NDArray[Any], error: NDArray[Any], limits: ElementLimits
) -> str | None:
    """Describe the elements that are outside their limits, if there are any."""
    excess = error - limits.rtol * signal - limits.atol
    outside = (excess > 0).sum()
    if not outside:
        return None
    return (
        f"is off by up to {error.max():.3g}, and {outside} of its {pair.got.size} elements "
        f"are outside rtol={limits.rtol:g}, atol={limits.atol:g}. {_worst_element(pair, excess)}"
    )


def _worst_element(pair: _Pair, badness: NDArray[Any]) -> str:
    """Describe the element at which `badness` is highest."""
    index = tuple(map(int, np.unravel_index(np.argmax(badness), badness.shape)))
    got = pair.got[index]
    expected = pair.expected[index]
    return f"The worst element is {list(index)}: {got:.6g}, expected {expected:.6g}."
