"""Which of a store's records a project can prove to be its own. Several may share one store."""

import contextlib
import functools
import os
import platform
import re
from pathlib import Path

from pytest_edgeperf.baselines.digest import digest_of
from pytest_edgeperf.baselines.git import Git, checked_out_by_ci, top_of
from pytest_edgeperf.baselines.history import Record
from pytest_edgeperf.baselines.schema import Origin
from pytest_edgeperf.compare.comparison import RECORDED


def origin_of(root: Path) -> Origin:
    """Say where a run in this project comes from, for its record."""
    git = Git(root)
    remotes = _remote_places(git) if checked_out_by_ci() else []
    # CI runs only what was pushed, so its runs belong to the remote and not to a passing runner.
    place = remotes[0] if remotes else _local_place(root)
    return Origin(folder=_folder_in_checkout(root), place=place)


class Ownership:
    def __init__(self, root: Path, baselines: Path, commits: set[str], private_store: bool) -> None:
        """`commits` are those of this clone. A private store is the one inside the project."""
        self._root = root
        self._baselines = baselines
        self._commits = commits
        self._private_store = private_store
        self._git = Git(root)
        self._places = {_local_place(root), *_remote_places(self._git)}
        self._was_committed = functools.cache(self._find_in_committed_baselines)

    def owns(self, record: Record) -> bool:
        """Tell whether a record is this project's, and of no work that this clone cannot see."""
        if record.origin and self.is_ours(record.origin):
            return True
        if not self._is_of_this_folder(record):
            return False
        if record.checkout.commit is None:
            return self._private_store
        if record.checkout.commit not in self._commits:
            return False
        reference = record.baseline.reference
        if record.verdict in (RECORDED, None) and reference:
            # Somebody's update may still be on a branch that they have not pushed.
            return self._was_committed(reference.model.sha256)
        return True

    def is_ours(self, origin: Origin) -> bool:
        """Tell whether a run was made in this folder, or by CI for one of this clone's remotes."""
        return origin.place in self._places

    def _is_of_this_folder(self, record: Record) -> bool:
        if record.origin:
            return record.origin.folder == _folder_in_checkout(self._root)
        file, _, names = record.baseline.key.test.partition("::")
        function = names.partition("[")[0].rpartition("::")[2]
        with contextlib.suppress(OSError):
            return function.encode() in (self._root / file).read_bytes()
        return False

    def _find_in_committed_baselines(self, sha256: str) -> bool:
        top = top_of(self._baselines)
        if top is None:
            return False
        search = ["log", "--all", "-1", "--format=%H", "-s", f"-S{sha256}"]
        return bool(Git(top).run(*search, "--", f":(literal){self._baselines}"))


def _folder_in_checkout(root: Path) -> str:
    return root.relative_to(top_of(root) or root).as_posix()


def _local_place(root: Path) -> str:
    return digest_of((platform.node(), os.path.realpath(root)))


def _remote_places(git: Git) -> list[str]:
    if not git.present:
        return []
    folder = _folder_in_checkout(git.folder)
    places = []
    for line in git.setting(r"^remote\..*\.url$").splitlines():
        url = line.partition(" ")[2]
        places.append(digest_of((_repository_name(url), folder)))
    return places


def _repository_name(url: str) -> str:
    """Reduce a remote's URL to its host and path, which are the same over SSH and HTTPS."""
    name = re.sub(r"^\w+://", "", url)
    name = re.sub(r"^[^/]*@", "", name)
    name = re.sub(r":(\d+/)?", "/", name, count=1)
    return name.rstrip("/").removesuffix(".git").lower()
