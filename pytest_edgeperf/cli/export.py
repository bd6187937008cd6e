"""Write a profile for another tool."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from pytest_edgeperf.baselines.baseline import is_baseline, read_baseline
from pytest_edgeperf.baselines.details import with_details
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.arguments import load_arguments, refuse_all_but
from pytest_edgeperf.cli.options import add_profile_options
from pytest_edgeperf.cli.output import blaming_file, write
from pytest_edgeperf.cli.project import chosen_store, nearest_settings
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.contract.loading import load_traces
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports import document, exports

_FORMAT_BY_SUFFIX = {".csv": "csv", ".json": "perfetto"}
_MOST_TITLES_LISTED = 20


class _Source(NamedTuple):
    profile: ProfileSummary
    #: How each op differs from a baseline's, if there is one.
    changes: exports.Changes


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", help="traces, a JSON report or a JSON profile")
    parser.add_argument("--format", choices=["perfetto", "csv", "model-explorer"])
    parser.add_argument("-o", "--output", metavar="PATH", help="for Model Explorer, a folder")
    parser.add_argument("--baseline", metavar="FILE", help="to give a trace's change against")
    parser.add_argument("--test", metavar="TEXT", help="which result of a report")
    add_profile_options(parser, traces=True)


def run(given: Namespace) -> int:
    export_format = _chosen_format(given)
    if given.output:
        _check_output_is_free(Path(given.output), given.source)
    with blaming_file(given.source[0]):
        if document.is_ours(Path(given.source[0])):
            profile, changes = _read_json(given)
        else:
            profile, changes = _read_traces(given)
        if export_format == "model-explorer":
            for name, text in exports.as_overlays(profile, changes).items():
                write(os.path.join(given.output, name), text)
        elif export_format == "csv":
            write(given.output, exports.as_csv(profile, changes))
        else:
            write(given.output, exports.as_perfetto(profile, changes))
    for note in profile.notes:
        print(f"edgeperf: note: {note}", file=sys.stderr)
    return FINE


def _check_output_is_free(output: Path, sources: list[str]) -> None:
    if is_baseline(output) or output.resolve() in [Path(source).resolve() for source in sources]:
        raise UsageError(f"{output} is a baseline or a source, so it is left as it is")


def _chosen_format(given: Namespace) -> str:
    suffix = Path(given.output or "").suffix
    export_format: str | None = given.format or _FORMAT_BY_SUFFIX.get(suffix)
    if export_format is None:
        raise UsageError("choose a --format, or an --output that ends in .csv or .json")
    if export_format == "model-explorer" and not given.output:
        raise UsageError("Model Explorer takes a file for each figure: name a folder with --output")
    return export_format


def _read_traces(given: Namespace) -> _Source:
    if given.test:
        raise UsageError("--test chooses a result of a report, and cannot be used with traces")
    registry = Registry()
    profile = load_traces(registry, Path(), given.source, load_arguments(given, registry))
    if not given.baseline:
        return _Source(ProfileSummary.of(profile), changes={})
    path = Path(given.baseline)
    if path.exists() and not is_baseline(path):
        raise UsageError(f"{path} is not a baseline: those are in edgeperf-baselines/")
    baseline = with_details(read_baseline(path), chosen_store(None, nearest_settings()))
    if baseline.details and not baseline.stats.ops:
        raise UsageError(
            f"the times of the ops of {path} are in a store that is not this project's"
        )
    comparison = judge(baseline.stats, RoundStats.of(profile), Tolerances(), paired=False)
    return _Source(ProfileSummary.of(profile), comparison.op_changes)


def _read_json(given: Namespace) -> _Source:
    """Read a JSON profile, or one result of a JSON report."""
    path = Path(given.source[0])
    if len(given.source) > 1 or given.baseline or given.clock or is_baseline(path):
        raise UsageError("export takes traces, or else one JSON report or profile as it is")
    refuse_all_but(given, (), Registry(), "a JSON report or profile")
    data = document.read_json(path)
    is_profile = "ops" in data
    if is_profile:
        return _Source(ProfileSummary.from_json(data), changes={})
    return _choose_from_report(path, given.test or "")


def _choose_from_report(path: Path, wanted: str) -> _Source:
    """Find the one profile whose title is `wanted`, or else the one whose title holds it."""
    titled_sources = []
    for result in document.read_results(path):
        if result.profile:
            title = f"{result.test} {result.name}" if result.name else result.test
            titled_sources.append((title, _Source(result.profile, result.comparison.op_changes)))
    fitting = [source for title, source in titled_sources if title == wanted]
    if not fitting:
        fitting = [source for title, source in titled_sources if wanted in title]
    if len(fitting) == 1:
        return fitting[0]
    listed = "".join(f"\n  {title}" for title, _ in titled_sources[:_MOST_TITLES_LISTED])
    raise UsageError(
        f"choose one of the {len(titled_sources)} profiles in {path} with --test:{listed}"
    )
