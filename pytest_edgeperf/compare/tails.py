"""Slowdowns that leave the usual inference alone: stalls, and whole processes that are slow."""

from dataclasses import replace

import numpy as np

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.align import Alignment
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.effect import Effect, log_times, mean_effect, paired_effect
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.profile.samples import Floats

#: The 99th percentile of a round is nearly its slowest inference, so less than this is no matter.
_LEAST_FAR = 0.5
# A slowdown that is not sure is worth more rounds if it is this unlikely by chance. Taking turns
# leaves so little noise that one slow pair among many is enough.
_HINT_IN_TURNS, _HINT = 0.25, 0.1


def tail_finding(
    before: Series, after: Series, tolerance: float, turns: bool
) -> tuple[Finding | None, bool]:
    """The first of the p95, the mean and the p99 that is surely slower, and whether any may be."""
    # So far only one pair may have been long enough to meet a stall.
    hinted = bool(turns and len(after.far) <= 8 and after.far.max() > 3 * before.far.max())
    for statistic, old, new, limit, hint in (
        ("p95", before.tail, after.tail, tolerance, max(2 * tolerance, 0.2 * turns)),
        ("mean", before.mean, after.mean, tolerance, max(tolerance, 0.05)),
        ("p99", before.far, after.far, max(tolerance, _LEAST_FAR), max(tolerance, _LEAST_FAR)),
    ):
        effect = _effect(statistic, old, new, risks.ALPHA_TAIL)
        if effect.surely_over(np.log1p(limit)):
            if statistic == "mean":
                old, new = old.mean(keepdims=True), new.mean(keepdims=True)
            return replace(effect.finding(old, new), statistic=statistic), False
        leaning = _effect(statistic, old, new, _HINT_IN_TURNS if turns else _HINT)
        hinted |= bool(leaning.surely_over(np.log1p(hint)))
    return None, hinted


def stalls_more(before: Series, after: Series) -> bool:
    """Whether `after` seems less even within its processes, and not only from one to the next."""
    old, new = (np.mean(log_times(side.far) - log_times(side.median)) for side in (before, after))
    return bool(new - old > 0.15)


def stalling_op(
    before: RoundStats, after: RoundStats, alignment: Alignment, tail: Finding
) -> list[Finding]:
    """The op whose own stalls make up most of a slower mean, if there is one."""
    parents = {op.parent for op in after.ops}
    for i, j in alignment.pairs if tail.statistic == "mean" else ():
        old, new, op = before.op_times.mean[i], after.op_times.mean[j], after.ops[j]
        stalls = new - after.op_times.median[j] - (old - before.op_times.median[i])
        # Preemption lands in any op, but not in the same one in most rounds.
        if op.id not in parents and np.median(stalls) > tail.explains / 2:
            effect = mean_effect(old, new, 0.01)
            if effect.low > 0:
                finding = effect.finding(old.mean(keepdims=True), new.mean(keepdims=True))
                return [replace(finding.about(op), statistic="mean")]
    return []


def _effect(statistic: str, old: Floats, new: Floats, alpha: float) -> Effect:
    if statistic == "mean":
        return mean_effect(old, new, alpha)
    return paired_effect(log_times(new) - log_times(old), alpha)
