"""Tells a budget that the board missed from one that the model did."""

from collections.abc import Sequence

from pytest_edgeperf.errors import CannotPair, CheckFailed
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.subjects import Subject
from pytest_edgeperf.profile.usual import Usual
from pytest_edgeperf.regression.comparer import Comparer


class SlowBoard(Exception):
    """A missed budget that is the board's doing."""


def rule_out_slow_board(
    comparer: Comparer, missed: Outcome, subject: Subject, phase: str | None
) -> None:
    """Run the baseline's model, and raise SlowBoard if the board's pace explains the whole miss.

    A baseline that cannot be run as it was, or that lacks the subject, excuses nothing.
    """
    try:
        comparer.check_comparable()
        if comparer.rerun.borrowed or comparer.has_other_given_inputs():
            # With today's secret or inputs, it may be slow for the same reason as today's model.
            return
        reference_now = comparer.rerun.profile
        samples_now, ops = subject.find(reference_now.in_phase(phase))
    except (CannotPair, CheckFailed):
        return

    # A baseline keeps usual times, so the budget's statistic is taken to have moved as they did.
    usual_when_recorded = _time_of_ops(comparer.fullest_stats.usual, ops)
    usual_now = _time_of_ops(reference_now.usual, ops)
    if not usual_when_recorded:
        usual_when_recorded = _time_of_total(comparer.stored.stats.usual, phase)
        usual_now = _time_of_total(reference_now.usual, phase)
    figure_now = samples_now.statistic(missed.budget.statistic)
    figure_when_recorded = figure_now
    if usual_now > 0:
        figure_when_recorded *= usual_when_recorded / usual_now

    limit = missed.budget.limit.value
    if not figure_when_recorded <= limit < figure_now:
        return
    at_the_old_pace = missed.measured.value * figure_when_recorded / figure_now
    if comparer.rerun.is_identical or at_the_old_pace <= limit:
        raise SlowBoard(
            f"{comparer.stored.key.board} is slow, so this miss is not held against the model: "
            f"{missed}, but the baseline's own model, which took "
            f"{Quantity(figure_when_recorded, 'us')} when recorded, now takes "
            f"{Quantity(figure_now, 'us')}. {comparer.board_changes}"
        )


def _time_of_ops(usual: Usual, ops: Sequence[Op]) -> float:
    return sum(usual.ops.get(op.id, 0) for op in ops)


def _time_of_total(usual: Usual, phase: str | None) -> float:
    return usual.phases.get(phase or "", usual.total or 0)
