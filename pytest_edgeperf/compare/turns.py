"""The figures of processes that took turns. Inferences at the same place met the same noise."""

import math
from dataclasses import replace

import numpy as np

from pytest_edgeperf.agent.ratio import (
    COST_OF_TRIMMING,
    DEVIATIONS_PER_MAD,
    LEAST_SCATTER,
    Ratio,
    ratio_of,
    scatter_of_middle,
)
from pytest_edgeperf.compare.effect import log_times, trimmed_mean
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats, Samples

_PASSES_FOR_EACH_SETS_MEDIAN = 3
_FEWEST_PAIRS_FOR_FASTEST = 6
_FAR_STEADIER = 0.7
# If the new side is much more restless, that is its own doing and not the board's.
_MOST_UNREST_OF_NEW = 2
# The four or so inferences of a paced window meet the same noise, and so tell as much as one.
_COST_OF_WINDOWS = 2


def stats_in_turns(before: Profile, after: Profile) -> tuple[RoundStats, RoundStats]:
    """Sum up two sides whose rounds took turns, so that their `low` figures differ by the ratio."""
    old = RoundStats.of(before)
    new = RoundStats.of(after)
    assert before.total
    assert after.total
    old_total, new_total = _paired(old.total, new.total, before.total, after.total, after)
    old_phases = dict(old.phases)
    new_phases = dict(new.phases)
    for name in old.phases.keys() & new.phases.keys():
        old_phases[name], new_phases[name] = _paired(
            old.phases[name], new.phases[name], before.phases[name], after.phases[name], after
        )
    return (
        replace(old, total=old_total, phases=old_phases),
        replace(new, total=new_total, phases=new_phases),
    )


def _paired(
    old: Series, new: Series, old_samples: Samples, new_samples: Samples, after: Profile
) -> tuple[Series, Series]:
    rounds = zip(old_samples.rounds, new_samples.rounds, strict=True)
    estimates, errors = np.array([ratio_in_turns(*pair, after.cycle) for pair in rounds]).T
    if after.rate:
        errors *= _COST_OF_WINDOWS
    if _fastest_agree_better(old, new, estimates, errors):
        estimates = log_times(new.low) - log_times(old.low)
        errors = np.full_like(errors, LEAST_SCATTER)
    return (
        replace(old, low=old.median),
        replace(new, low=old.median * np.exp(estimates), error=errors),
    )


def _fastest_agree_better(old: Series, new: Series, estimates: Floats, errors: Floats) -> bool:
    """Tell whether each process's fastest inferences give far steadier ratios than neighbours do.

    They do where a burst of noise is no longer than a turn. A process may meet no quiet moment at
    all, so it takes enough pairs to outvote those.
    """
    if len(estimates) < _FEWEST_PAIRS_FOR_FASTEST:
        return False
    if _unrest(new) > _MOST_UNREST_OF_NEW * _unrest(old):
        return False
    of_fastest = scatter_of_middle((log_times(new.low) - log_times(old.low)).tolist())
    of_neighbours = max(scatter_of_middle(estimates.tolist()), float(np.median(errors)))
    return max(of_fastest, LEAST_SCATTER) < _FAR_STEADIER * of_neighbours


def _unrest(series: Series) -> float:
    return float(np.mean(log_times(series.mean) - log_times(series.low)))


def ratio_in_turns(before: Floats, after: Floats, cycle: int) -> Ratio:
    """Compare the inferences that two processes ran in turns. Any that one ran alone are left out.

    Each set of inputs counts by its time, so this is the ratio of the work of all sets.
    """
    passes = min(len(before), len(after)) // cycle
    old = before[: passes * cycle].reshape(passes, cycle).T
    new = after[: passes * cycle].reshape(passes, cycle).T
    if cycle == 1:
        return ratio_of(log_times(old[0]).tolist(), log_times(new[0]).tolist())
    ratios = log_times(new) - log_times(old)
    by_set = trimmed_mean(ratios)
    weights = np.exp(np.median(log_times(old), axis=1))
    estimate = math.log(weights @ np.exp(by_set) / weights.sum())

    centre = by_set[:, None] if passes >= _PASSES_FOR_EACH_SETS_MEDIAN else np.median(ratios)
    scatter = max(DEVIATIONS_PER_MAD * float(np.median(np.abs(ratios - centre))), LEAST_SCATTER)
    effective_sets = weights.sum() ** 2 / (weights @ weights)
    return Ratio(estimate, COST_OF_TRIMMING * scatter / math.sqrt(passes * effective_sets))
