"""Remove old records and unused references."""

from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pytest_edgeperf.baselines.history import RECORD_NAME
from pytest_edgeperf.baselines.pruning import unneeded
from pytest_edgeperf.cli.project import chosen_store, nearest_settings
from pytest_edgeperf.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--older-than", type=float, required=True, metavar="DAYS")
    parser.add_argument("--baselines", metavar="DIR", help="default: the project's")
    parser.add_argument("--dry-run", action="store_true", help="only count")
    parser.add_argument("--store", metavar="URL", help="default: the project's")


def run(given: Namespace) -> int:
    if not 0 <= given.older_than <= 36500:
        raise UsageError("--older-than is a number of days, from 0 to 36500")
    settings = nearest_settings()
    store = chosen_store(given.store, settings)
    baselines = Path(given.baselines or settings.root / settings.baselines).absolute()
    cutoff = datetime.now(UTC) - timedelta(days=given.older_than)
    names = unneeded(store, settings.root, baselines, cutoff)
    for name in () if given.dry_run else names:
        store.remove(name)
    records = len(list(filter(RECORD_NAME.fullmatch, names)))
    verb = "Would remove" if given.dry_run else "Removed"
    print(f"{verb} {records} records and {len(names) - records} files of references.")
    return 0
