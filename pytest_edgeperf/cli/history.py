"""Show trends, and where they stepped or crept."""

import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import msgspec

from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.trends import BUSIEST, Trend, trend
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.options import add_json
from pytest_edgeperf.cli.output import print_json, warn
from pytest_edgeperf.cli.project import chosen_store, nearest_settings
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.reports.history import trend_as_text


class _Series(NamedTuple):
    key: Key
    trend: Trend


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("test", nargs="?", help="only tests whose id has this text")
    parser.add_argument("--board", help="only this board")
    parser.add_argument("--branch", help="default: the one with the most runs")
    parser.add_argument("--last", type=int, default=10, metavar="N", help="runs to list")
    add_json(parser)
    parser.add_argument("--store", metavar="URL", help="default: the project's")


def run(given: Namespace) -> int:
    if given.last < 1:
        raise UsageError("--last is a number of runs, at least 1")
    settings = nearest_settings()
    history = History(chosen_store(given.store, settings), settings.root)
    all_series = list(_series_that_fit(history, given))
    for warning in history.damage:
        warn(warning)
    if not all_series:
        is_filtered = given.test or given.board or given.branch
        which = "that fit" if is_filtered else "yet"
        raise UsageError(f"the store has no runs {which}. Each run of pytest adds one; see --store")
    all_series.sort(key=lambda series: (series.key.test, series.key.name or ""))
    if given.json:
        rows = [asdict(series.key) | msgspec.to_builtins(series.trend) for series in all_series]
        print_json({"series": rows})
    else:
        texts = [trend_as_text(series.key, series.trend, given.last) for series in all_series]
        print("\n\n".join(texts))
    return FINE


def _series_that_fit(history: History, given: Namespace) -> Iterator[_Series]:
    """Yield the trend of each profile that has the wanted test, board and branch."""
    for record_names in history.series():
        # The first record tells whose these are, so the rest are read only if they are wanted.
        records = history.read(record_names)
        first_record = next(records, None)
        if first_record is None:
            continue
        key = first_record.baseline.key
        if (given.test or "") not in key.test or given.board not in (None, key.board):
            continue
        found = trend(itertools.chain([first_record], records), given.branch or BUSIEST)
        if found and given.branch in (None, found.runs[-1].branch):
            yield _Series(key, found)
