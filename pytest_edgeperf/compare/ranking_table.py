"""A ranking as the cells of a table."""

from collections.abc import Sequence

from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.profile.metric import metric_title, report_order
from pytest_edgeperf.profile.quantity import Quantity

_TITLES = "place", "variant", "latency", "between", "change", "peak memory", "size", "output error"


def ranking_rows(places: Sequence[Place]) -> list[tuple[str, ...]]:
    """Return a row of titles, and then a row for each place."""
    names = sorted({name for place in places for name in place.metrics}, key=report_order)
    rows = [(*_TITLES, *map(metric_title, names))]
    for place in places:
        rows.append((*_row(place), *(_metric_cell(place, name) for name in names)))
    return rows


def _metric_cell(place: Place, name: str) -> str:
    return str(Quantity(place.metrics[name], place.units[name])) if name in place.metrics else "?"


def _row(place: Place) -> tuple[str, ...]:
    low, high = place.interval
    return (
        f"{place.place} (tie)" if place.tied else str(place.place),
        str(place.variant),
        str(Quantity(place.latency, "us")),
        f"{Quantity(low, 'us')} and {Quantity(high, 'us')}",
        _change_cell(place),
        _size_cell(place.peak_memory),
        _size_cell(place.model_size),
        _error_cell(place),
    )


def _is_reference(place: Place) -> bool:
    """Tell whether this is the first variant, which was held against no other."""
    outputs_were_compared = place.max_error is not None or bool(place.no_error_because)
    return place.change_interval == (0, 0) and not outputs_were_compared


def _change_cell(place: Place) -> str:
    if _is_reference(place):
        return "reference"
    low, high = place.change_interval
    return f"{place.change:+z.1%} ({low:+z.1%} to {high:+z.1%})"


def _size_cell(size: float | None) -> str:
    return "?" if size is None else str(Quantity(size, "bytes"))


def _error_cell(place: Place) -> str:
    if _is_reference(place):
        return "reference"
    if place.max_error is None:
        text = "?"
    elif place.max_error == 0:
        text = "none"
    else:
        text = f"up to {place.max_error:.3g}"
    if place.snr is not None:
        text += f", SNR {place.snr:.1f} dB"
    return text
