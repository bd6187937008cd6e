"""How two sides were measured, and what follows from that for the statistics."""

from dataclasses import dataclass

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.effect import Prior, log_times
from pytest_edgeperf.compare.rounds import Series
from pytest_edgeperf.profile.samples import Floats


@dataclass(frozen=True)
class Sitting:
    #: How many pairs there are. None if the sides were measured at different times.
    pairs: int | None = None
    turns: bool = False
    #: For unpaired figures, how far the board may have drifted between the sides.
    drift: float = risks.DRIFT
    #: Whether the figures of both sides have no noise.
    exact: bool = False
    #: The ids of the ops that each side's own capture has shown to be slower, and why.
    foreseen: frozenset[str] = frozenset()

    def prior(self, scatter: Floats | float) -> Prior:
        """Weigh the scatter that is expected of a pair. It fades as the pairs show their own."""
        pairs = self.pairs or 0
        if self.turns:
            return Prior(scatter, weight=max(risks.PAIRS_WITHOUT_PRIOR - pairs, 0))
        is_early = pairs < risks.WHOLE_PAIRS_WITHOUT_PRIOR
        return Prior(scatter, weight=risks.WEIGHT_OF_WHOLE_PRIOR if is_early else 0)

    def prior_of_total(self, before: Series, after: Series) -> Prior:
        if after.error is not None:
            error_of_turns = np.sqrt(np.mean(np.square(after.error)))
            return self.prior(np.hypot(risks.SCATTER_IN_TURNS, error_of_turns))
        return self.prior(np.hypot(risks.SCATTER_OF_WHOLE_ROUNDS, unrest(before, after)))

    def can_confirm(self, has_cause: bool) -> bool:
        """Tell whether there are enough pairs to believe a slowdown.

        A process can be slow by its own bad luck. So it takes more of them where nothing that
        differs between the sides could explain the slowdown.
        """
        if self.pairs is None or self.exact:
            return True
        if has_cause and self.turns:
            return self.pairs >= risks.PAIRS_TO_CONFIRM_A_CAUSE
        return self.pairs >= risks.PAIRS_TO_CONFIRM


def unrest(before: Series, after: Series) -> Floats:
    """Guess the noise of the `low` figures from how far the medians are above them."""
    half_of_mean_gap: Floats = (_mean_gap(before) + _mean_gap(after)) / 4
    return half_of_mean_gap


def _mean_gap(series: Series) -> Floats:
    gap: Floats = np.mean(log_times(series.median) - log_times(series.low), axis=-1)
    return gap
