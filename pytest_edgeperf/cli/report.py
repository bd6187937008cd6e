"""Merge JSON reports into one of any kind."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_edgeperf.cli.output import damage_to, write
from pytest_edgeperf.reports import document, github
from pytest_edgeperf.reports.formats import check_report_name, render
from pytest_edgeperf.reports.overview import worst_first


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", metavar="JSON")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="PATH",
        help="a .html, .md or .json file (repeatable; default: print Markdown)",
    )


def run(given: Namespace) -> int:
    for name in given.output:
        check_report_name(name)
    reports = []
    for path in map(Path, given.reports):
        with damage_to(path.name):
            reports.append(document.read_results(path))
            worst_first(reports[-1])
    results = document.merged(reports)
    with damage_to("a report"):
        texts = {name: render(name, results) for name in given.output or [".md"]}
    for name, text in texts.items():
        write(name if given.output else None, text)
    if os.getenv("GITHUB_ACTIONS"):
        for warning in github.add_job_summary(results):
            print(f"edgeperf: warning: {warning}", file=sys.stderr)
    return 0
