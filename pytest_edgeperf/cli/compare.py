"""Compare two traces, two baselines or two models."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from pytest_edgeperf.baselines.baseline import Baseline, is_baseline, read_baseline
from pytest_edgeperf.baselines.details import with_details
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.cli import FINE, REGRESSION, TROUBLE
from pytest_edgeperf.cli.arguments import load_arguments, profile_arguments, refuse_all_but
from pytest_edgeperf.cli.options import (
    add_json,
    add_profile_options,
    add_token_counts,
    add_tolerances,
    files_of_a_side,
)
from pytest_edgeperf.cli.output import print_json
from pytest_edgeperf.cli.project import chosen_store, measure, nearest_settings, project_and_board
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.doubt import is_no_verdict
from pytest_edgeperf.compare.findings import with_lost_placement
from pytest_edgeperf.compare.judge import check_target, judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.placement import fallbacks_between, placement_of
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.contract.loading import load_traces, trace_arguments
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.direct import compare_directly


class _Side(NamedTuple):
    path: str
    #: The command's options, with this side's own value of each that was given twice.
    options: Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before")
    parser.add_argument("after")
    add_tolerances(parser)
    parser.add_argument("--drift", help="of the board, for stored figures (default: 22%%)")
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="NAME=TOLERANCE",
        help="another metric to judge, as in peak_memory=10%%",
    )
    add_json(parser)
    add_token_counts(parser)
    add_profile_options(parser, models=True, traces=True, two_sides=True)


def run(given: Namespace) -> int:
    registry = Registry()
    tolerances = _read_tolerances(given)
    before, after = _read_sides(given, registry)
    if _is_model(before, registry) != _is_model(after, registry):
        raise UsageError("a model can only be compared with another model, not with stored figures")
    if _is_model(before, registry):
        _check_options_for_models(given, registry, tolerances)
        with project_and_board(given.board) as (project, board):
            model_before = _measure_side(before, project, board)
            model_after = _measure_side(after, project, board)
            comparison = compare_directly(model_before, model_after, tolerances)
        place = board.name
    else:
        comparison = _compare_stored(before, after, registry, tolerances)
        place = "the stored figures"
    if given.json:
        print_json(comparison.to_json())
    else:
        print(explain(comparison, place).replace("drift=", "--drift"))
    if is_no_verdict(comparison, tolerances):
        return TROUBLE
    return REGRESSION if comparison.verdict == REGRESSED else FINE


def _read_tolerances(given: Namespace) -> Tolerances:
    metrics = {}
    for text in given.metric:
        name, _, tolerance = text.partition("=")
        metrics[name] = tolerance
    return Tolerances.parse(
        given.tolerance, given.op_tolerance, given.drift, metrics, given.time_limit
    )


def _read_sides(given: Namespace, registry: Registry) -> tuple[_Side, _Side]:
    before = _Side(given.before, Namespace(**vars(given)))
    after = _Side(given.after, Namespace(**vars(given)))
    for name in sorted(files_of_a_side(registry)):
        files = getattr(given, name, None)
        if not files:
            continue
        if len(files) > 2:
            raise UsageError(f"--{name} is given once for both sides, or twice")
        setattr(before.options, name, files[0])
        setattr(after.options, name, files[-1])
    return before, after


def _is_model(side: _Side, registry: Registry) -> bool:
    return bool(side.options.runtime) or Path(side.path).suffix.lower() in registry.suffixes


def _check_options_for_models(given: Namespace, registry: Registry, tolerances: Tolerances) -> None:
    tolerances.check_names(registry.metrics.values())
    if given.drift:
        raise UsageError("--drift cannot be used with models, which are paired")
    usable = {*profile_arguments(given, registry), "board", "clock", "prompt_tokens", "new_tokens"}
    refuse_all_but(given, usable, registry, "models")


def _measure_side(side: _Side, project: Project, board: Board) -> Candidate:
    arguments = profile_arguments(side.options, project.registry)
    return measure(project, board, Path(side.path), arguments, side.options)


def _compare_stored(
    before: _Side, after: _Side, registry: Registry, tolerances: Tolerances
) -> Comparison:
    """Compare figures that were measured earlier. Each side is a baseline or a trace."""
    baseline_before = _baseline_of(before)
    baseline_after = _baseline_of(after)
    if baseline_before and baseline_after:
        refuse_all_but(before.options, (), registry, "baselines")
        _check_same_hardware(baseline_before, baseline_after)
    else:
        refuse_all_but(before.options, trace_arguments(registry), registry, "traces")
    stored_before = baseline_before or _trace_of(before, registry)
    stored_after = baseline_after or _trace_of(after, registry)
    check_target(stored_before.software, stored_after.software)
    stats_before = _stats_of(stored_before)
    stats_after = _stats_of(stored_after)
    tolerances.check_names([*stats_before.metrics, *stats_after.metrics])
    comparison = judge(stats_before, stats_after, tolerances, paired=False)
    lacks_details = not (stats_before.ops and stats_after.ops)
    if baseline_before and baseline_before.placement and lacks_details:
        placement = baseline_after.placement if baseline_after else None
        lost = fallbacks_between(
            baseline_before.placement, placement or placement_of(stats_after.ops)
        )
        return with_lost_placement(comparison, lost)
    return comparison


def _baseline_of(side: _Side) -> Baseline | None:
    path = Path(side.path)
    if not is_baseline(path):
        return None
    return with_details(read_baseline(path), chosen_store(None, nearest_settings()))


def _trace_of(side: _Side, registry: Registry) -> Profile:
    return load_traces(registry, Path(), side.path, load_arguments(side.options, registry))


def _stats_of(stored: Baseline | Profile) -> RoundStats:
    return RoundStats.of(stored) if isinstance(stored, Profile) else stored.stats


def _check_same_hardware(before: Baseline, after: Baseline) -> None:
    if before.board and after.board and before.board.hardware != after.board.hardware:
        raise UsageError("these baselines are from different hardware, so they cannot be compared")
