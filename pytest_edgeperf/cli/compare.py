"""Compare two traces, two baselines or two models."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pytest_edgeperf.baselines.baseline import is_baseline, read_baseline
from pytest_edgeperf.cli.arguments import (
    add_generation,
    add_json,
    add_options,
    add_tolerances,
    load_arguments,
    profile_arguments,
    refuse_all_but,
    side_files,
)
from pytest_edgeperf.cli.project import measured, project_with
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.judge import check_target, judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.contract.loading import load_traces, trace_arguments
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.regression.direct import compare_directly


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
    add_generation(parser)
    add_options(parser, models=True, traces=True, two_sides=True)


def run(given: Namespace) -> int:
    metrics, registry = dict(text.partition("=")[::2] for text in given.metric), Registry()
    tolerances = Tolerances.parse(given.tolerance, given.op_tolerance, given.drift, metrics)
    sides = [
        (path, _of_side(given, registry, i)) for i, path in enumerate([given.before, given.after])
    ]
    suffixes = {suffix for runtime in registry.runtimes.values() for suffix in runtime.suffixes}
    live = [bool(given.runtime) or Path(path).suffix.lower() in suffixes for path, _ in sides]
    if all(live):
        tolerances.check_names(registry.metrics.values())
        if given.drift:
            raise UsageError("--drift cannot be used with models, which are paired")
        usable = {
            *profile_arguments(given, registry),
            "board",
            "clock",
            "prompt_tokens",
            "new_tokens",
        }
        refuse_all_but(given, usable, registry, "models")
        with project_with(given.board) as (project, board):
            models = [
                measured(project, board, Path(path), profile_arguments(own, registry), given)
                for path, own in sides
            ]
            comparison, place = compare_directly(models[0], models[1], tolerances), board.name
    elif any(live):
        raise UsageError("a model can only be compared with another model, not with stored figures")
    else:
        comparison, place = _compare_stored(sides, registry, tolerances), "the stored figures"
    data = {"format": 1} | comparison.to_json()
    print(
        json.dumps(data, indent=1)
        if given.json
        else explain(comparison, place).replace("drift=", "--drift")
    )
    return int(comparison.verdict == REGRESSED)


def _compare_stored(
    sides: Sequence[tuple[str, Namespace]], registry: Registry, tolerances: Tolerances
) -> Comparison:
    baselines = [read_baseline(Path(p)) if is_baseline(Path(p)) else None for p, _ in sides]
    usable = () if all(baselines) else trace_arguments(registry)
    refuse_all_but(sides[0][1], usable, registry, "baselines" if all(baselines) else "traces")
    was, now = (baseline.board if baseline else None for baseline in baselines)
    if was and now and was.hardware != now.hardware:
        raise UsageError("these baselines are from different hardware, so they cannot be compared")
    stored = [
        baseline or load_traces(registry, Path(), path, load_arguments(own, registry))
        for baseline, (path, own) in zip(baselines, sides, strict=True)
    ]
    check_target(stored[0].software, stored[1].software)
    before, after = (RoundStats.of(s) if isinstance(s, Profile) else s.stats for s in stored)
    tolerances.check_names([*before.metrics, *after.metrics])
    return judge(before, after, tolerances, paired=False)


def _of_side(given: Namespace, registry: Registry, side: int) -> Namespace:
    options = dict(vars(given))
    for name, values in options.items():
        if values and name in side_files(registry):
            if values[2:]:
                raise UsageError(f"--{name} is given once for both sides, or twice")
            options[name] = values[-side]
    return Namespace(**options)
