"""Compares two profiles of today with each other, with no baseline."""

from dataclasses import replace

from pytest_edgeperf.compare.comparison import ComparedWith, Comparison
from pytest_edgeperf.compare.judge import check_comparable, check_target, identical, judge
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.leaks import with_leak_judged
from pytest_edgeperf.regression.outputs import OtherModel, with_broken_outputs
from pytest_edgeperf.regression.pairing import pair, with_other_metrics
from pytest_edgeperf.regression.scores import (
    check_scores_comparable,
    with_scores,
    with_scores_judged,
)
from pytest_edgeperf.request.inputs import arrays_in
from pytest_edgeperf.request.request import Request


def compare_directly(before: Candidate, after: Candidate, tolerances: Tolerances) -> Comparison:
    """Compare in pairs if both can be run again, and otherwise by the figures that they have."""
    comparison = _compare(before, after, tolerances)
    if not comparison.identical:
        comparison = with_broken_outputs(comparison, after, lambda: OtherModel.of(before))
    return replace(comparison, compared_with=described(before))


def described(other: Candidate) -> ComparedWith:
    sha256 = other.executor.request.model.sha256 if other.executor else None
    return ComparedWith(source="another profile", model=other.model, sha256=sha256)


def _compare(before: Candidate, after: Candidate, tolerances: Tolerances) -> Comparison:
    stats_before = RoundStats.of(before.profile)
    stats_after = RoundStats.of(after.profile)
    check_comparable(stats_before, stats_after)
    check_target(before.profile.software, after.profile.software)
    if before.executor is None or after.executor is None:
        return judge(stats_before, stats_after, tolerances, paired=False)
    has_same_samples = _have_same_inputs(before.request, after.request)
    check_scores_comparable(stats_before, stats_after, tolerances, has_same_samples)
    if before.runs_like(after):
        comparison = identical(stats_after)
    else:
        # Lighter inputs could hide a slower model. One model may be compared on other inputs.
        if not has_same_samples and before.request.model.sha256 != after.request.model.sha256:
            raise CheckFailed(
                "the two models were given other inputs, so their times cannot be compared: give "
                "both the same"
            )
        comparison = pair(before.side, stats_before, after, tolerances).comparison
        comparison = with_other_metrics(comparison, stats_before, RoundStats.of(after.profile))
        comparison = with_leak_judged(comparison, after.profile, lambda: before.profile, tolerances)
    comparison = with_scores(comparison, stats_before, stats_after, has_same_samples)
    return with_scores_judged(comparison, stats_after, tolerances)


def _have_same_inputs(before: Request, after: Request) -> bool:
    if before.samples == after.samples:
        return True
    if before.workload.has_script or after.workload.has_script:
        return False
    return _values_of_inputs(before) == _values_of_inputs(after)


def _values_of_inputs(request: Request) -> list[list[bytes]]:
    """List each set's arrays, whatever they are called."""
    sets = map(arrays_in, request.samples)
    return [sorted(array.tobytes() for array in arrays.values()) for arrays in sets]
