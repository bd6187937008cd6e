"""How the time of a whole inference changed, and that of each of its phases."""

from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.effect import (
    Effect,
    exact_effect,
    interleaved_effect,
    log_times,
    same_as_stored,
    unpaired_effect,
)
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.compare.sitting import Sitting


@dataclass(frozen=True, eq=False)
class TotalChange:
    """The change in the total of the model or of one phase, held against a tolerance."""

    tolerance: float
    #: The effect that has to be sure before a change is reported.
    sure: Effect
    #: The effect that has to be small before a slowdown is ruled out.
    clearing: Effect
    #: Whether there are enough pairs to believe a slowdown, and a speed-up.
    can_be_slower: bool = True
    can_be_faster: bool = True

    @property
    def is_slower(self) -> bool:
        """Whether it is surely slower, and past the tolerance at the best estimate."""
        return self.can_be_slower and bool(self.sure.surely_over(np.log1p(self.tolerance)))

    @property
    def is_faster(self) -> bool:
        """Whether it is surely faster, and past the tolerance at the best estimate."""
        return self.can_be_faster and bool((-self.sure).surely_over(np.log1p(self.tolerance)))

    @property
    def has_changed(self) -> bool:
        return self.is_slower or self.is_faster

    @property
    def is_cleared(self) -> bool:
        """Whether the estimate is not past the tolerance, and twice the tolerance is ruled out."""
        twice_is_ruled_out = self.clearing.high <= np.log1p(2 * self.tolerance)
        return bool(twice_is_ruled_out and self.clearing.estimate <= np.log1p(self.tolerance))

    @property
    def looks_faster(self) -> bool:
        """Whether the estimate is faster by more than the tolerance, be it sure or not."""
        return bool(self.clearing.estimate < -np.log1p(self.tolerance))

    @property
    def detectable(self) -> float:
        """The smallest slowdown that these rounds would have called sure, as a fraction."""
        return max(float(np.expm1(self.sure.margin)), self.tolerance)

    @property
    def shown(self) -> Effect:
        """The effect that shows a change, or else the one that rules a slowdown out."""
        return self.clearing if self.is_cleared and not self.has_changed else self.sure

    def finding(self, before: float, after: float, phase: str | None = None) -> Finding:
        return replace(self.shown.finding(before, after), phase=phase)


def total_changes(
    before: RoundStats, after: RoundStats, tolerance: float, sitting: Sitting, has_cause: bool
) -> dict[str | None, TotalChange]:
    """Estimate how each phase that both sides have changed, and under None the total."""
    phases = [name for name in after.phases if name in before.phases]
    changes = {}
    for phase in (None, *phases):
        old = before.total if phase is None else before.phases[phase]
        new = after.total if phase is None else after.phases[phase]
        # The phases share one rate of false alarms.
        tests = 1 if phase is None else len(phases)
        if sitting.pairs and not sitting.exact:
            sure, clearing = _paired_effects(old, new, sitting, tests)
        else:
            shift = _log_of_usual(after, phase) - _log_of_usual(before, phase)
            sure = clearing = _unpaired_effect(old, new, shift, sitting, tests)
        changes[phase] = TotalChange(
            tolerance,
            sure,
            clearing,
            can_be_slower=sitting.can_confirm(has_cause),
            can_be_faster=sitting.can_confirm(has_cause=True),
        )
    return changes


def _paired_effects(
    before: Series, after: Series, sitting: Sitting, tests: int
) -> tuple[Effect, Effect]:
    old = log_times(before.low)
    new = log_times(after.low)
    prior = sitting.prior_of_total(before, after)
    sure = interleaved_effect(old, new, risks.ALPHA_TOTAL / tests, prior=prior)
    clearing = interleaved_effect(old, new, risks.ALPHA_CLEARING, prior=prior)
    return sure, clearing


def _unpaired_effect(
    before: Series, after: Series, shift: float, sitting: Sitting, tests: int
) -> Effect:
    if are_one_capture(before, after) and not sitting.exact:
        return exact_effect(np.zeros(1), np.zeros(1))
    if sitting.exact:
        return exact_effect(np.zeros(1), np.array([shift]))
    old = log_times(before.median)
    new = log_times(after.median)
    margin = unpaired_effect(old, new, risks.FALSE_ALARMS / tests, sitting.drift).margin
    return Effect(np.array(shift), margin)


def _log_of_usual(stats: RoundStats, phase: str | None) -> float:
    time = stats.usual.total if phase is None else stats.usual.phases[phase]
    return float(log_times(np.array(time)))


def are_one_capture(before: Series, after: Series) -> bool:
    """Tell whether the figures that a baseline stores differ only by its rounding."""
    old = np.concatenate([before.low, before.tail])
    new = np.concatenate([after.low, after.tail])
    return same_as_stored(old, new)
