"""Merge JSON reports into one of any kind."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.output import blaming_file, warn, write
from pytest_edgeperf.reports import document, github
from pytest_edgeperf.reports.formats import (
    REPORT_SUFFIXES_IN_WORDS,
    check_may_replace,
    check_report_name,
    render,
)
from pytest_edgeperf.reports.markdown import markdown
from pytest_edgeperf.reports.overview import worst_first
from pytest_edgeperf.reports.result import Result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", metavar="JSON")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="PATH",
        help=f"a {REPORT_SUFFIXES_IN_WORDS} file (repeatable; default: print Markdown)",
    )


def run(given: Namespace) -> int:
    for name in given.output:
        check_report_name(name)
    results = document.merged([_read_report(Path(name)) for name in given.reports])
    # Every report is rendered before the first is written, so that an error leaves none behind.
    with blaming_file("a report"):
        text_by_path: dict[str | None, str] = {name: render(name, results) for name in given.output}
        if not given.output:
            text_by_path[None] = markdown(results)
    for path, text in text_by_path.items():
        if path:
            check_may_replace(Path(path))
        write(path, text)
    if os.getenv("GITHUB_ACTIONS"):
        for warning in github.add_job_summary(results):
            warn(warning)
    return FINE


def _read_report(path: Path) -> list[Result]:
    with blaming_file(path.name):
        results = document.read_results(path)
        # Sorting reads the figures, so damage to them shows while the file's name is at hand.
        worst_first(results)
    return results
