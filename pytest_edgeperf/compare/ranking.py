"""Variants in order of their latency, from rounds in which all of them took part."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.effect import NO_PRIOR, Effect, Prior, interleaved_effect, log_times
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.profile.samples import Floats

# The chance that a median lies beyond one end of its interval.
_ALPHA_MEDIAN = 0.025


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where one variant stands in a ranking. What was not measured is None."""

    #: The variant's name.
    variant: str
    #: 1 is the fastest. Tied variants share one place.
    place: int
    #: Whether another variant has the same place.
    tied: bool
    #: Its usual time, in us.
    latency: float
    #: The range of that time, from the medians of its rounds.
    interval: tuple[float, float]
    #: The relative change against the first variant that was given: 0.42 is 42% slower.
    change: float
    #: The range that holds the true change.
    change_interval: tuple[float, float]
    #: The most memory that its process held, in bytes.
    peak_memory: float | None = None
    #: The size of its model, in bytes.
    model_size: float | None = None
    #: The signal-to-noise ratio in dB of its worst output, against the first variant's. If all
    #: outputs are the same there is none.
    snr: float | None = None
    #: The largest difference between an element of its outputs and the first variant's.
    max_error: float | None = None
    #: Why the outputs could not be compared.
    no_error_because: str | None = None
    #: By name, its scores and the other metrics that were asked for, and the unit of each.
    metrics: Mapping[str, float] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)


def places(
    variants: Mapping[str, RoundStats],
    ratios: Mapping[tuple[int, int], Floats],
    tolerance: float,
    prior: Prior = NO_PRIOR,
) -> tuple[list[Place], bool]:
    """Return the places with the fastest first, and whether more rounds could split no tie.

    Args:
        variants: By name, the figures of each. Changes are given against the first.
        ratios: For each two variants, by their indices in rising order, two rows whose ratio in
            each round is that of their times.
        tolerance: The fraction by which a variant must be slower to get a place of its own.
        prior: What is expected of the scatter of those ratios.
    """
    names = list(variants)
    latencies = [stats.usual.total or 0.0 for stats in variants.values()]
    alpha = risks.FALSE_ALARMS / len(names)
    limit = math.log1p(tolerance)
    order = sorted(range(len(names)), key=latencies.__getitem__)

    # Each variant's leader is the fastest of those that it is tied with.
    leaders = {order[0]: order[0]}
    settled = True
    for ahead, variant in itertools.pairwise(order):
        gap = _slowdown(ratios, leaders[ahead], variant, alpha, prior)
        if gap.surely_over(limit):
            leaders[variant] = variant
        else:
            leaders[variant] = leaders[ahead]
            settled = settled and bool(gap.margin <= limit)

    ranking = []
    for variant in order:
        leader = leaders[variant]
        effect = _slowdown(ratios, 0, variant, alpha, prior)
        latency = latencies[variant]
        against_first = effect.finding(latencies[0], latency)
        low, high = around_median(variants[names[variant]].total.median)
        place = Place(
            variant=names[variant],
            place=order.index(leader) + 1,
            tied=list(leaders.values()).count(leader) > 1,
            latency=latency,
            interval=(min(low, latency), max(high, latency)),
            change=against_first.change or 0.0,
            change_interval=against_first.interval or (0.0, 0.0),
        )
        ranking.append(place)
    return ranking, settled


def _slowdown(
    ratios: Mapping[tuple[int, int], Floats],
    reference: int,
    variant: int,
    alpha: float,
    prior: Prior,
) -> Effect:
    """Estimate how much slower `variant` is than `reference`."""
    if variant == reference:
        return Effect(np.array(0.0), np.array(0.0))
    if variant < reference:
        return -_slowdown(ratios, variant, reference, alpha, prior)
    reference_logs, variant_logs = log_times(ratios[reference, variant])
    return interleaved_effect(reference_logs, variant_logs, alpha, prior=prior)


def around_median(values: Floats) -> tuple[float, float]:
    """Return a 95% interval for the median by the sign test, which holds for any noise."""
    count = len(values)
    ordered = np.sort(values).round(3).tolist()
    # The chance that exactly so many of the values are under the true median.
    chances = [math.comb(count, under) / 2**count for under in range(count // 2)]
    unlikely_counts = int((np.cumsum(chances) <= _ALPHA_MEDIAN).sum())
    left_out = max(unlikely_counts - 1, 0)
    return ordered[left_out], ordered[-1 - left_out]
