"""A ranking as the cells of a table."""

from collections.abc import Sequence

from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.profile.quantity import Quantity

_TITLES = "place", "variant", "latency", "between", "change", "peak memory", "size", "output error"


def ranking_rows(places: Sequence[Place]) -> list[tuple[str, ...]]:
    """The first row holds the titles."""
    return [_TITLES, *map(_row, places)]


def _row(own: Place) -> tuple[str, ...]:
    latency, low, high = (Quantity(time, "us") for time in (own.latency, *own.interval))
    is_first = own.change_interval == (0, 0) and own.max_error is None and not own.no_error_because
    change = "{} ({} to {})".format(*(f"{x:+z.1%}" for x in (own.change, *own.change_interval)))
    sizes = (
        "?" if n is None else str(Quantity(n, "bytes")) for n in (own.peak_memory, own.model_size)
    )
    error = (
        "?" if own.max_error is None else f"up to {own.max_error:.3g}" if own.max_error else "none"
    )
    error += "" if own.snr is None else f", SNR {own.snr:.1f} dB"
    change, error = ("reference", "reference") if is_first else (change, error)
    place = f"{own.place} (tie)" if own.tied else str(own.place)
    return place, str(own.variant), str(latency), f"{low} and {high}", change, *sizes, error
