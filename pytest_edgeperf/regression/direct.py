"""Compares two profiles of today with each other, with no baseline."""

from dataclasses import replace

from pytest_edgeperf.compare.comparison import ComparedWith, Comparison
from pytest_edgeperf.compare.judge import check_comparable, check_target, identical, judge
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.outputs import OtherModel, with_broken_outputs
from pytest_edgeperf.regression.pairing import pair, with_other_metrics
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
    if before.runs_like(after):
        return identical(stats_after)
    _check_same_inputs(before.request, after.request)
    comparison = pair(before.side, stats_before, after, tolerances).comparison
    return with_other_metrics(comparison, stats_before, RoundStats.of(after.profile))


def _check_same_inputs(before: Request, after: Request) -> None:
    """Lighter inputs could hide a slower model. One model may be compared on other inputs."""
    if before.samples == after.samples or before.model.sha256 == after.model.sha256:
        return
    if _values_of_inputs(before) != _values_of_inputs(after):
        raise CheckFailed(
            "the two models were given other inputs, so their times cannot be compared: give "
            "both the same"
        )


def _values_of_inputs(request: Request) -> list[list[bytes]]:
    """List each set's arrays, whatever they are called."""
    sets = map(arrays_in, request.samples)
    return [sorted(array.tobytes() for array in arrays.values()) for arrays in sets]
