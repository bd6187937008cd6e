"""Which of several sets of inputs got slower."""

import numpy as np

from pytest_edgeperf.agent.ratio import DEVIATIONS_PER_MAD
from pytest_edgeperf.compare.effect import log_times
from pytest_edgeperf.compare.rounds import RoundStats

# A set is named if its change is this many times the noise of a set's change, and if the rounds
# agree on it.
_TIMES_THE_NOISE = 3
_QUANTILE_THAT_AGREES = 0.25
# If more than this part of the sets got slower, it is the model and not its inputs.
_MOST_OF_THE_SETS = 0.8


def slower_samples(before: RoundStats, after: RoundStats, tolerance: float) -> tuple[int, ...]:
    """Return the places of the sets that got slower in paired rounds, if the others did not."""
    old = before.times_of_samples
    new = after.times_of_samples
    if old is None or new is None or old.shape != new.shape:
        return ()
    ratios = log_times(new) - log_times(old)
    changes = np.median(ratios, axis=1)
    scatter = DEVIATIONS_PER_MAD * np.median(np.abs(ratios - changes[:, None]))
    least_change = max(np.log1p(tolerance), _TIMES_THE_NOISE * scatter)
    rounds_agree = np.quantile(ratios, _QUANTILE_THAT_AGREES, axis=1, method="lower") > least_change
    # Beside a large change, a small one that just passes is likely to be noise.
    stands_out = changes > np.max(changes, initial=0, where=rounds_agree) / 4
    is_slower = rounds_agree & stands_out
    if is_slower.mean() > _MOST_OF_THE_SETS:
        return ()
    return tuple(np.flatnonzero(is_slower).tolist())
