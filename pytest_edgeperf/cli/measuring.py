"""The commands that measure, or read a trace. Each returns its exit status."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytest_edgeperf.capture.arguments import COMMON, OPTIONAL
from pytest_edgeperf.cli.project import lab_with
from pytest_edgeperf.compare.comparison import REGRESSED
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.compare.judge import Tolerances, check_target, judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.experiment.doctor import PROBLEM, examine
from pytest_edgeperf.experiment.experiment import Experiment
from pytest_edgeperf.experiment.ledger import Ledger
from pytest_edgeperf.experiment.loading import Loading, at_clock
from pytest_edgeperf.experiment.registry import Registry
from pytest_edgeperf.profile.profile import CUT_SHORT, Profile
from pytest_edgeperf.reports.show import show as as_text
from pytest_edgeperf.store.baseline import is_baseline, read_baseline


def show(given: Namespace) -> int:
    loaded = loading_from(given, given.model, given.etrecord).read(Registry(), Path(), given.trace)
    if loaded.cut_short:
        print(f"edgeperf: warning: {CUT_SHORT}", file=sys.stderr)
    _print(loaded, given.json)
    return 0


def profile(given: Namespace) -> int:
    with lab_with(given.board) as (lab, board):
        _, captured = lab.capture(board, given.model, profile_arguments(given), Path())
    _print(at_clock(captured, given.clock), given.json)
    return 0


def compare(given: Namespace) -> int:
    tolerances = Tolerances.parse(given.tolerance, given.op_tolerance)
    registry, place = Registry(), "the stored figures"
    paths = given.before, given.after
    models, records = (_for_each_side(given.model), _for_each_side(given.etrecord))
    suffixes = {suffix for runtime in registry.runtimes.values() for suffix in runtime.suffixes}
    live = [bool(given.runtime) or Path(path).suffix.lower() in suffixes for path in paths]
    if all(live):
        with lab_with(given.board) as (lab, board):
            sides = []
            for path, record in zip(paths, records, strict=True):
                arguments = profile_arguments(Namespace(**vars(given) | {"etrecord": record}))
                job, captured = lab.capture(board, path, arguments, Path())
                sides.append(Experiment(Ledger(captured, board.name), job))
            limits = {"tolerance": given.tolerance, "op_tolerance": given.op_tolerance}
            comparison, place = sides[1].compare(sides[0], **limits), board.name
    elif any(live):
        raise UsageError("a model can only be compared with another model, not with stored figures")
    else:
        baselines = [read_baseline(Path(p)) if is_baseline(Path(p)) else None for p in paths]
        was, now = (baseline.board if baseline else None for baseline in baselines)
        if was and now and was.hardware != now.hardware:
            raise UsageError(
                "these baselines are from different hardware, so they cannot be compared"
            )
        stored = [
            baseline or loading_from(given, model, record).read(registry, Path(), path)
            for baseline, path, model, record in zip(baselines, paths, models, records, strict=True)
        ]
        check_target(stored[0].software, stored[1].software)
        before, after = (Figures.of(s) if isinstance(s, Profile) else s.figures for s in stored)
        comparison = judge(before, after, tolerances, paired=False)
    data = {"format": 1} | comparison.to_json()
    print(json.dumps(data, indent=1) if given.json else explain(comparison, place))
    return int(comparison.verdict == REGRESSED)


def doctor(given: Namespace) -> int:
    seen = []
    with lab_with(given.board) as (lab, board):
        for each in examine(lab, board):
            seen.append(each)
            if not given.json:
                text = "\n".join(filter(None, [each.found, each.advice])).replace(
                    "\n", "\n" + 22 * " "
                )
                print(f"{each.status:8} {each.topic:12} {text}", flush=True)
    if given.json:
        print(
            json.dumps(
                {"format": 1, "board": board.name, "checks": list(map(asdict, seen))}, indent=1
            )
        )
    if problems := [each for each in seen if each.status == PROBLEM]:
        raise BoardError(
            f"{board.name} has a problem with its {problems[0].topic}: {problems[0].found}"
        )
    return 0


def loading_from(given: Namespace, model: str | None, etrecord: str | None) -> Loading:
    details = given.method, given.warmup or 0, given.unit, given.clock, given.runner
    return Loading(model, etrecord, *details)


def _for_each_side(values: list[str] | None) -> Sequence[str | None]:
    if values and len(values) > 2:
        raise UsageError("--model and --etrecord are given once for both sides, or twice")
    return (values[0], values[-1]) if values else (None, None)


def profile_arguments(given: Namespace) -> dict[str, Any]:
    arguments = {k: v for k, v in vars(given).items() if k in COMMON + OPTIONAL and v is not None}
    if (given.delegate or "").lower() == "none":
        arguments["delegate"] = None
    for text in given.delegate_option or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise UsageError("--delegate-option must look like KEY=VALUE")
        arguments.setdefault("delegate_options", {})[key] = value
    for text in given.shape or ():
        name, _, sizes = text.rpartition("=")
        try:
            shape = [int(size) for size in sizes.replace("x", ",").split(",") if size]
        except ValueError:
            raise UsageError(f"--shape {text} must look like image=1,3,96,96 or batch=4") from None
        arguments.setdefault("shapes", {})[name or "0"] = shape[0] if sizes.isdigit() else shape
    return arguments


def _print(profile: Profile, as_json: bool) -> None:
    print(json.dumps(profile.to_json(), indent=1) if as_json else as_text(profile))
