"""Slowdowns that leave the usual inference alone: stalls, and whole processes that are slow."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.effect import Effect, log_times, mean_effect, paired_effect
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.profile.samples import Flags, Floats

# The 99th percentile of a round is nearly its slowest inference, so less than this is no matter.
_LEAST_P99_CHANGE = 0.5

# A slowdown that is not sure is worth more rounds if it is this unlikely by chance. Taking turns
# leaves so little noise that one slow pair among many is enough.
_ALPHA_HINT = 0.1
_ALPHA_HINT_IN_TURNS = 0.25
# It must also be this large, whatever the tolerance.
_LEAST_MEAN_HINT = 0.05
_LEAST_P95_HINT_IN_TURNS = 0.2
# It is a hint too if this part of the long rounds has a p99 of so many times the other side's
# worst. A round is long if it has nearly as many inferences as the longest.
_PART_THAT_STALLS = 0.25
_STALL_FACTOR = 2
_NEARLY_LONGEST = 0.8

# How far the log ratio of the p99 to the median has to grow for a side to seem less even.
_LEAST_UNEVENNESS = 0.15
# The chance of blaming a slower mean on an op that did not change.
_ALPHA_STALLING_OP = 0.01
# It takes so many rounds with a traced stall to blame an op, and we wait so many pairs for them.
_FEWEST_TRACED_STALLS = 3
_MOST_PAIRS_FOR_STALLING_OP = 12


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

    def shift_beyond_noise(self, noise_of_mean: float) -> float:
        """Return its log ratio less what the old side shows of noise, where no test can be made."""
        new = log_times(self.after.mean())
        if self.name == "mean":
            return float(new - log_times(self.before.mean())) - noise_of_mean
        return float(new - log_times(self.before.max()))


def tail_change(
    before: RoundStats, after: RoundStats, tolerance: float, turns: bool, usual_shift: float
) -> TailChange:
    """Test the p95, the mean and the p99 of paired rounds for a slowdown.

    `usual_shift` is the log ratio of the usual inference. A tail that only follows it is no stall.
    """
    may_be_slower = turns and _has_lone_stalls(before, after)
    alpha_hint = _ALPHA_HINT_IN_TURNS if turns else _ALPHA_HINT
    for statistic in _statistics(before.total, after.total, tolerance, turns):
        limit = math.log1p(statistic.tolerance)
        least_hint = math.log1p(statistic.least_hint)
        if usual_shift > np.log1p(tolerance):
            limit += usual_shift
            least_hint += usual_shift
        if after.rounds < risks.PAIRS_TO_CONFIRM:
            shift = statistic.shift_beyond_noise(_noise_of_mean(before, after))
            may_be_slower = may_be_slower or shift > least_hint
            continue
        effect = statistic.effect(risks.ALPHA_TAIL)
        if effect.surely_over(limit):
            finding = _finding_on_all_inferences(statistic, effect, before, after)
            if finding:
                return TailChange(finding, may_be_slower=True)
        if statistic.effect(alpha_hint).surely_over(least_hint):
            may_be_slower = True
    return TailChange(may_be_slower=may_be_slower)


def _noise_of_mean(before: RoundStats, after: RoundStats) -> float:
    """Return the standard error of the means' ratio, if both sides scatter as the old one does."""
    if before.total_samples is None or after.total_samples is None:
        return 0.0
    if before.times_of_samples is not None:
        # The sets of inputs differ, which is no noise.
        return 0.0
    old = before.total_samples.present
    scatter = float(old.std() / max(old.mean(), 1e-9))
    return scatter * math.sqrt(1 / len(old) + 1 / len(after.total_samples.present))


def _finding_on_all_inferences(
    statistic: _Statistic, effect: Effect, before: RoundStats, after: RoundStats
) -> Finding | None:
    """Give a sure slowdown as a budget takes it, of the inferences of all rounds together.

    Return None if those speak against it, as when the old side had slow processes that are gone.
    """
    assert before.total_samples
    assert after.total_samples
    old = before.total_samples.statistic(statistic.name)
    new = after.total_samples.statistic(statistic.name)
    if new <= old * (1 + statistic.tolerance):
        is_slower_on_average = after.total.mean.mean() > before.total.mean.mean()
        if statistic.name == "mean" or not is_slower_on_average:
            return None
        # A few noisy rounds can set both sides' percentile, so the ratio within pairs counts.
        old = new / float(np.exp(effect.estimate))
    return replace(effect.finding(old, new), statistic=statistic.name)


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


def _has_lone_stalls(before: RoundStats, after: RoundStats) -> bool:
    """Tell whether enough of the long rounds stalled. Only one may have been long enough to."""
    assert after.total_samples
    lengths = np.array(after.total_samples.round_sizes)
    long_rounds = np.count_nonzero(lengths >= _NEARLY_LONGEST * lengths.max())
    stalled_rounds = np.count_nonzero(after.total.far > _STALL_FACTOR * before.total.far.max())
    return bool(stalled_rounds > _PART_THAT_STALLS * long_rounds)


def stalls_more(before: Series, after: Series) -> bool:
    """Tell whether `after` seems less even within its processes, and not only between them."""
    return _unevenness(after) - _unevenness(before) > _LEAST_UNEVENNESS


def _unevenness(series: Series) -> float:
    return float(np.mean(log_times(series.far) - log_times(series.median)))


def needs_longer_traces(before: RoundStats, after: RoundStats, tail: Finding) -> bool:
    """Tell whether the stalls behind a slower mean have not been traced often enough yet."""
    if tail.statistic != "mean" or not stalls_more(before.total, after.total):
        return False
    is_rarely_traced = np.count_nonzero(_traced_a_stall(after, tail)) < _FEWEST_TRACED_STALLS
    return bool(is_rarely_traced) and after.rounds < _MOST_PAIRS_FOR_STALLING_OP


def _traced_a_stall(stats: RoundStats, tail: Finding) -> Flags:
    """Flag the rounds in whose traced inferences the stalls that a finding is about came too."""
    flags: Flags = stats.traced_total.mean - stats.traced_total.median > tail.added_time / 4
    return flags


def stalling_op(
    before: RoundStats, after: RoundStats, alignment: Alignment, tail: Finding
) -> list[Finding]:
    """Return a finding on the op whose own stalls make up most of a slower mean, if one does."""
    stalled = _traced_a_stall(after, tail)
    if tail.statistic != "mean" or np.count_nonzero(stalled) < _FEWEST_TRACED_STALLS:
        return []
    stalls_of_all_ops = (after.traced_total.mean - after.traced_total.median)[stalled]
    parents = {op.parent for op in after.ops}
    for old_index, new_index in alignment.pairs:
        op = after.ops[new_index]
        if op.id in parents:
            continue
        old_means = before.op_times.mean[old_index][stalled]
        new_means = after.op_times.mean[new_index][stalled]
        old_stalls = old_means - before.op_times.median[old_index][stalled]
        new_stalls = new_means - after.op_times.median[new_index][stalled]
        # Preemption lands in any op, but not in the same one in most rounds.
        if np.median((new_stalls - old_stalls) / stalls_of_all_ops) > 1 / 2:
            effect = mean_effect(old_means, new_means, _ALPHA_STALLING_OP)
            if effect.low > 0:
                finding = effect.finding(float(old_means.mean()), float(new_means.mean()))
                return [replace(finding, statistic="mean").about(op)]
    return []
