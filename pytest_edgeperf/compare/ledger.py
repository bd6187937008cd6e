"""The usual times of both sides, from which every figure of a comparison is read.

The new side's are those of its profile. The old side's are its own too, but for a common factor
that brings them to the moments in which the new side was measured. So each side's rows add up to
its total, and each change is the ratio of the two times beside it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_edgeperf.compare.comparison import LATENCY, Comparison, Finding, MetricChange
from pytest_edgeperf.compare.differences import with_after
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.usual import Usual

# The old side's total stays within this factor of the times that it really took.
_FURTHEST_FROM_MEASURED = 1.2


def brought_alongside(
    before: RoundStats, after: Usual, total_shift: float, phase_shifts: Mapping[str, float]
) -> Usual:
    """Scale the old side's times so that the new side's are slower by these logarithms."""
    old = before.usual
    assert old.total is not None
    assert after.total is not None
    total = after.total / math.exp(total_shift)
    fastest, slowest = before.quantiles[0], before.quantiles[-1]
    if not fastest / _FURTHEST_FROM_MEASURED <= total <= slowest * _FURTHEST_FROM_MEASURED:
        # The new side's times are so uneven that their middle is not what the shift is about.
        return old

    common_factor = total / old.total if old.total else 1.0
    factors: dict[str | None, float] = {}
    for name, shift in phase_shifts.items():
        if old.phases[name] > 0 and after.phases[name] > 0:
            factors[name] = after.phases[name] / math.exp(shift) / old.phases[name]
    phase_of_op = {op.id: op.phase for op in before.ops}

    def scaled(time: float, phase: str | None) -> float:
        return time * factors.get(phase, common_factor)

    phases = {name: scaled(time, name) for name, time in old.phases.items()}
    between_phases = scaled(old.total - sum(old.phases.values()), None)
    outside_ops = {phase: scaled(time, phase) for phase, time in old.outside_ops.items()}
    for phase in old.outside_ops.keys() - {None}:
        outside_ops[None] += outside_ops[phase] - scaled(old.outside_ops[phase], None)
    return Usual(
        total=sum(phases.values()) + between_phases,
        phases=phases,
        ops={op_id: scaled(time, phase_of_op[op_id]) for op_id, time in old.ops.items()},
        outside_ops=outside_ops,
        whole=old.whole,
    )


def at_level_of(comparison: Comparison, profile: Profile) -> Comparison:
    """Restate a comparison in the figures that its new side's profile has by now.

    The profile holds more rounds than the pairs do, and may grow. The changes of the total and the
    phases stay as they are.
    """
    total = comparison.total
    if total is None or not total.after or not comparison.paired or profile.total is None:
        return comparison
    restater = _Restater(comparison, profile)
    findings = tuple(map(restater.restated, comparison.findings))
    old_times = {}
    new_times = {}
    for op_id, (before, after) in comparison.op_times.items():
        op = profile.by_id.get(op_id)
        factor = restater.factor_of(op.phase if op else None)
        new_times[op_id] = profile.usual.ops.get(op_id, after * factor)
        old_times[op_id] = new_times[op_id] if comparison.identical else before * factor
    _fit_to_findings(old_times, findings, profile)
    outside_ops = comparison.outside_ops
    if outside_ops and None in profile.usual.outside_ops:
        outside_ops = (outside_ops[0] * restater.factor_of(None), profile.usual.outside_ops[None])
    return replace(
        comparison,
        total=restater.restated(total),
        decided_by=restater.restated(comparison.decided_by) if comparison.decided_by else None,
        findings=findings,
        phases={name: restater.restated(phase) for name, phase in comparison.phases.items()},
        metrics=restater.metrics,
        op_times={op_id: (old_times[op_id], new_times[op_id]) for op_id in old_times},
        outside_ops=outside_ops,
        distributions=(comparison.distributions[0], profile.total.quantiles),
    )


def _fit_to_findings(
    old_times: dict[str, float], findings: Sequence[Finding], profile: Profile
) -> None:
    """Give each op the old time that its finding has. The ops beside it make up the difference."""
    found_ids = {finding.op_id for finding in findings}
    for finding in findings:
        op = profile.by_id.get(finding.op_id or "")
        if op is None or op.id not in old_times or finding.statistic or finding.before is None:
            continue
        freed_time = old_times[op.id] - finding.before
        if freed_time == 0:
            continue
        old_times[op.id] = finding.before
        neighbours = []
        for other in profile.children[op.parent]:
            if other.phase == op.phase and other.id in old_times and other.id not in found_ids:
                neighbours.append(other.id)
        time_of_neighbours = sum(old_times[op_id] for op_id in neighbours)
        if time_of_neighbours > 0:
            factor = max(1 + freed_time / time_of_neighbours, 0)
            for op_id in neighbours:
                old_times[op_id] *= factor


class _Restater:
    def __init__(self, comparison: Comparison, profile: Profile) -> None:
        self._profile = profile
        assert comparison.total
        assert comparison.total.after
        assert profile.usual.total is not None
        #: By phase, and under None for the total: how the new side's time has moved.
        self._factors: dict[str | None, float] = {}
        self._factors[None] = profile.usual.total / comparison.total.after
        for name, phase in comparison.phases.items():
            if phase.after and name in profile.usual.phases:
                self._factors[name] = profile.usual.phases[name] / phase.after
        #: What keeps the old side's total the sum of its phases, which have factors of their own.
        self._added_to_old_total = 0.0
        for name, phase in comparison.phases.items():
            difference = self.factor_of(name) - self.factor_of(None)
            self._added_to_old_total += (phase.before or 0) * difference
        self.metrics = dict(comparison.metrics)
        for metric, samples in profile.metrics.items():
            figures = self.metrics.get(metric.name)
            if figures is None or metric.summary != "median":
                continue
            if figures.difference:
                self.metrics[metric.name] = with_after(figures, metric, samples.statistic("median"))
            else:
                self.metrics[metric.name] = _at_median(figures, samples)

    def factor_of(self, phase: str | None) -> float:
        return self._factors.get(phase, self._factors[None])

    def restated(self, finding: Finding) -> Finding:
        if finding.type == "partitions":
            return finding
        if finding.metric != LATENCY:
            figures = self.metrics[finding.metric]
            return replace(
                finding,
                before=figures.before,
                after=figures.after,
                change=figures.change,
                interval=figures.interval,
            )
        factor = self.factor_of(finding.phase)
        before = None if finding.before is None else finding.before * factor
        is_total = not (finding.op or finding.phase or finding.statistic)
        if is_total and before is not None:
            before += self._added_to_old_total
        after = None if finding.after is None else finding.after * factor
        scaled = finding.with_figures(before, after)
        in_profile = self._figure_in_profile(finding)
        if in_profile is None:
            return scaled
        restated = finding.with_figures(before, in_profile)
        if not finding.change or restated.change is None:
            return restated
        is_diluted = restated.change / finding.change < 1 / 2
        if is_diluted and finding.statistic:
            # Only the pairs ran long enough to show a rare stall.
            return scaled
        if is_diluted and finding.op and finding.change > -1:
            # Only in the pairs did both sides meet the same noise, so their ratio counts.
            return finding.with_figures(in_profile / (1 + finding.change), in_profile)
        return restated

    def _figure_in_profile(self, finding: Finding) -> float | None:
        usual = self._profile.usual
        if finding.op:
            op = self._profile.by_id.get(finding.op_id or "")
            if op is None or op.samples is None:
                return None
            if finding.statistic:
                return op.samples.held(finding.statistic)
            return usual.ops[op.id]
        if finding.statistic and self._profile.total:
            return self._profile.total.held(finding.statistic)
        return usual.phases.get(finding.phase) if finding.phase else usual.total


def _at_median(figures: MetricChange, samples: Samples) -> MetricChange:
    median = samples.statistic("median")
    if not figures.after or not median:
        return figures
    return replace(figures, before=figures.before * (median / figures.after), after=median)
