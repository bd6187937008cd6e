"""Remove old records and unused references."""

from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pytest_edgeperf.baselines.pruning import plan_pruning
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.project import chosen_store, nearest_settings
from pytest_edgeperf.errors import UsageError

_MOST_DAYS = 36500


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--older-than", type=float, required=True, metavar="DAYS")
    parser.add_argument("--baselines", metavar="DIR", help="default: the project's")
    parser.add_argument("--dry-run", action="store_true", help="only count")
    parser.add_argument("--store", metavar="URL", help="default: the project's")


def run(given: Namespace) -> int:
    if not 0 <= given.older_than <= _MOST_DAYS:
        raise UsageError(f"--older-than is a number of days, from 0 to {_MOST_DAYS}")
    settings = nearest_settings()
    store = chosen_store(given.store, settings)
    baselines = Path(given.baselines or settings.root / settings.baselines).absolute()
    cutoff = datetime.now(UTC) - timedelta(days=given.older_than)
    pruning = plan_pruning(store, settings.root, baselines, cutoff)
    if not given.dry_run:
        # The records go last, as they are the proof that the files are this project's.
        for name in pruning.references + pruning.summaries + pruning.records + pruning.board_logs:
            store.remove(name)
    verb = "Would remove" if given.dry_run else "Removed"
    print(
        f"{verb} {len(pruning.records)} records and {len(pruning.references)} files of references."
    )
    if pruning.unproven:
        print(
            f"Kept {pruning.unproven} older records that may be another project's, or of work "
            "that was never pushed."
        )
    return FINE
