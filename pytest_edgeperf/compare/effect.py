"""How much slower one side is than the other, and how sure that is. All in log ratios."""

import functools
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.profile.samples import Flags, Floats

_TRIM = 0.2


@dataclass(frozen=True, eq=False)
class Effect:
    """A log ratio with its interval; for ops, one of each per op."""

    estimate: Floats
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
        """Surely slower, and by more than `limit` at the best estimate."""
        return (self.low > 0) & (self.estimate > limit)

    def finding(self, before: Floats, after: Floats) -> Finding:
        """`before` and `after` hold a measured figure for each round."""
        change, low, high = np.expm1([self.estimate, self.low, self.high]).tolist()
        return Finding(
            type="slower" if change > 0 else "faster",
            change=change,
            interval=(low, high),
            before=typical(before),
            after=typical(after),
        )


def typical(rounds: Floats) -> float:
    return float(np.median(rounds).round(3))


def same_as_stored(old: Floats, new: Floats) -> bool:
    """Whether both are one capture, to the two decimals that a baseline keeps."""
    return old.shape == new.shape and np.allclose(old, new, rtol=0, atol=0.0051)


def log_times(times: Floats) -> Floats:
    return np.log(np.maximum(times, 1e-3))


def exact_effect(before: Floats, after: Floats) -> Effect:
    change = after[..., 0] - before[..., 0]
    return Effect(change, np.zeros_like(change))


def interleaved_effect(
    before: Floats, after: Floats, alpha: float, least_error: Floats | float = 0.0
) -> Effect:
    """From the pairs or from the fastest rounds, whichever is the more precise for each row."""
    fastest = fastest_effect(before, after, alpha / 2, least_error)
    if np.isinf(fastest.margin).all():
        # With too few rounds for that, nothing is spent on it.
        return paired_effect(after - before, alpha, least_error)
    pairs = paired_effect(after - before, alpha / 2, least_error)
    better = fastest.margin < pairs.margin
    return Effect(
        np.where(better, fastest.estimate, pairs.estimate),
        np.where(better, fastest.margin, pairs.margin),
    )


def fastest_effect(
    before: Floats, after: Floats, alpha: float, least_error: Floats | float = 0.0
) -> Effect:
    """The shift between the sides' fastest rounds, with the interval of a precedence test.

    Where a core is shared, rounds come in two speeds, and so many pairs hold one of each that
    trimming cannot drop them. But whatever the noise, it is rare for the k fastest rounds of all to
    be on one side. So the shift lies between one side's fastest round and the other's kth.
    """
    rounds = before.shape[-1]
    chances = ((k, math.comb(rounds, k) / math.comb(2 * rounds, k)) for k in range(1, rounds + 1))
    kth = next((k for k, chance in chances if chance <= alpha), None)
    old, new = np.sort(before)[..., :kth], np.sort(after)[..., :kth]
    estimate = np.median(new - old, axis=-1)
    if kth is None:
        return Effect(estimate, np.full_like(estimate, np.inf))
    reach = np.maximum(new[..., -1] - old[..., 0] - estimate, estimate - new[..., 0] + old[..., -1])
    return Effect(estimate, np.maximum(reach, _quantile(np.inf, alpha) * least_error))


def paired_effect(ratios: Floats, alpha: float, least_error: Floats | float = 0.0) -> Effect:
    """The trimmed mean of each row's log ratios, with Tukey and McLaughlin's interval.

    Each end of the interval is wrong with probability `alpha`. Trimming lets a burst of noise that
    hit one side of a few pairs neither move the estimate nor widen the interval.
    """
    pairs = ratios.shape[-1]
    cut = int(_TRIM * pairs)
    kept = pairs - 2 * cut
    middle = np.sort(ratios)[..., cut : pairs - cut]
    winsorised = np.clip(ratios, middle[..., :1], middle[..., -1:])
    error = np.sqrt(winsorised.var(axis=-1) * pairs / (kept * (kept - 1)))
    return Effect(middle.mean(axis=-1), _quantile(kept - 1, alpha) * np.maximum(error, least_error))


def mean_effect(before: Floats, after: Floats, alpha: float) -> Effect:
    """The ratio of two means of times, by a paired t-test. A rare slow round counts in full."""
    changes = (after - before) / max(before.mean(), 1e-3)
    reach = _quantile(len(changes) - 1, alpha) * changes.std(ddof=1) / np.sqrt(len(changes))
    estimate, low = np.log(np.maximum(1 + changes.mean() - np.array([0, reach]), 1e-9))
    return Effect(estimate, estimate - low)


def unpaired_effect(before: Floats, after: Floats, alpha: float, drift: Floats | float) -> Effect:
    """The shift between two sets of logs. `drift` is the error that no number of rounds removes."""
    scatter = sum(_spread(side) ** 2 / side.shape[-1] for side in (before, after))
    estimate = np.median(after, axis=-1) - np.median(before, axis=-1)
    # A median's variance is pi / 2 times a mean's.
    error = np.sqrt(np.pi / 2 * scatter + np.square(drift))
    return Effect(estimate, _quantile(np.inf, alpha) * error)


@functools.cache
def _quantile(freedom: float, alpha: float) -> float:
    """Student's t, by bisection. scipy takes as long to import as several pairs take to run."""
    if math.isinf(freedom):
        return NormalDist().inv_cdf(1 - alpha)
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, int(freedom)) < 1 - 2 * alpha else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """The chance that |t| is under sqrt(freedom) tan(angle): Abramowitz and Stegun, 26.7.3-4."""
    odd = freedom % 2
    total, term = 0.0, math.cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total


def _spread(side: Floats) -> Floats:
    """The standard deviation, as the median absolute deviation gives it."""
    spread: Floats = 1.4826 * np.median(np.abs(side - np.median(side, -1, keepdims=True)), -1)
    return spread
