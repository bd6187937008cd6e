"""What a project no longer needs of a store, and can prove to be its own."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pytest_edgeperf.baselines.board_log import read_logs
from pytest_edgeperf.baselines.git import Git, GitError, top_of
from pytest_edgeperf.baselines.history import HISTORY, RECORD_NAME, History, name_part
from pytest_edgeperf.baselines.needs import (
    SHA256,
    all_tips,
    hashes_in,
    named_by_baselines,
    runs_of_tips,
)
from pytest_edgeperf.baselines.ownership import Ownership
from pytest_edgeperf.baselines.store import REFERENCES, Store
from pytest_edgeperf.baselines.summaries import SUMMARIES, SUMMARY_NAME, summaries_with

_REFERENCE_NAME = re.compile(f"{REFERENCES}/({SHA256})")
_PART_NAME = re.compile(r"(.*)\.[0-9a-f]{8}\.part")
_OWN_NAMES = (_REFERENCE_NAME, RECORD_NAME, SUMMARY_NAME)
_ABANDONED_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Pruning:
    """The names of the files to remove."""

    records: list[str]
    #: Files of references, and what killed jobs left half written.
    references: list[str]
    #: How many old records stay because they may be another project's, or of unseen work.
    unproven: int
    #: The logs of how the boards fared.
    board_logs: list[str]
    #: The summaries that hold any of the records.
    summaries: list[str]


def plan_pruning(store: Store, root: Path, baselines: Path, cutoff: datetime) -> Pruning:
    """Choose the project's records from before `cutoff` that no ref needs, and their files."""
    git = Git(root)
    history = History(store, root)
    tops = set(filter(None, [top_of(root), top_of(baselines)]))
    tips_by_checkout = {top: all_tips(Git(top)) for top in tops}
    in_baselines = named_by_baselines(baselines, tips_by_checkout)
    files = store.names(REFERENCES)
    series = list(history.series())
    _check_has_git(git, series)

    tips = tips_by_checkout.get(top_of(root) or root, [])
    commits = set(git.run("rev-list", *tips, "--").split()) if tips else set()
    ownership = Ownership(root, baselines, commits, store.is_in_project)
    old = _older_than(cutoff, series) - runs_of_tips(git, tips, history, series)
    expired = set()
    for name, record in history.read_named(sorted(old)):
        if ownership.owns(record):
            expired.add(name)

    # Listed again, for what other jobs have added meanwhile.
    records = store.names(HISTORY)
    claims = _claims(store, records)
    stored = {found[1]: found[0] for found in map(_REFERENCE_NAME.fullmatch, files) if found}
    written = {}
    for sha256, name in stored.items():
        if expired.issuperset(claims[sha256]):
            written[sha256] = store.modified(name)
    recent = {sha256 for sha256, time in written.items() if time and time >= cutoff}
    in_use = (in_baselines & stored.keys()) | recent

    # One record stays with each file in use. It tells other projects that the file is needed, and
    # later proves whose the file is.
    removable = set(expired)
    for sha256 in sorted(in_use):
        staying = history.read([name for name in claims[sha256] if name not in removable])
        leaving = [name for name in claims[sha256] if name in removable]
        if leaving and not any(map(ownership.owns, staying)):
            removable.remove(leaving[0])

    # A file that no record names is of an update without history, by any user of the store.
    sole_user = store.is_in_project and old == expired
    unused = []
    for sha256, time in written.items():
        is_ours = bool(claims[sha256]) or (sole_user and time is not None)
        if is_ours and sha256 not in in_use and removable.issuperset(claims[sha256]):
            unused.append(stored[sha256])
    summaries = store.names(SUMMARIES)
    return Pruning(
        records=sorted(removable),
        references=unused + _left_by_killed_jobs(store, files + records + summaries),
        unproven=len(old - expired),
        board_logs=_old_board_logs(store, ownership, cutoff),
        summaries=summaries_with(removable, summaries),
    )


def _old_board_logs(store: Store, ownership: Ownership, cutoff: datetime) -> list[str]:
    names = []
    for name, log in read_logs(store, damage=[]):
        if log.time < cutoff and (store.is_in_project or ownership.is_ours(log.origin)):
            names.append(name)
    return names


def _claims(store: Store, records: list[str]) -> defaultdict[str, list[str]]:
    """Map each file's hash to the records that name it, the newest first."""
    newest_first = sorted(records, key=lambda name: name_part(name, "time"), reverse=True)
    claims = defaultdict(list)
    for name, text in store.read(newest_first):
        for sha256 in hashes_in(text):
            claims[sha256].append(name)
    return claims


def _check_has_git(git: Git, series: list[list[str]]) -> None:
    if not git.present and any(name_part(name, "commit") for names in series for name in names):
        raise GitError(
            f"the store has runs of commits, but {git.folder} is no git checkout, so it cannot "
            "tell what tags and branches need. Prune in a full clone. Nothing was removed."
        )


def _older_than(cutoff: datetime, series: list[list[str]]) -> set[str]:
    stamp = f"{cutoff:%Y%m%dT%H%M%S.%f}"
    return {name for names in series for name in names if name_part(name, "time") < stamp}


def _left_by_killed_jobs(store: Store, names: list[str]) -> list[str]:
    now = datetime.now(UTC)
    abandoned = []
    for name in names:
        part = _PART_NAME.fullmatch(name)
        if part and any(pattern.fullmatch(part[1]) for pattern in _OWN_NAMES):
            written = store.modified(name)
            if written and now - written > _ABANDONED_AFTER:
                abandoned.append(name)
    return abandoned
