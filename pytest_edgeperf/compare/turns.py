"""The figures of processes that took turns. Inferences at the same place met the same noise."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_edgeperf.compare.effect import DEVIATIONS_PER_MAD, log_times, trimmed_mean
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats, Samples

# A few ratios may lie close together by chance, so their scatter counts as at least this.
_LEAST_SCATTER = 0.02
# A trimmed mean's standard error is about this many times that of a mean.
_COST_OF_TRIMMING = 1.1
_PASSES_FOR_EACH_SETS_MEDIAN = 3


class Ratio(NamedTuple):
    """How much slower one process was than another, as a logarithm, and its standard error."""

    estimate: float
    error: float


def stats_in_turns(before: Profile, after: Profile) -> tuple[RoundStats, RoundStats]:
    """Sum up two sides whose rounds took turns, so that their `low` figures differ by the ratio."""
    old = RoundStats.of(before)
    new = RoundStats.of(after)
    assert before.total
    assert after.total
    old_total, new_total = _paired(old.total, new.total, before.total, after.total, after.cycle)
    old_phases = dict(old.phases)
    new_phases = dict(new.phases)
    for name in old.phases.keys() & new.phases.keys():
        old_phases[name], new_phases[name] = _paired(
            old.phases[name], new.phases[name], before.phases[name], after.phases[name], after.cycle
        )
    return (
        replace(old, total=old_total, phases=old_phases),
        replace(new, total=new_total, phases=new_phases),
    )


def _paired(
    old: Series, new: Series, old_samples: Samples, new_samples: Samples, cycle: int
) -> tuple[Series, Series]:
    rounds = zip(old_samples.rounds, new_samples.rounds, strict=True)
    estimates, errors = np.array([ratio_in_turns(*pair, cycle) for pair in rounds]).T
    return (
        replace(old, low=old.median),
        replace(new, low=old.median * np.exp(estimates), error=errors),
    )


def ratio_in_turns(before: Floats, after: Floats, cycle: int) -> Ratio:
    """Compare the inferences that two processes ran in turns. Any that one ran alone are left out.

    Each set of inputs counts by its time, so this is the ratio of the work of all sets.
    """
    passes = min(len(before), len(after)) // cycle
    old = before[: passes * cycle].reshape(passes, cycle).T
    new = after[: passes * cycle].reshape(passes, cycle).T
    ratios = log_times(new) - log_times(old)
    by_set = trimmed_mean(ratios)
    weights = np.exp(np.median(log_times(old), axis=1))
    estimate = math.log(weights @ np.exp(by_set) / weights.sum())

    centre = by_set[:, None] if passes >= _PASSES_FOR_EACH_SETS_MEDIAN else np.median(ratios)
    scatter = max(DEVIATIONS_PER_MAD * float(np.median(np.abs(ratios - centre))), _LEAST_SCATTER)
    effective_sets = weights.sum() ** 2 / (weights @ weights)
    return Ratio(estimate, _COST_OF_TRIMMING * scatter / math.sqrt(passes * effective_sets))
