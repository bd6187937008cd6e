"""How much slower one process is than another that it took turns with. The host uses this too."""

from __future__ import annotations

import math
import statistics
from typing import NamedTuple, Sequence

#: A few ratios may lie close together by chance, so their scatter counts as at least this.
LEAST_SCATTER = 0.02
#: A trimmed mean's standard error is about this many times that of a mean.
COST_OF_TRIMMING = 1.1
#: In normal noise, the standard deviation is this many median absolute deviations.
DEVIATIONS_PER_MAD = 1.4826
#: The part of the values that a trimmed mean drops at each end.
TRIM = 0.2

_FEWEST_QUIET = 3
_FEWEST_TO_CHOOSE_FROM = 5
# If only the new side is restless, that may be its own doing and not the board's.
_MOST_UNREST_OF_NEW = 4


class Ratio(NamedTuple):
    """A ratio of times as a logarithm, and its standard error."""

    estimate: float
    error: float


def ratio_of(old: Sequence[float], new: Sequence[float]) -> Ratio:
    """Compare the logarithms of times, of which those at the same place were neighbours.

    Noise that comes in short bursts hits one neighbour and not the other. The places where both
    were quickest then tell more than all places do.
    """
    ratios = [after - before for before, after in zip(old, new)]
    of_all = _trimmed(ratios)
    if len(ratios) < _FEWEST_TO_CHOOSE_FROM:
        return of_all
    if _unrest(new) > _MOST_UNREST_OF_NEW * _unrest(old):
        return of_all
    # The order of these sums is the same whatever the true ratio is.
    places = sorted(range(len(ratios)), key=lambda place: old[place] + new[place])
    quiet = places[: max(_FEWEST_QUIET, len(places) // 3)]
    of_quiet = _plain([old[place] for place in quiet], [new[place] for place in quiet])
    # It has to be much better, as a few times may agree by chance.
    is_much_better = of_quiet.error < scatter_of_middle(ratios) / 2 / math.sqrt(len(ratios))
    return of_quiet if is_much_better else of_all


def _trimmed(ratios: Sequence[float]) -> Ratio:
    dropped = int(TRIM * len(ratios))
    middle = sorted(ratios)[dropped : len(ratios) - dropped]
    median = statistics.median(ratios)
    deviation = DEVIATIONS_PER_MAD * statistics.median(abs(ratio - median) for ratio in ratios)
    # Bursts can spare half of the ratios, and still reach into the middle that is averaged.
    scatter = max(deviation, scatter_of_middle(ratios), LEAST_SCATTER)
    return Ratio(statistics.fmean(middle), COST_OF_TRIMMING * scatter / math.sqrt(len(ratios)))


def scatter_of_middle(ratios: Sequence[float]) -> float:
    """Return the scatter that Tukey and McLaughlin give to the values of a trimmed mean."""
    ordered = sorted(ratios)
    dropped = int(TRIM * len(ordered))
    clipped = [min(max(ratio, ordered[dropped]), ordered[-1 - dropped]) for ratio in ordered]
    kept_part = 1 - 2 * dropped / len(ordered)
    return _deviation(clipped) / kept_part / COST_OF_TRIMMING


def _plain(old: Sequence[float], new: Sequence[float]) -> Ratio:
    ratios = [after - before for before, after in zip(old, new)]
    of_each_side = math.hypot(_deviation(old), _deviation(new))
    scatter = max(_deviation(ratios), of_each_side, LEAST_SCATTER)
    return Ratio(statistics.fmean(ratios), scatter / math.sqrt(len(ratios)))


def _deviation(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1))


def _unrest(logs: Sequence[float]) -> float:
    return statistics.fmean(logs) - min(logs)
