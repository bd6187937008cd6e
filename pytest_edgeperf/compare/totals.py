"""How the time of a whole inference changed, and that of each of its phases."""

import functools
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
    typical,
    unpaired_effect,
)
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.compare.rounds import RoundStats, Series


@dataclass(frozen=True, eq=False)
class TotalChange:
    """The total of the model or of one phase on both sides, held against a tolerance."""

    before: Series
    after: Series
    tolerance: float
    #: The effect that has to be sure before a change is reported.
    sure: Effect
    #: The effect that has to be small before a slowdown is ruled out.
    clearing: Effect

    @property
    def is_slower(self) -> bool:
        """Whether it is surely slower, and past the tolerance at the best estimate."""
        return bool(self.sure.surely_over(np.log1p(self.tolerance)))

    @property
    def is_faster(self) -> bool:
        """Whether it is surely faster, and past the tolerance at the best estimate."""
        return bool((-self.sure).surely_over(np.log1p(self.tolerance)))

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

    @functools.cached_property
    def sure_finding(self) -> Finding:
        """The figures, with the interval that has to exclude zero for a change."""
        return self.sure.finding(self.before.median, self.after.median)

    @functools.cached_property
    def finding(self) -> Finding:
        """The figures, with the interval that shows a change or else the one that rules it out."""
        if self.has_changed:
            return self.sure_finding
        return self.clearing.finding(self.before.median, self.after.median)


@dataclass(frozen=True)
class PhaseChanges:
    """How the phases that both sides have changed."""

    #: By name, the change in every phase.
    by_name: dict[str, Finding]
    #: Those that surely changed, the largest change first.
    changed: list[Finding]
    #: Whether none can hide a slowdown.
    are_cleared: bool


def total_change(
    before: Series,
    after: Series,
    tolerance: float,
    drift: float | None,
    exact: bool = False,
    tests: int = 1,
) -> TotalChange:
    """Estimate how a total changed.

    Args:
        before: The other side's figures.
        after: This side's figures.
        tolerance: The change that is allowed, as a fraction.
        drift: How far the board may have drifted between the sides. None for paired rounds.
        exact: Whether the figures of both sides have no noise.
        tests: How many totals share the rate of false alarms.
    """
    old = log_times(before.low)
    new = log_times(after.low)
    if exact:
        sure = clearing = exact_effect(old, new)
    elif drift is None:
        sure = interleaved_effect(old, new, risks.ALPHA_TOTAL / tests)
        clearing = interleaved_effect(old, new, risks.ALPHA_CLEARING)
    elif _are_one_capture(before, after):
        sure = clearing = exact_effect(old, old)
    else:
        sure = clearing = unpaired_effect(old, new, risks.FALSE_ALARMS / tests, drift)
    return TotalChange(before, after, tolerance, sure, clearing)


def phase_changes(
    before: RoundStats, after: RoundStats, tolerance: float, drift: float | None
) -> PhaseChanges:
    """Estimate how each phase changed. One that takes next to no time decides nothing."""
    names = [name for name in after.phases if name in before.phases]
    by_name = {}
    changed = []
    are_cleared = True
    for name in names:
        old = before.phases[name]
        new = after.phases[name]
        change = total_change(old, new, tolerance, drift, tests=len(names))
        by_name[name] = replace(change.finding, phase=name)
        longer_time = max(typical(old.median), typical(new.median))
        if longer_time >= LEAST_SHARE * typical(after.total.median):
            if change.has_changed:
                changed.append(by_name[name])
            if not change.is_cleared:
                are_cleared = False
    changed.sort(key=lambda finding: -abs(finding.added_time))
    return PhaseChanges(by_name, changed, are_cleared)


def _are_one_capture(before: Series, after: Series) -> bool:
    """Tell whether the figures that a baseline stores differ only by its rounding."""
    old = np.concatenate([before.low, before.median, before.tail])
    new = np.concatenate([after.low, after.median, after.tail])
    return same_as_stored(old, new)
