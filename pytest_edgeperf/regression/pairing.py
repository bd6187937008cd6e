"""Two live sides, measured in pairs, with the causes that their captures and requests show."""

import functools

from pytest_edgeperf.compare.causes import with_setup
from pytest_edgeperf.compare.findings import with_estimates
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.regression.setup_changes import setup_changes
from pytest_edgeperf.schedule.capture import capture
from pytest_edgeperf.schedule.comparison import Paired, Question, Verdict
from pytest_edgeperf.schedule.scheduler import check_one_board, pursue
from pytest_edgeperf.schedule.schedules import check_firmware_was_built
from pytest_edgeperf.schedule.sides import Side


def pair(before: Side, captured_before: RoundStats, after: Side, question: Question) -> Paired:
    """Compare two sides. `captured_before` is the old one's capture, of today or as stored."""
    paired = _by_exact_firmware(before, captured_before, after, question)
    if paired is None:
        paired = pursue(
            [before, after],
            functools.partial(Verdict, question),
            f"comparing on {after.executor.board.name}",
            sustained=question.judges_metric_of("sustained run"),
        )
    comparison = with_estimates(paired.comparison, captured_before, question.captured)
    causes = setup_changes(before.executor.request, after.executor.request)
    return Paired(with_setup(comparison, causes), paired.reference_now)


def _by_exact_firmware(
    before: Side, captured_before: RoundStats, after: Side, question: Question
) -> Paired | None:
    """Compare firmware that always takes the same time by one capture each, to spare the flash."""
    if not (after.executor.flashing and captured_before.exact and question.captured.exact):
        return None
    check_one_board([before, after])
    check_firmware_was_built([before, after])
    reference_now = captured_before
    if before.is_stored:
        with before.running():
            reference_now = RoundStats.of(capture(before.executor).at_clock(before.clock))
    if not reference_now.exact:
        return None
    comparison = judge(reference_now, question.captured, question.tolerances, paired=True)
    return Paired(comparison, reference_now)
