"""Show trends, and where they stepped or crept."""

import itertools
import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import msgspec

from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.trends import BUSIEST, trend
from pytest_edgeperf.cli.arguments import (
    add_json,
)
from pytest_edgeperf.cli.project import chosen_store, nearest_settings
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.reports.history import trend_as_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("test", nargs="?", default="", help="only tests whose id has this text")
    parser.add_argument("--board", help="only this board")
    parser.add_argument("--branch", help="default: the one with the most runs")
    parser.add_argument("--last", type=int, default=10, metavar="N", help="runs to list")
    add_json(parser)
    parser.add_argument("--store", metavar="URL", help="default: the project's")


def run(given: Namespace) -> int:
    if given.last < 1:
        raise UsageError("--last is a number of runs, at least 1")
    settings = nearest_settings()
    past, found = History(chosen_store(given.store, settings), settings.root), []
    for names in past.series():
        records = past.read(names)
        if first := next(records, None):
            key = first.baseline.key
            if given.test in key.test and given.board in (None, key.board):
                seen = trend(itertools.chain([first], records), given.branch or BUSIEST)
                if seen and given.branch in (None, seen.runs[-1].branch):
                    found.append((key, seen))
    for warning in past.damage:
        print(f"edgeperf: warning: {warning}", file=sys.stderr)
    if not found:
        which = "that fit" if given.test or given.board or given.branch else "yet"
        raise UsageError(f"the store has no runs {which}. Each run of pytest adds one; see --store")
    found.sort(key=lambda series: (series[0].test, series[0].name or ""))
    if given.json:
        series = [asdict(key) | msgspec.to_builtins(seen) for key, seen in found]
        print(json.dumps({"format": 1, "series": series}, indent=1))
    else:
        print("\n\n".join(trend_as_text(key, seen, given.last) for key, seen in found))
    return 0
