"""Write a profile for another tool."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_edgeperf.baselines.baseline import is_baseline, read_baseline
from pytest_edgeperf.cli.arguments import (
    add_options,
    load_arguments,
    refuse_all_but,
)
from pytest_edgeperf.cli.output import damage_to, write
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.contract.loading import load_traces
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports import document, exports


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", help="traces, a JSON report or a JSON profile")
    parser.add_argument("--format", choices=["perfetto", "csv", "model-explorer"])
    parser.add_argument("-o", "--output", metavar="PATH", help="for Model Explorer, a folder")
    parser.add_argument("--baseline", metavar="FILE", help="to give a trace's change against")
    parser.add_argument("--test", metavar="TEXT", help="which result of a report")
    add_options(parser, traces=True)


def run(given: Namespace) -> int:
    suffixes = {".csv": "csv", ".json": "perfetto"}
    kind = given.format or suffixes.get(Path(given.output or "").suffix)
    if kind is None:
        raise UsageError("choose a --format, or an --output that ends in .csv or .json")
    if kind == "model-explorer" and not given.output:
        raise UsageError("Model Explorer takes a file for each figure: name a folder with --output")
    with damage_to(given.source[0]):
        profile, changes = _source(given)
        if kind == "model-explorer":
            for name, text in exports.as_overlays(profile, changes).items():
                write(os.path.join(given.output, name), text)
        else:
            convert = exports.as_csv if kind == "csv" else exports.as_perfetto
            write(given.output, convert(profile, changes))
    for note in profile.notes:
        print(f"edgeperf: note: {note}", file=sys.stderr)
    return 0


def _source(given: Namespace) -> tuple[ProfileSummary, exports.Changes]:
    path = Path(given.source[0])
    if not document.is_ours(path):
        if given.test:
            raise UsageError("--test chooses a result of a report, and cannot be used with traces")
        registry = Registry()
        profile = load_traces(registry, Path(), given.source, load_arguments(given, registry))
        if not given.baseline:
            return ProfileSummary.of(profile), {}
        if not is_baseline(stored := Path(given.baseline)) and stored.exists():
            raise UsageError(f"{stored} is not a baseline: those are in edgeperf-baselines/")
        comparison = judge(read_baseline(stored).stats, RoundStats.of(profile), Tolerances(), False)
        return ProfileSummary.of(profile), comparison.op_changes
    if given.source[1:] or given.baseline or given.clock or is_baseline(path):
        raise UsageError("export takes traces, or else one JSON report or profile as it is")
    refuse_all_but(given, (), Registry(), "a JSON report or profile")
    if "ops" in (data := document.read_json(path)):
        return ProfileSummary.from_json(data), {}
    results = [result for result in document.read_results(path) if result.profile]
    titles = [" ".join(filter(None, [result.test, result.name])) for result in results]
    chosen = [i for i, title in enumerate(titles) if title == given.test]
    chosen = chosen or [i for i, title in enumerate(titles) if (given.test or "") in title]
    if len(chosen) != 1:
        listed = "".join(f"\n  {title}" for title in titles[:20])
        raise UsageError(f"choose one of the {len(titles)} profiles in {path} with --test:{listed}")
    result = results[chosen[0]]
    assert result.profile
    return result.profile, result.comparison.op_changes
