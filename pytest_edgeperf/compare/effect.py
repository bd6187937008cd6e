"""How much slower one side is than the other, and how sure that is.

Effects are log ratios. Arrays have the rounds on their last axis, and for ops a row for each op.
`alpha` is the chance that one end of an interval is wrong. `least_error` is a floor under the
standard error, for figures that were rounded.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_edgeperf.agent.ratio import DEVIATIONS_PER_MAD, TRIM
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.student import t_quantile
from pytest_edgeperf.profile.samples import Flags, Floats

# Zero has no logarithm and divides nothing, so times and ratios count as at least these.
_LEAST_TIME = 1e-3
_LEAST_RATIO = 1e-9
# A baseline keeps two decimals, so it is off by up to half of the second.
_STORED_ROUNDING = 0.0051


class Prior(NamedTuple):
    """The scatter that is expected of one pair's log ratio, and how many pairs that counts for."""

    scatter: Floats | float = 0.0
    weight: int = 0


NO_PRIOR = Prior()


@dataclass(frozen=True, eq=False)
class Effect:
    """A log ratio with its interval; for ops, one of each per op."""

    estimate: Floats
    #: How far the interval reaches to each side of the estimate.
    margin: Floats

    @property
    def low(self) -> Floats:
        return self.estimate - self.margin

    @property
    def high(self) -> Floats:
        return self.estimate + self.margin

    def __getitem__(self, row: int) -> "Effect":
        return Effect(self.estimate[row], self.margin[row])

    def __neg__(self) -> "Effect":
        return Effect(-self.estimate, self.margin)

    def surely_over(self, limit: float) -> Flags:
        """Tell whether it is surely slower, and by more than `limit` at the best estimate."""
        return (self.low > 0) & (self.estimate > limit)

    def finding(self, before: float, after: float) -> Finding:
        """Make a finding of each side's figure, with this effect's interval."""
        low, high = np.expm1([self.low, self.high]).tolist()
        interval = (low, high) if math.isfinite(high) else None
        finding = Finding(type="slower" if after > before else "faster", interval=interval)
        return finding.with_figures(before, after)


def same_as_stored(old: Floats, new: Floats) -> bool:
    """Tell whether both are one capture, to the two decimals that a baseline keeps."""
    return old.shape == new.shape and np.allclose(old, new, rtol=0, atol=_STORED_ROUNDING)


def log_times(times: Floats) -> Floats:
    """Return the logarithms of times, which may be zero."""
    return np.log(np.maximum(times, _LEAST_TIME))


def exact_effect(before: Floats, after: Floats) -> Effect:
    """Return the shift between logs that have no noise, so that the first round tells all."""
    change = after[..., 0] - before[..., 0]
    return Effect(change, np.zeros_like(change))


def interleaved_effect(
    before: Floats,
    after: Floats,
    alpha: float,
    least_error: Floats | float = 0.0,
    prior: Prior = NO_PRIOR,
) -> Effect:
    """Estimate the shift between the logs of paired rounds.

    Each row gets the more precise of two estimates: from the pairs, or from the fastest rounds.
    """
    from_fastest = fastest_effect(before, after, alpha / 2, least_error)
    if np.isinf(from_fastest.margin).all():
        # There are too few rounds for that estimate, so none of the error rate is spent on it.
        return paired_effect(after - before, alpha, least_error, prior)
    from_pairs = paired_effect(after - before, alpha / 2, least_error, prior)
    fastest_is_narrower = from_fastest.margin < from_pairs.margin
    return Effect(
        np.where(fastest_is_narrower, from_fastest.estimate, from_pairs.estimate),
        np.where(fastest_is_narrower, from_fastest.margin, from_pairs.margin),
    )


def fastest_effect(
    before: Floats, after: Floats, alpha: float, least_error: Floats | float = 0.0
) -> Effect:
    """Estimate the shift between the sides' fastest rounds, with a precedence test's interval.

    Where a core is shared, rounds come in two speeds, and so many pairs hold one of each that
    trimming cannot drop them. But whatever the noise, it is rare for the k fastest rounds of all to
    be on one side. So the shift lies between one side's fastest round and the other's kth.
    """
    count = _shortest_rare_streak(before.shape[-1], alpha)
    old = np.sort(before)[..., :count]
    new = np.sort(after)[..., :count]
    estimate = np.median(new - old, axis=-1)
    if count is None:
        return Effect(estimate, np.full_like(estimate, np.inf))
    reach_up = new[..., -1] - old[..., 0] - estimate
    reach_down = estimate - new[..., 0] + old[..., -1]
    reach = np.maximum(reach_up, reach_down)
    return Effect(estimate, np.maximum(reach, t_quantile(np.inf, alpha) * least_error))


def _shortest_rare_streak(rounds: int, alpha: float) -> int | None:
    """Return the least k for which one side has all k fastest rounds with a chance up to `alpha`.

    Each side has `rounds` rounds. If those are too few for any k, return None.
    """
    for streak in range(1, rounds + 1):
        chance = math.comb(rounds, streak) / math.comb(2 * rounds, streak)
        if chance <= alpha:
            return streak
    return None


def trimmed_mean(values: Floats) -> Floats:
    """Average each row without its highest and its lowest fifth."""
    count = values.shape[-1]
    trimmed = int(TRIM * count)
    means: Floats = np.sort(values)[..., trimmed : count - trimmed].mean(axis=-1)
    return means


def paired_effect(
    ratios: Floats, alpha: float, least_error: Floats | float = 0.0, prior: Prior = NO_PRIOR
) -> Effect:
    """Return the trimmed mean of each row's log ratios, with Tukey and McLaughlin's interval.

    Trimming lets a burst of noise that hit one side of a few pairs neither move the estimate nor
    widen the interval. The pairs' own variance is averaged with the prior's.
    """
    pairs = ratios.shape[-1]
    trimmed = int(TRIM * pairs)
    kept = pairs - 2 * trimmed
    middle = np.sort(ratios)[..., trimmed : pairs - trimmed]
    estimate = middle.mean(axis=-1)
    freedom = kept - 1 + prior.weight
    if freedom == 0:
        return Effect(estimate, np.full_like(estimate, np.inf))
    winsorised = np.clip(ratios, middle[..., :1], middle[..., -1:])
    squares_of_pairs = winsorised.var(axis=-1) * pairs / kept
    squares_of_prior = prior.weight * np.square(prior.scatter) / pairs
    error = np.sqrt((squares_of_pairs + squares_of_prior) / freedom)
    return Effect(estimate, t_quantile(freedom, alpha) * np.maximum(error, least_error))


def mean_effect(before: Floats, after: Floats, alpha: float) -> Effect:
    """Estimate the ratio of two means by a paired t-test. A rare slow round counts in full.

    Unlike the other estimators, this takes times and not their logarithms.
    """
    changes = (after - before) / max(before.mean(), _LEAST_TIME)
    reach = t_quantile(len(changes) - 1, alpha) * changes.std(ddof=1) / np.sqrt(len(changes))
    ratio = 1 + changes.mean()
    estimate, low = np.log(np.maximum([ratio, ratio - reach], _LEAST_RATIO))
    return Effect(estimate, estimate - low)


def unpaired_effect(before: Floats, after: Floats, alpha: float, drift: Floats | float) -> Effect:
    """Estimate the shift between two sets of logs that were measured at different times.

    `drift` is the standard error that no number of rounds removes.
    """
    estimate = np.median(after, axis=-1) - np.median(before, axis=-1)
    variance_of_means = _variance_of_mean(before) + _variance_of_mean(after)
    # A median's variance is pi / 2 times a mean's.
    error = np.sqrt(np.pi / 2 * variance_of_means + np.square(drift))
    return Effect(estimate, t_quantile(np.inf, alpha) * error)


def _variance_of_mean(logs: Floats) -> Floats:
    """Estimate it from the median absolute deviation, which a few wild rounds do not move."""
    deviations = np.abs(logs - np.median(logs, axis=-1, keepdims=True))
    standard_deviation = DEVIATIONS_PER_MAD * np.median(deviations, axis=-1)
    variance: Floats = standard_deviation**2 / logs.shape[-1]
    return variance
