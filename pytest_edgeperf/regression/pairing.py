"""A live profile, measured in pairs with another side, and the causes that their requests show."""

import functools
from dataclasses import replace

from pytest_edgeperf.compare.causes import with_setup
from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.findings import with_estimates
from pytest_edgeperf.compare.foresight import foresee
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.ledger import at_level_of
from pytest_edgeperf.compare.metrics import metric_changes
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.sitting import Sitting
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.metric import COLD_START, LOAD_TIME, Metric, report_order
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.setup_changes import setup_changes
from pytest_edgeperf.schedule.capture import capture
from pytest_edgeperf.schedule.comparison import Paired, Question, Verdict
from pytest_edgeperf.schedule.scheduler import check_one_board, pursue
from pytest_edgeperf.schedule.schedules import check_firmware_was_built
from pytest_edgeperf.schedule.sides import Side


def pair(
    before: Side, captured_before: RoundStats, candidate: Candidate, tolerances: Tolerances
) -> Paired:
    """Compare a candidate with another side, and add its rounds to its body.

    `captured_before` is what the other side gave by itself, today or when it was stored.
    """
    after = candidate.side
    captured = RoundStats.of(candidate.profile)
    tolerances = tolerances.without(_not_judged_in_pairs(captured, tolerances))
    foresight = foresee(captured_before, captured, tolerances)
    question = Question(tolerances, candidate.profile, captured, foresight)
    paired = _by_exact_firmware(before, captured_before, after, question)
    if paired is None:
        paired = pursue(
            [before, after],
            functools.partial(Verdict, question),
            f"comparing on {after.executor.board.name}",
            sustained=question.judges_metric_of("sustained run"),
        )
    comparison = paired.comparison
    if candidate.body and candidate.body.takes_rounds:
        _, own_rounds = paired.rounds
        candidate.body.add(own_rounds)
        comparison = at_level_of(comparison, candidate.profile)
    comparison = with_estimates(comparison, captured_before, captured)
    causes = setup_changes(before.executor.request, after.executor.request)
    return paired._replace(comparison=with_setup(comparison, causes))


def _not_judged_in_pairs(captured: RoundStats, tolerances: Tolerances) -> list[Metric]:
    metrics = [metric for metric in captured.metrics if metric.measured_in in ("test", "timeline")]
    judges_cold_start = COLD_START in captured.metrics and tolerances.limit_of(COLD_START)
    if judges_cold_start and LOAD_TIME.name not in tolerances.metrics:
        # The load is a part of that.
        metrics.append(LOAD_TIME)
    return metrics


def with_other_metrics(comparison: Comparison, before: RoundStats, after: RoundStats) -> Comparison:
    """Add the metrics that the pairs did not measure, from what each side gave by itself."""
    metrics = {**metric_changes(before, after, Sitting(), {}), **comparison.metrics}
    in_order = {name: metrics[name] for name in sorted(metrics, key=report_order)}
    return replace(comparison, metrics=in_order)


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
            reference_now = RoundStats.of(capture(before.executor).profile.at_clock(before.clock))
    if not reference_now.exact:
        return None
    comparison = judge(reference_now, question.captured, question.tolerances, paired=True)
    return Paired(comparison, reference_now)
