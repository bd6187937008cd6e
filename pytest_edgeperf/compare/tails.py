"""Slowdowns that leave the usual inference alone: stalls, and whole processes that are slow."""

from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.effect import Effect, log_times, mean_effect, paired_effect
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.profile.samples import Floats

# The 99th percentile of a round is nearly its slowest inference, so less than this is no matter.
_LEAST_P99_CHANGE = 0.5

# A slowdown that is not sure is worth more rounds if it is this unlikely by chance. Taking turns
# leaves so little noise that one slow pair among many is enough.
_ALPHA_HINT = 0.1
_ALPHA_HINT_IN_TURNS = 0.25
# It must also be this large, whatever the tolerance.
_LEAST_MEAN_HINT = 0.05
_LEAST_P95_HINT_IN_TURNS = 0.2
# Up to so many pairs, one p99 that is this many times the other side's worst is a hint too.
_EARLY_PAIRS = 8
_EARLY_STALL_FACTOR = 3

# How far the log ratio of the p99 to the median has to grow for a side to seem less even.
_LEAST_UNEVENNESS = 0.15
# The chance of blaming a slower mean on an op that did not change.
_ALPHA_STALLING_OP = 0.01


@dataclass(frozen=True)
class TailChange:
    """What the slow inferences of two sides show."""

    #: The first of the p95, the mean and the p99 that is surely slower.
    finding: Finding | None = None
    #: Whether one of them is slower, or looks so enough to be worth more rounds.
    may_be_slower: bool = False


@dataclass(frozen=True, eq=False)
class _Statistic:
    """The p95, the mean or the p99 of each round on both sides, and how far it may grow."""

    name: str
    before: Floats
    after: Floats
    #: The slowdown that fails a comparison if it is sure.
    tolerance: float
    #: The slowdown that is worth more rounds if it is likely.
    least_hint: float

    def effect(self, alpha: float) -> Effect:
        if self.name == "mean":
            return mean_effect(self.before, self.after, alpha)
        return paired_effect(log_times(self.after) - log_times(self.before), alpha)

    def finding(self, effect: Effect) -> Finding:
        if self.name == "mean":
            return _finding_on_means(effect, self.before, self.after)
        return replace(effect.finding(self.before, self.after), statistic=self.name)


def tail_change(before: Series, after: Series, tolerance: float, turns: bool) -> TailChange:
    """Test the p95, the mean and the p99 of paired rounds for a slowdown."""
    may_be_slower = turns and _has_early_stall(before, after)
    alpha_hint = _ALPHA_HINT_IN_TURNS if turns else _ALPHA_HINT
    for statistic in _statistics(before, after, tolerance, turns):
        effect = statistic.effect(risks.ALPHA_TAIL)
        if effect.surely_over(np.log1p(statistic.tolerance)):
            return TailChange(statistic.finding(effect), may_be_slower=True)
        if statistic.effect(alpha_hint).surely_over(np.log1p(statistic.least_hint)):
            may_be_slower = True
    return TailChange(may_be_slower=may_be_slower)


def _statistics(before: Series, after: Series, tolerance: float, turns: bool) -> list[_Statistic]:
    """List the statistics of the tail, in the order in which they are tested."""
    p95_hint = 2 * tolerance
    if turns:
        p95_hint = max(p95_hint, _LEAST_P95_HINT_IN_TURNS)
    mean_hint = max(tolerance, _LEAST_MEAN_HINT)
    p99_tolerance = max(tolerance, _LEAST_P99_CHANGE)
    return [
        _Statistic("p95", before.tail, after.tail, tolerance, least_hint=p95_hint),
        _Statistic("mean", before.mean, after.mean, tolerance, least_hint=mean_hint),
        _Statistic("p99", before.far, after.far, p99_tolerance, least_hint=p99_tolerance),
    ]


def _has_early_stall(before: Series, after: Series) -> bool:
    """Tell whether one of the first pairs stalled. Only one may have been long enough to."""
    if len(after.far) > _EARLY_PAIRS:
        return False
    return bool(after.far.max() > _EARLY_STALL_FACTOR * before.far.max())


def stalls_more(before: Series, after: Series) -> bool:
    """Tell whether `after` seems less even within its processes, and not only between them."""
    return _unevenness(after) - _unevenness(before) > _LEAST_UNEVENNESS


def _unevenness(series: Series) -> float:
    return float(np.mean(log_times(series.far) - log_times(series.median)))


def stalling_op(
    before: RoundStats, after: RoundStats, alignment: Alignment, tail: Finding
) -> list[Finding]:
    """Return a finding on the op whose own stalls make up most of a slower mean, if one does."""
    if tail.statistic != "mean":
        return []
    parents = {op.parent for op in after.ops}
    for old_index, new_index in alignment.pairs:
        op = after.ops[new_index]
        if op.id in parents:
            continue
        old_means = before.op_times.mean[old_index]
        new_means = after.op_times.mean[new_index]
        old_stalls = old_means - before.op_times.median[old_index]
        new_stalls = new_means - after.op_times.median[new_index]
        # Preemption lands in any op, but not in the same one in most rounds.
        if np.median(new_stalls - old_stalls) > tail.added_time / 2:
            effect = mean_effect(old_means, new_means, _ALPHA_STALLING_OP)
            if effect.low > 0:
                return [_finding_on_means(effect, old_means, new_means).about(op)]
    return []


def _finding_on_means(effect: Effect, before: Floats, after: Floats) -> Finding:
    """Report the mean of all rounds, since their median would leave out a rare slow round."""
    finding = effect.finding(before.mean(keepdims=True), after.mean(keepdims=True))
    return replace(finding, statistic="mean")
