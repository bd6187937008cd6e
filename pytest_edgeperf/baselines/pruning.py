"""What a store no longer needs."""

import re
from datetime import datetime
from pathlib import Path

from pytest_edgeperf.baselines.git import git
from pytest_edgeperf.baselines.history import HISTORY
from pytest_edgeperf.baselines.store import REFERENCES, Store
from pytest_edgeperf.errors import UsageError

# Files are searched and not parsed, so that one which is damaged or newer keeps what it names.
_HASH = "[0-9a-f]{64}"


def unneeded(store: Store, root: Path, baselines: Path, cutoff: datetime) -> list[str]:
    """Records from before `cutoff` but those of tags, then old references that nothing names."""
    needed = _needed_by_baselines(root, baselines)
    references = store.names(REFERENCES)
    tagged = {commit[:12] for commit in git(root, "rev-list", "--no-walk", "--tags").split()}
    old: list[str] = []
    kept: list[str] = []
    for name in store.names(HISTORY):
        time, _, rest = name.rpartition("/")[2].partition("-")
        expired = time < f"{cutoff:%Y%m%dT%H%M%S.%f}" and rest[:12] not in tagged
        (old if expired else kept).append(name)
    for _, text in store.read(kept):
        needed.update(re.findall(_HASH, text.decode("latin-1")))
    unnamed = (name for name in references if name.rpartition("/")[2] not in needed)
    return old + [name for name in unnamed if store.modified(name) < cutoff]


def _needed_by_baselines(root: Path, folder: Path) -> set[str]:
    """In the working tree, and at the tip of every branch and tag."""
    if not folder.is_dir():
        raise UsageError(
            f"there is no {folder}, so nothing says which references are in use. Run this in the "
            "project, pass --baselines, or make the folder if the project has no baselines."
        )
    texts = [path.read_text("latin-1") for path in folder.rglob("*.json")]
    for tip in set(git(root, "rev-list", "--no-walk", "--all").split()):
        texts.append(git(root, "grep", "-hoE", _HASH, tip, "--", str(folder)))
    return {digest for text in texts for digest in re.findall(_HASH, text)}
