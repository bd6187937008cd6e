"""The commands that look after the store."""

import itertools
import json
import sys
from argparse import Namespace
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pytest_edgeperf.cli.project import nearest_settings
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.experiment.trends import BUSIEST, trend
from pytest_edgeperf.reports.history import trend_as_text
from pytest_edgeperf.settings import Settings
from pytest_edgeperf.store.blobs import Store
from pytest_edgeperf.store.history import HISTORY, History
from pytest_edgeperf.store.pruning import unneeded


def history(given: Namespace) -> int:
    if given.last < 1:
        raise UsageError("--last is a number of runs, at least 1")
    settings = nearest_settings()
    past, found = History(_store(given, settings), settings.root), []
    for names in past.series():
        records = past.read(names)
        if first := next(records, None):
            key = first.baseline.key
            if given.test in key.test and given.board in (None, key.board):
                seen = trend(itertools.chain([first], records), given.branch or BUSIEST)
                if seen and given.branch in (None, seen["runs"][-1]["branch"]):
                    found.append(asdict(key) | seen)
    for warning in past.damage:
        print(f"edgeperf: warning: {warning}", file=sys.stderr)
    if not found:
        which = "that fit" if given.test or given.board or given.branch else "yet"
        raise UsageError(f"the store has no runs {which}. Each run of pytest adds one; see --store")
    found.sort(key=lambda series: (series["test"], series["name"] or ""))
    if given.json:
        print(json.dumps({"format": 1, "series": found}, indent=1))
    else:
        print("\n\n".join(trend_as_text(series, given.last) for series in found))
    return 0


def prune(given: Namespace) -> int:
    if not 0 <= given.older_than <= 36500:
        raise UsageError("--older-than is a number of days, from 0 to 36500")
    settings = nearest_settings()
    store = _store(given, settings)
    baselines = Path(given.baselines or settings.root / settings.baselines).absolute()
    cutoff = datetime.now(UTC) - timedelta(days=given.older_than)
    names = unneeded(store, settings.root, baselines, cutoff)
    for name in () if given.dry_run else names:
        store.remove(name)
    records = sum(name.startswith(HISTORY) for name in names)
    verb = "Would remove" if given.dry_run else "Removed"
    print(f"{verb} {records} records and {len(names) - records} files of references.")
    return 0


def _store(given: Namespace, settings: Settings) -> Store:
    return Store(given.store, Path.cwd()) if given.store else Store(settings.store, settings.root)
