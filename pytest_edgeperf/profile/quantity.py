"""Numbers that know their unit."""

import math
import re
from dataclasses import dataclass
from typing import Self

from pytest_edgeperf.errors import CheckFailed, suggest
from pytest_edgeperf.profile.units import (
    COMMON_UNITS,
    POINTS,
    converted,
    scale_of,
    typed_scale,
    units_to_show,
)

_EXAMPLES = {
    "us": "9 ms",
    "cycles": "2.5e6 cycles",
    "ticks": "2.5e6 ticks",
    "tokens/s": "20 tokens/s",
    "bytes": "64 MB",
    "%": "30%",
    "Hz": "400 MHz",
    "dB": "30 dB",
}
_NUMBER_AND_UNIT = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?+)\s*(?P<unit>[^\s\d.,].*)"
)
# From here on a figure is a count, such as of cycles, and every digit of it is shown.
_LEAST_COUNT = 1000


@dataclass(frozen=True, repr=False)
class Quantity:
    """A value with its unit. It can be compared with another, or with text such as "9 ms"."""

    value: float
    unit: str

    @classmethod
    def parse_score(cls, limit: object, unit: str) -> Self:
        """Read a limit on a score. It may be negative, and one in points may be a plain number.

        Args:
            limit: Such as "-3 dB" or 0.9.
            unit: The score's unit.
        """
        if isinstance(limit, Quantity):
            return cls.parse(limit, unit)
        text = str(limit).strip()
        if unit == POINTS and text[-1:].isdigit():
            text += f" {POINTS}"
        magnitude = cls.parse(text.removeprefix("-"), unit)
        return cls(-magnitude.value, unit) if text.startswith("-") else magnitude

    @classmethod
    def parse(cls, text: object, unit: str) -> Self:
        """Read a limit, and convert it to the unit of the figure that it is for.

        Args:
            text: A number with a unit, such as "9 ms", or a Quantity.
            unit: The figure's unit. A limit of another kind raises CheckFailed.
        """
        hint = f'write it like "{_EXAMPLES.get(unit, f"2.5 {unit}")}"'
        if isinstance(text, Quantity):
            number = text.value
            scale = scale_of(text.unit)
        elif isinstance(text, str) and (match := _NUMBER_AND_UNIT.fullmatch(text.strip())):
            number = float(match["number"])
            known_scale = typed_scale(match["unit"], unit)
            if known_scale is None:
                near = suggest(match["unit"], [*COMMON_UNITS, unit])
                raise CheckFailed(f"{text!r} has an unknown unit. {near}")
            scale = known_scale
        else:
            raise CheckFailed(f"{text!r} is not a number with a unit: {hint}")
        if scale.base != scale_of(unit).base:
            raise CheckFailed(f"{text!r} cannot be held against a figure in {unit}: {hint}")
        value = converted(number, scale, scale_of(unit))
        if not math.isfinite(value):
            raise CheckFailed(f"{text!r} is no limit at all: {hint}")
        return cls(value, unit)

    def to(self, unit: str) -> float:
        """Return the value in another unit of the same kind.

        Args:
            unit: Such as "ms" for a time, or "J" for a figure in "mJ".
        """
        if scale_of(unit).base != scale_of(self.unit).base:
            raise CheckFailed(f"{self} cannot be given in {unit}")
        return converted(self.value, scale_of(self.unit), scale_of(unit))

    @property
    def us(self) -> float:
        return self.to("us")

    @property
    def ms(self) -> float:
        return self.us / 1e3

    @property
    def s(self) -> float:
        return self.us / 1e6

    @property
    def cycles(self) -> float:
        return self.to("cycles")

    @property
    def ticks(self) -> float:
        return self.to("ticks")

    @property
    def tokens_per_second(self) -> float:
        return self.to("tokens/s")

    @property
    def bytes(self) -> float:
        return self.to("bytes")

    @property
    def mb(self) -> float:
        return self.bytes / 1e6

    @property
    def percent(self) -> float:
        return self.to("%")

    def _value_of(self, other: object) -> float:
        return Quantity.parse(other, self.unit).value

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Quantity) and other.unit == self.unit:
            return self.value == other.value
        try:
            return self.value == self._value_of(other)
        except CheckFailed:
            return NotImplemented

    def __hash__(self) -> int:
        base = scale_of(self.unit).base
        return hash((self.to(base), base))

    def __lt__(self, other: "Quantity | str") -> bool:
        return self.value < self._value_of(other)

    def __le__(self, other: "Quantity | str") -> bool:
        return self.value <= self._value_of(other)

    def __gt__(self, other: "Quantity | str") -> bool:
        return self.value > self._value_of(other)

    def __ge__(self, other: "Quantity | str") -> bool:
        return self.value >= self._value_of(other)

    def __mul__(self, factor: float) -> "Quantity":
        return Quantity(self.value * factor, self.unit)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        if self.unit == "%":
            return f"{self.value:.3g}%"
        units = units_to_show(self.unit)
        if not units:
            digits = 10 if abs(self.value) >= _LEAST_COUNT else 4
            return f"{self.value:.{digits}g} {self.unit}"
        if self.value == 0 and self.unit in units:
            return f"0 {self.unit}"
        for unit in units:
            value = self.to(unit)
            if abs(value) >= 1:
                break
        three_digits = float(f"{value:.3g}")
        return f"{three_digits:g} {unit}"
