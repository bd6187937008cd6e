"""Variants in order of their latency, from rounds in which all of them took part."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.effect import Effect, interleaved_effect, log_times, typical
from pytest_edgeperf.profile.samples import Floats


@dataclass(frozen=True, kw_only=True)
class Place:
    variant: str
    #: Tied variants share one.
    place: int
    tied: bool
    #: The median of the rounds, and the range that holds it with a chance of 95% or more.
    latency: float
    interval: tuple[float, float]
    #: Against the first variant that was given.
    change: float
    change_interval: tuple[float, float]
    peak_memory: float | None = None
    model_size: float | None = None
    #: Of the worst output, against the first variant. If all are the same there is no SNR.
    snr: float | None = None
    max_error: float | None = None
    #: Why the outputs could not be compared.
    no_error_because: str | None = None


def places(
    names: Sequence[str],
    medians: Floats,
    ratios: Mapping[tuple[int, int], Floats],
    tolerance: float,
) -> tuple[list[Place], bool]:
    """The fastest first, and whether more rounds could split no tie.

    `medians` has a row of rounds for each variant. `ratios` has, for each two, their fastest times
    in each round as two rows.
    """
    alpha = risks.FALSE_ALARMS / len(names)

    def effect(first: int, second: int) -> Effect:
        if first == second:
            return Effect(np.array(0.0), np.array(0.0))
        old, new = log_times(ratios[min(first, second), max(first, second)])
        own = interleaved_effect(old, new, alpha)
        return own if first < second else -own

    against_first = [effect(0, index) for index in range(len(names))]
    order = sorted(range(len(names)), key=lambda index: float(against_first[index].estimate))
    leaders, settled, limit = {order[0]: order[0]}, True, math.log1p(tolerance)
    for ahead, index in itertools.pairwise(order):
        gap = effect(leaders[ahead], index)
        leaders[index] = index if gap.surely_over(limit) else leaders[ahead]
        settled &= bool(gap.surely_over(limit) or gap.margin <= limit)
    found = []
    for index in order:
        own = against_first[index]
        change, low, high = np.expm1([own.estimate, own.low, own.high]).tolist()
        found.append(
            Place(
                variant=names[index],
                place=order.index(leaders[index]) + 1,
                tied=list(leaders.values()).count(leaders[index]) > 1,
                latency=typical(medians[index]),
                interval=around_median(medians[index]),
                change=change,
                change_interval=(low, high),
            )
        )
    return found, settled


def around_median(values: Floats) -> tuple[float, float]:
    """By the sign test, which holds for any noise."""
    count, ordered = len(values), np.sort(values).round(3).tolist()
    tails = np.cumsum([math.comb(count, k) / 2**count for k in range(count // 2)])
    left_out = max(int((tails <= 0.025).sum()) - 1, 0)
    return ordered[left_out], ordered[-1 - left_out]
