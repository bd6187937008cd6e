"""Runs a scenario once, to find the code that it takes from the board's Python."""

from __future__ import annotations

import base64
import csv
import glob
import hashlib
import os
import sys
import sysconfig
from collections import defaultdict
from typing import TYPE_CHECKING, Any, Iterable, Sequence

from .protocol import Refusal
from .workloads import workload_for

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import Imported, ImportsTask

_MOST_MEGABYTES = 256


class _TouchedFiles:
    def __init__(self) -> None:
        self.opened: set[str] = set()
        self.written: set[str] = set()
        self.executed: set[str] = set()

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take one of Python's audit events."""
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            path = os.path.abspath(arguments[0])
            self.opened.add(path)
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
        elif event == "exec" and hasattr(arguments[0], "co_filename"):
            self.executed.add(os.path.abspath(arguments[0].co_filename))


def main(task: ImportsTask, replies: Channel) -> None:
    files = _TouchedFiles()
    # Every script is given numpy's arrays, though it is imported already.
    earlier = {name for name in sys.modules if name.partition(".")[0] != "numpy"}
    sys.addaudithook(files.note)
    workload = workload_for(task["workload"])
    workload.load(traced=False)
    workload.run_first()
    modules = set(sys.modules) - earlier

    read = sorted(files.opened - files.written)
    by_root = _files_by_root(modules, read)
    distributions = {}
    paths = _found_by_path(task, read, sorted(files.executed), by_root)
    for root, names in by_root.items():
        if _is_covered_otherwise(root, task):
            continue
        published, others = _split_off_published(root, names)
        distributions.update(published)
        paths.update({name: os.path.join(root, name) for name in others})
    if sum(map(os.path.getsize, paths.values())) > _MOST_MEGABYTES * 10**6:
        raise Refusal(
            f"the code that the script imports has over {_MOST_MEGABYTES} MB that no index "
            "published, which is more than a baseline can keep"
        )
    facts: Imported = {"distributions": dict(sorted(distributions.items())), "files": sorted(paths)}
    replies.send(facts, [_content_of(paths[name]) for name in facts["files"]])


def _files_by_root(modules: Iterable[str], opened: Sequence[str]) -> dict[str, set[str]]:
    """By a folder of sys.path, name the files of these modules and what their packages read."""
    files = defaultdict(set)
    for module in modules:
        # A lazy module's own __getattr__ could import more.
        path = getattr(sys.modules[module], "__dict__", {}).get("__file__")
        if not (isinstance(path, str) and os.path.isfile(path)):
            continue
        parts = os.path.abspath(path).split(os.sep)
        if parts[-1].startswith("__init__."):
            depth = module.count(".") + 2
        else:
            depth = module.count(".") + 1
        top = module.partition(".")[0]
        # Otherwise it is another name for a module that is found by its own.
        if depth < len(parts) and parts[-depth].partition(".")[0] == top:
            files[os.sep.join(parts[:-depth])].add("/".join(parts[-depth:]))
    for root, names in files.items():
        packages = tuple({os.path.join(root, name.partition("/")[0], "") for name in names})
        for path in opened:
            if path.startswith(packages) and "__pycache__" not in path and os.path.isfile(path):
                names.add(os.path.relpath(path, root))
    return files


def _found_by_path(
    task: ImportsTask, read: list[str], executed: list[str], by_root: dict[str, set[str]]
) -> dict[str, str]:
    """By a name for it, give each file that the script ran or read without importing it."""
    named = tuple(os.path.join(os.path.abspath(path), "") for path in task["named_paths"])
    candidates = executed + [path for path in read if (path + os.sep).startswith(named)]
    imported = {os.path.join(root, name) for root, names in by_root.items() for name in names}
    installed = (os.path.join(task["workload"]["workdir"], ""), sysconfig.get_path("stdlib"))
    paths: dict[str, str] = {}
    for path in dict.fromkeys(candidates):
        is_known = path in imported or path.startswith((*installed, "/proc/", "/sys/"))
        if not is_known and "__pycache__" not in path and os.path.isfile(path):
            name = f"by path/{os.path.basename(path)}"
            while name in paths:
                name += "'"
            paths[name] = path
    return paths


def _is_covered_otherwise(root: str, task: ImportsTask) -> bool:
    """Tell whether a folder is Python's own, or holds what the plugin deployed or installed."""
    root = os.path.realpath(root)
    if root in map(os.path.realpath, task["pinned_folders"]):
        return False
    workdir = os.path.realpath(task["workload"]["workdir"])
    if root.startswith((os.path.join(workdir, "sets", ""), os.path.join(workdir, "trees", ""))):
        return True
    standard = os.path.realpath(sysconfig.get_path("stdlib"))
    return root in (standard, os.path.join(standard, "lib-dynload"))


def _split_off_published(root: str, names: set[str]) -> tuple[dict[str, str], set[str]]:
    """Return the distributions whose files these are, unchanged, and the files that are left."""
    versions = {}
    others = set(names)
    for folder in glob.glob(os.path.join(glob.escape(root), "*.dist-info")):
        record = os.path.join(folder, "RECORD")
        # One that was built from a folder or from git can change and keep its version.
        is_from_index = not os.path.exists(os.path.join(folder, "direct_url.json"))
        if not (is_from_index and os.path.isfile(record)):
            continue
        with open(record, encoding="utf-8", newline="") as file:
            hashes = {row[0]: row[1] for row in csv.reader(file) if row and row[0] in names}
        if hashes and all(_hash_of(os.path.join(root, name)) == hashes[name] for name in hashes):
            name, _, version = os.path.basename(folder)[: -len(".dist-info")].partition("-")
            versions[name.lower()] = version
            others -= hashes.keys()
    return versions, others


def _hash_of(path: str) -> str:
    """Hash a file as a RECORD does."""
    digest = hashlib.sha256(_content_of(path)).digest()
    return "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _content_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()
