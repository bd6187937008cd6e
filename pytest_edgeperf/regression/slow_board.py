"""Tells a budget that the board missed from one that the model did."""

from collections.abc import Sequence

import numpy as np

from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.errors import CannotPair, CheckFailed
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.subjects import Subject
from pytest_edgeperf.regression.comparer import Comparer


class SlowBoard(Exception):
    """A missed budget that is the board's doing."""


def rule_out_slow_board(
    comparer: Comparer, missed: Outcome, subject: Subject, phase: str | None
) -> None:
    """Run the baseline's model, and raise SlowBoard if it too has started to miss the limit.

    A baseline that cannot be run as it was, or that lacks the subject, excuses nothing.
    """
    try:
        comparer.check_comparable()
        if comparer.rerun.borrowed:
            # With a secret of today's, the reference may be slow for the same reason as the model.
            return
        reference_now = comparer.rerun.profile
        samples_now, ops = subject.find(reference_now.in_phase(phase))
    except (CannotPair, CheckFailed):
        return

    # A baseline keeps only medians, so the budget's statistic is taken to have moved as they did.
    stored = comparer.stored.stats
    median_when_recorded = _median_of_ops(stored, ops)
    median_now = samples_now.statistic("median")
    if median_when_recorded is None:
        median_when_recorded = _median_of_total(stored, phase)
        median_now = _median_of_total(RoundStats.of(reference_now), phase)
    figure_now = samples_now.statistic(missed.budget.statistic)
    figure_when_recorded = figure_now
    if median_now > 0:
        figure_when_recorded *= median_when_recorded / median_now

    if figure_when_recorded <= missed.budget.limit.value < figure_now:
        raise SlowBoard(
            f"{comparer.stored.key.board} is slow, so this miss is not held against the model: "
            f"{missed}, but the baseline's own model, which took "
            f"{Quantity(figure_when_recorded, 'us')} when recorded, now takes "
            f"{Quantity(figure_now, 'us')}. {comparer.board_changes}"
        )


def _median_of_ops(stats: RoundStats, ops: Sequence[Op]) -> float | None:
    """Return the summed time of these ops, or None if the figures have none of them."""
    ids = {op.id for op in ops}
    rows = [row for row, op in enumerate(stats.ops) if op.id in ids]
    if not rows:
        return None
    return float(np.median(np.nansum(stats.op_times.median[rows], axis=0)))


def _median_of_total(stats: RoundStats, phase: str | None) -> float:
    return float(np.median(stats.phases.get(phase or "", stats.total).median))
