"""Units: which are of one kind, by what factor they differ, and which suits a value."""

import re
from decimal import Decimal
from typing import NamedTuple


class Scale(NamedTuple):
    """A unit as a multiple of the base unit of its kind."""

    base: str
    factor: Decimal


MICROSECONDS_IN_A_SECOND = 1e6


def _scales(base: str, factors: dict[str, float]) -> dict[str, Scale]:
    return {unit: Scale(base, Decimal(repr(factor))) for unit, factor in factors.items()}


#: The units of the built-in figures. A limit may spell them in any case of letters.
COMMON_UNITS = {
    **_scales("us", {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6, "min": 6e7, "h": 3.6e9}),
    **_scales("bytes", {"B": 1, "bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}),
    **_scales("bytes", {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}),
    **_scales("Hz", {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}),
    **_scales("Hz", {"/s": 1, "fps": 1, "/min": 1 / 60}),
    **{unit: Scale(unit, Decimal(1)) for unit in ("cycles", "ticks", "tokens/s", "%", "dB")},
}
_COMMON_IN_ANY_CASE = {unit.casefold(): scale for unit, scale in COMMON_UNITS.items()}

#: The unit of a score that has no other.
POINTS = "points"

# In these the case matters: mJ is a billionth of MJ.
_PREFIX_EXPONENTS = {"G": 9, "M": 6, "k": 3, "": 0, "m": -3, "u": -6, "n": -9, "p": -12}
_PREFIXED = re.compile(r"(?P<prefix>[GMkmunp]?)(?P<base>(J|W|Wh|V|A|Ah|FLOPs?|MACs?)(/.+)?)")
_SHOWN_IN = {"us": ("s", "ms", "us"), "bytes": ("GB", "MB", "kB", "B"), "tokens/s": ("tokens/s",)}


def scale_of(unit: str) -> Scale:
    """Return the scale of a unit. One that is not known is a kind of its own."""
    unit = re.sub("^[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", unit)
    if unit in COMMON_UNITS:
        return COMMON_UNITS[unit]
    if prefixed := _PREFIXED.fullmatch(unit):
        return Scale(prefixed["base"], Decimal(10) ** _PREFIX_EXPONENTS[prefixed["prefix"]])
    return Scale(unit, Decimal(1))


def typed_scale(unit: str, wanted: str) -> Scale | None:
    """Return the scale of a unit that a user typed for a figure in `wanted`, if it is known."""
    scale = scale_of(unit)
    if scale.base == scale_of(wanted).base or _PREFIXED.fullmatch(scale.base):
        return scale
    return _COMMON_IN_ANY_CASE.get(scale.base.casefold()) or COMMON_UNITS.get(scale.base)


def converted(value: float, source: Scale, target: Scale) -> float:
    """Convert in decimal, so that 1.1 ms is 1100 us and not a little more."""
    if source == target:
        return value
    return float(Decimal(repr(float(value))) * source.factor / target.factor)


def units_to_show(unit: str) -> list[str]:
    """List the units in which a figure of this kind is printed, the largest first."""
    base = scale_of(unit).base
    if _PREFIXED.fullmatch(base):
        return [prefix + base for prefix in _PREFIX_EXPONENTS]
    return list(_SHOWN_IN.get(base, ()))
