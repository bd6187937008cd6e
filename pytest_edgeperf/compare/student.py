"""Student's t distribution. scipy has it, but takes as long to import as several pairs to run."""

import functools
import math
from statistics import NormalDist

# Enough to narrow an angle down to the precision of a float.
_BISECTIONS = 60


@functools.cache
def t_quantile(freedom: float, alpha: float) -> float:
    """Return the value that t exceeds with the chance `alpha`.

    `freedom` is a whole number of degrees, or infinite for the normal distribution.
    """
    if math.isinf(freedom):
        return NormalDist().inv_cdf(1 - alpha)
    low = 0.0
    high = math.pi / 2
    for _ in range(_BISECTIONS):
        angle = (low + high) / 2
        if _chance_within(angle, int(freedom)) < 1 - 2 * alpha:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(low)


def _chance_within(angle: float, freedom: int) -> float:
    """Return the chance that |t| is under sqrt(freedom) tan(angle).

    The series in powers of the cosine is that of Abramowitz and Stegun, 26.7.3 and 26.7.4.
    """
    first_power = freedom % 2
    series = 0.0
    term = math.cos(angle) ** first_power
    for power in range(first_power, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if freedom % 2 == 0:
        return math.sin(angle) * series
    return (angle + math.sin(angle) * series) * 2 / math.pi
