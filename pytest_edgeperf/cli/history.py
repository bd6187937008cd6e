"""Show what moved and since when, what was accepted, and how often each board failed."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import msgspec

from pytest_edgeperf.baselines.ancestry import Descent
from pytest_edgeperf.baselines.board_log import read_logs, reliability
from pytest_edgeperf.baselines.git import Git
from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.trends import BUSIEST, trend
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.options import add_json
from pytest_edgeperf.cli.output import print_json, warn, write
from pytest_edgeperf.cli.project import chosen_store, nearest_settings
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.selector import matches
from pytest_edgeperf.reports.formats import check_may_replace
from pytest_edgeperf.reports.history import trend_as_text
from pytest_edgeperf.reports.trends import Series, overview_as_text

_RUNS_LISTED = 10
_MOST_TESTS_LISTED = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("test", nargs="?", help="only tests whose id has this text, with each run")
    parser.add_argument("--board", help="only the boards that fit this name or glob")
    parser.add_argument("--branch", help="default: the one with the most runs")
    parser.add_argument("--last", type=int, metavar="N", help="list so many runs of each test")
    parser.add_argument("-o", "--output", metavar="PATH", help="write an .html page with charts")
    add_json(parser)
    parser.add_argument("--store", metavar="URL", help="default: the project's")


def run(given: Namespace) -> int:
    _check_arguments(given)
    settings = nearest_settings()
    store = chosen_store(given.store, settings)
    history = History(store, settings.root)
    all_series = list(_series_that_fit(history, Descent(Git(settings.root)), given))
    all_series.sort(key=lambda series: (series.key.test, series.key.name or ""))
    logs = [log for _, log in read_logs(store, history.damage)]
    boards = [board for board in reliability(logs) if _is_wanted_board(board.board, given)]
    for warning in dict.fromkeys(history.damage):
        warn(warning)
    is_filtered = given.test or given.branch
    if not all_series and (is_filtered or not boards):
        which = "that fit" if is_filtered or given.board else "yet"
        raise UsageError(f"the store has no runs {which}. Each run of pytest adds one; see --store")

    if given.output:
        from pytest_edgeperf.reports.html.trends import trends_page

        write(given.output, trends_page(all_series, boards))
    elif given.json:
        rows = [asdict(series.key) | msgspec.to_builtins(series.trend) for series in all_series]
        print_json({"series": rows, "boards": list(map(asdict, boards))})
    else:
        print("\n\n".join([overview_as_text(all_series, boards), *_runs_of(all_series, given)]))
    return FINE


def _check_arguments(given: Namespace) -> None:
    if given.last is not None and given.last < 1:
        raise UsageError("--last is a number of runs, at least 1")
    if given.output is None:
        return
    if given.json or not given.output.endswith(".html"):
        raise UsageError("--output takes a name that ends in .html. --json prints, and needs none")
    check_may_replace(Path(given.output))


def _runs_of(all_series: list[Series], given: Namespace) -> list[str]:
    """Return a table of each test's runs, if they were asked for or the tests are few."""
    if not (given.test or given.last) and len(all_series) > _MOST_TESTS_LISTED:
        return ["To list the runs of a test, give a part of its id: edgeperf history TEXT"]
    last = given.last or _RUNS_LISTED
    return [trend_as_text(series.key, series.trend, last) for series in all_series]


def _series_that_fit(history: History, descent: Descent, given: Namespace) -> Iterator[Series]:
    """Yield the trend of each profile that has the wanted test, board and branch."""
    for record_names in history.series():
        if given.test or given.board:
            # The first record tells whose these are, so the rest are read only if they are wanted.
            first = history.runs(record_names[:1])
            if first and not _is_wanted(first[0].key, given):
                continue
        runs = history.runs(record_names, may_write=True)
        if not runs or not _is_wanted(runs[0].key, given):
            continue
        found = trend(runs, given.branch or BUSIEST, descent)
        if found and given.branch in (None, found.runs[-1].branch):
            yield Series(runs[0].key, found)


def _is_wanted(key: Key, given: Namespace) -> bool:
    return (given.test or "") in key.test and _is_wanted_board(key.board, given)


def _is_wanted_board(name: str, given: Namespace) -> bool:
    return given.board is None or matches([given.board], [name])
