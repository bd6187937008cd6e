"""A sustained run in words, to go with its chart."""

from collections.abc import Sequence

from pytest_edgeperf.profile.profile import Window
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.units import MICROSECONDS_IN_A_SECOND


def timeline_in_words(windows: Sequence[Window]) -> str:
    """Say how each reading stood in the first stretch of the run and in the last."""
    first = windows[0]
    last = windows[-1]
    readings = [
        ("The median inference", first.median, last.median, "us"),
        ("Memory", first.memory, last.memory, "bytes"),
        ("The temperature", first.celsius, last.celsius, "\N{DEGREE SIGN}C"),
        ("The clock", first.mhz, last.mhz, "MHz"),
    ]
    sentences = [f"It ran for {_moment(last)}."]
    for title, at_start, at_end, unit in readings:
        if at_start is not None and at_end is not None:
            sentences.append(_from_to(title, Quantity(at_start, unit), Quantity(at_end, unit)))
    throttled = [window for window in windows if window.throttled]
    if throttled:
        sentences.append(
            f"The board was throttled within {_moment(throttled[0])}: {throttled[0].throttled}."
        )
    return " ".join(sentences)


def _from_to(title: str, at_start: Quantity, at_end: Quantity) -> str:
    if str(at_start) == str(at_end):
        return f"{title} began and ended at {at_end}."
    return f"{title} went from {at_start} to {at_end}."


def _moment(window: Window) -> Quantity:
    return Quantity(MICROSECONDS_IN_A_SECOND * window.seconds, "us")
