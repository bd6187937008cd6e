"""Numbers that know their unit."""

import contextlib
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from pytest_edgeperf.errors import CheckFailed, suggest

_SPELLINGS = {
    "ns": ("us", 1e-3),
    "us": ("us", 1.0),
    "\N{GREEK SMALL LETTER MU}s": ("us", 1.0),
    "ms": ("us", 1e3),
    "s": ("us", 1e6),
    "min": ("us", 6e7),
    "h": ("us", 3.6e9),
    "cycles": ("cycles", 1.0),
    "ticks": ("ticks", 1.0),
    "tokens/s": ("tokens/s", 1.0),
    "b": ("bytes", 1.0),
    "bytes": ("bytes", 1.0),
    "kb": ("bytes", 1e3),
    "mb": ("bytes", 1e6),
    "gb": ("bytes", 1e9),
    "kib": ("bytes", 2.0**10),
    "mib": ("bytes", 2.0**20),
    "gib": ("bytes", 2.0**30),
    "%": ("%", 1.0),
    "db": ("dB", 1.0),
    "hz": ("Hz", 1.0),
    "khz": ("Hz", 1e3),
    "mhz": ("Hz", 1e6),
    "ghz": ("Hz", 1e9),
}
_STEPS = {
    "us": (("s", 1e6), ("ms", 1e3), ("us", 1.0)),
    "tokens/s": (("tokens/s", 1.0),),
    "bytes": (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1.0)),
}
EXAMPLES = {
    "us": "9 ms",
    "cycles": "2.5e6 cycles",
    "ticks": "2.5e6 ticks",
    "tokens/s": "20 tokens/s",
    "bytes": "64 MB",
    "%": "30%",
    "Hz": "400 MHz",
    "dB": "30 dB",
}
_TEXT = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\W\d]+(?:/s)?|%)")


@dataclass(frozen=True, repr=False)
class Quantity:
    """A value in `us`, `cycles`, `ticks`, `bytes`, `tokens/s` or `%`."""

    value: float
    unit: str

    @classmethod
    def parse(cls, text: object, unit: str) -> Self:
        """Read a limit such as "9 ms", which must be of the same kind as `unit`."""
        hint = f'write it like "{EXAMPLES.get(unit, unit)}"'
        if isinstance(text, cls):
            quantity = text
        elif isinstance(text, str) and (match := _TEXT.fullmatch(text.strip().casefold())):
            if match[2] not in _SPELLINGS:
                raise CheckFailed(f"{text!r} has an unknown unit. {suggest(match[2], _SPELLINGS)}")
            base, factor = _SPELLINGS[match[2]]
            quantity = cls(_product(match[1], factor), base)
        else:
            raise CheckFailed(f"{text!r} is not a number with a unit: {hint}")
        if quantity.unit != unit:
            raise CheckFailed(f"{text!r} cannot be held against a figure in {unit}: {hint}")
        if not math.isfinite(quantity.value):
            raise CheckFailed(f"{text!r} is no limit at all: {hint}")
        return quantity

    def _in(self, unit: str) -> float:
        if unit != self.unit:
            raise CheckFailed(f"{self} cannot be given in {unit}")
        return self.value

    @property
    def us(self) -> float:
        return self._in("us")

    @property
    def ms(self) -> float:
        return self.us / 1e3

    @property
    def s(self) -> float:
        return self.us / 1e6

    @property
    def cycles(self) -> float:
        return self._in("cycles")

    @property
    def ticks(self) -> float:
        return self._in("ticks")

    @property
    def tokens_per_second(self) -> float:
        return self._in("tokens/s")

    @property
    def bytes(self) -> float:
        return self._in("bytes")

    @property
    def mb(self) -> float:
        return self.bytes / 1e6

    @property
    def percent(self) -> float:
        return self._in("%")

    def _value_of(self, other: object) -> float:
        return Quantity.parse(other, self.unit).value

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Quantity):
            return (self.value, self.unit) == (other.value, other.unit)
        with contextlib.suppress(CheckFailed):
            return self.value == self._value_of(other)
        return NotImplemented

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
        if self.unit not in _STEPS:
            return f"{self.value:.10g} {self.unit}"
        steps = _STEPS[self.unit]
        name, size = next((step for step in steps if abs(self.value) >= step[1]), steps[-1])
        return f"{float(f'{self.value / size:.3g}'):g} {name}"


def _product(number: str, factor: float) -> float:
    """In decimal, so that 1.1 ms is 1100 us and not a little more."""
    value = float(number)
    return float(Decimal(repr(value)) * Decimal(repr(factor)))
