"""What a store no longer needs."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NoReturn

from pytest_edgeperf.baselines.ancestry import SHORT, Ancestry
from pytest_edgeperf.baselines.git import Git, GitError, top_of
from pytest_edgeperf.baselines.history import HISTORY, RECORD_NAME, History, by_commit, name_part
from pytest_edgeperf.baselines.store import REFERENCES, Store
from pytest_edgeperf.errors import UsageError

# Files are searched and not parsed, so that one which is damaged or newer keeps what it names.
_HASH = "[0-9a-f]{64}"
_REFERENCE_NAME = re.compile(f"{REFERENCES}/{_HASH}")
_PART_NAME = re.compile(r"(.*)\.[0-9a-f]{8}\.part")


def unneeded(store: Store, root: Path, baselines: Path, cutoff: datetime) -> list[str]:
    """Records from before `cutoff` that no ref needs, then old references that nothing names."""
    git, history = Git(root), History(store, root)
    needed, files = _in_working_tree(baselines), store.names(REFERENCES)
    for top in {top_of(root), top_of(baselines)}:
        needed |= _at_refs(Git(top)) if top else set()
    series = list(history.series())
    wanted = _runs_of_refs(git, history, series)
    old = {
        name
        for names in series
        for name in names
        if name_part(name, "time") < f"{cutoff:%Y%m%dT%H%M%S.%f}" and name not in wanted
    }
    # Listed again, for what other jobs have added meanwhile.
    records = store.names(HISTORY)
    needed |= _named_by(store, [name for name in records if name not in old])
    unnamed = [n for n in filter(_REFERENCE_NAME.fullmatch, files) if n[-64:] not in needed]
    times = {name: store.modified(name) for name in unnamed}
    # Where the store keeps no times, a file is as old as the records that name it.
    aged = set() if all(times.values()) else _named_by(store, sorted(old))
    unused = [n for n, time in times.items() if (time < cutoff if time else n[-64:] in aged)]
    return sorted(old) + unused + _left_by_killed_jobs(store, files + records)


def _named_by(store: Store, records: list[str]) -> set[str]:
    texts = (text.decode("latin-1") for _, text in store.read(records))
    return {digest for text in texts for digest in re.findall(_HASH, text)}


def _left_by_killed_jobs(store: Store, names: list[str]) -> list[str]:
    wholes = {name: found[1] for name in names if (found := _PART_NAME.fullmatch(name))}
    ours = (
        n for n, w in wholes.items() if _REFERENCE_NAME.fullmatch(w) or RECORD_NAME.fullmatch(w)
    )
    now = datetime.now(UTC)
    return [name for name in ours if now - (store.modified(name) or now) > timedelta(days=1)]


def _in_working_tree(folder: Path) -> set[str]:
    def unreadable(error: OSError) -> NoReturn:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}")

    if not folder.is_dir():
        raise UsageError(
            f"there is no {folder}, so nothing says which references are in use. Run this in the "
            "project, pass --baselines, or make the folder if the project has no baselines."
        )
    walk = os.walk(folder, onerror=unreadable, followlinks=True)
    paths = [Path(parent, name) for parent, _, names in walk for name in names]
    try:
        return {found for path in paths for found in re.findall(_HASH, path.read_text("latin-1"))}
    except OSError as error:
        unreadable(error)


def _at_refs(git: Git) -> set[str]:
    """In any JSON file of each branch and tag, since the folder of baselines may have moved."""
    _check_whole(git)
    found: set[str] = set()
    for tip in _tips(git):
        words = "grep", "--no-color", "--no-line-number", "--no-column", "-ahoE", _HASH, tip
        found.update(git.run(*words, "--", ":/*.json", may_be_empty=True).split())
    return found


def _check_whole(git: Git) -> None:
    fetched = git.setting(r"^remote\..*\.fetch$")
    for lacking, why in (
        (git.shallow, "is shallow"),
        (fetched and "*" not in fetched, "has a single branch"),
        ("--no-tags" in git.setting(r"^remote\..*\.tagopt$"), "has no tags"),
    ):
        if lacking:
            raise GitError(
                f"this clone {why}, so it cannot tell what all tags and branches need. "
                "Prune in a full clone. Nothing was removed."
            )


def _tips(git: Git) -> list[str]:
    return git.run("rev-list", "--no-walk", "--all").split()


def _runs_of_refs(git: Git, history: History, series: list[list[str]]) -> set[str]:
    """What --edgeperf-against would choose for each ref, its parent, and any merge base."""
    if not git.present:
        if any(name_part(name, "commit") for names in series for name in names):
            raise GitError(
                f"the store has runs of commits, but {git.folder} is no git checkout, so it cannot "
                "tell what tags and branches need. Prune in a full clone. Nothing was removed."
            )
        return set()
    tips = [tip[:SHORT] for tip in _tips(git)]
    ancestry = Ancestry.of(git, "--all")
    points = ancestry.meeting_points(tips) | {p for tip in tips for p in ancestry.parents[tip][:1]}
    nearest: dict[frozenset[str], set[str]] = {}
    wanted: set[str] = set()
    for names in series:
        runs, clean = by_commit(names), set[str]()
        while True:
            if (among := frozenset(runs)) not in nearest:
                nearest[among] = set(filter(None, (ancestry.nearest(p, among) for p in points)))
            if not (unread := nearest[among] - clean):
                break
            for commit in unread:
                wanted.update(runs[commit])
                if any(not record.checkout.dirty for record in history.read(runs[commit])):
                    clean.add(commit)
                else:
                    del runs[commit]
    return wanted
