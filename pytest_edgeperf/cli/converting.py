"""The commands that turn results into other files."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from pytest_edgeperf.atomic import write_text
from pytest_edgeperf.cli.measuring import loading_from
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.compare.judge import Tolerances, judge
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.experiment.registry import Registry
from pytest_edgeperf.reports import document, exports, github
from pytest_edgeperf.reports.files import render
from pytest_edgeperf.reports.gist import worst_first
from pytest_edgeperf.settings import check_report_name
from pytest_edgeperf.store.baseline import DAMAGE, is_baseline, read_baseline


def report(given: Namespace) -> int:
    for name in given.output:
        check_report_name(name)
    reports = []
    for path in map(Path, given.reports):
        with _damage_to(path.name):
            reports.append(document.read_results(path))
            worst_first(reports[-1])
    results = document.merged(reports)
    with _damage_to("a report"):
        texts = {name: render(name, results) for name in given.output or [".md"]}
    for name, text in texts.items():
        _write(name if given.output else None, text)
    if os.getenv("GITHUB_ACTIONS"):
        for warning in github.add_job_summary(results):
            print(f"edgeperf: warning: {warning}", file=sys.stderr)
    return 0


def export(given: Namespace) -> int:
    suffixes = {".csv": "csv", ".json": "perfetto"}
    kind = given.format or suffixes.get(Path(given.output or "").suffix)
    if kind is None:
        raise UsageError("choose a --format, or an --output that ends in .csv or .json")
    if kind == "model-explorer" and not given.output:
        raise UsageError("Model Explorer takes a file for each figure: name a folder with --output")
    with _damage_to(given.source[0]):
        profile, op_times = _source(given)
        if kind == "model-explorer":
            for name, text in exports.as_overlays(profile, op_times).items():
                _write(os.path.join(given.output, name), text)
        else:
            write = exports.as_csv if kind == "csv" else exports.as_perfetto
            _write(given.output, write(profile, op_times))
    for note in profile["notes"]:
        print(f"edgeperf: note: {note}", file=sys.stderr)
    return 0


def _source(given: Namespace) -> tuple[exports.Json, exports.OpTimes]:
    path = Path(given.source[0])
    if not document.is_ours(path):
        loading = loading_from(given, given.model, given.etrecord)
        profile = loading.read(Registry(), Path(), given.source)
        if not given.baseline:
            return profile.to_json(), {}
        if not is_baseline(stored := Path(given.baseline)) and stored.exists():
            raise UsageError(f"{stored} is not a baseline: those are in edgeperf-baselines/")
        comparison = judge(read_baseline(stored).figures, Figures.of(profile), Tolerances(), False)
        return profile.to_json(), comparison.op_times
    if given.source[1:] or given.baseline or given.clock or is_baseline(path):
        raise UsageError("export takes traces, or else one JSON report or profile as it is")
    if "ops" in (data := document.read_json(path)):
        return data, {}
    results = [result for result in document.read_results(path) if result["profile"]]
    titles = [" ".join(filter(None, [result["test"], result["name"]])) for result in results]
    chosen = [i for i, title in enumerate(titles) if title == given.test]
    chosen = chosen or [i for i, title in enumerate(titles) if (given.test or "") in title]
    if len(chosen) != 1:
        listed = "".join(f"\n  {title}" for title in titles[:20])
        raise UsageError(f"choose one of the {len(titles)} profiles in {path} with --test:{listed}")
    return results[chosen[0]]["profile"], results[chosen[0]]["op_times"]


@contextlib.contextmanager
def _damage_to(name: str) -> Iterator[None]:
    from jinja2 import UndefinedError

    try:
        yield
    except (*DAMAGE, ArithmeticError, UndefinedError) as error:
        raise UsageError(f"{name} is damaged ({type(error).__name__}: {error})") from error


def _write(name: str | None, text: str) -> None:
    if name is None:
        sys.stdout.write(text)
    else:
        write_text(Path(name), text)
        print(name)
