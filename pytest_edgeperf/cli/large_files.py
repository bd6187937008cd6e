"""Keeps files that are too large for git out of it, for `init`."""

import re
import shutil
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.git import Git
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.request.request import Request

#: GitHub warns of a larger file, and refuses one of twice the size.
LARGEST_IN_GIT = 50 * 2**20


def route_large_files(request: Request) -> None:
    """Have git LFS take each large file of a request, or else have git ignore it."""
    git = Git(Path.cwd())
    files = [*request.deployed(), *request.added_arguments.values()]
    for file in files:
        is_large = isinstance(file, Artifact) and file.size > LARGEST_IN_GIT
        if not (is_large and isinstance(file.origin, Path)):
            continue
        path = file.origin.absolute()
        if not path.is_relative_to(git.folder):
            continue
        name = path.relative_to(git.folder).as_posix()
        title = f"{name} has {Quantity(file.size, 'B')}"
        if not git.present:
            print(f"{title}, which is too much for plain git: see the tutorial on large models.")
        elif not _has_a_route(git, name):
            print(f"{title}, which is too much for plain git. {_route(git, name)}")
    for name, small in request.reduced.items():
        whole = getattr(request, name)
        if whole.size > LARGEST_IN_GIT:
            size = Quantity(small.size, "B")
            print(
                f"`edgeperf shrink` makes a copy of {whole.name} of {size}, which serves as well."
            )


def _has_a_route(git: Git, name: str) -> bool:
    is_ignored = git.run("check-ignore", "--", name, may_be_empty=True)
    return bool(is_ignored) or git.run("check-attr", "filter", "--", name).endswith(": lfs")


def _route(git: Git, name: str) -> str:
    """Choose and set up a route for one file, and say what that means for the user."""
    if shutil.which("git-lfs"):
        git.run("lfs", "install", "--local", "--skip-repo")
        git.run("lfs", "track", "--filename", "--", name)
        return "It now goes to git LFS: commit .gitattributes with it, and run git lfs install."
    if git.run("ls-files", "--", f":(literal){name}"):
        return "It is in git already. Install git LFS, and run git lfs track on it."
    pattern = re.sub(r"[\\*?\[ ]", r"\\\g<0>", name)
    with (git.folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n/{pattern}\n")
    return (
        "As git LFS is not installed, .gitignore now lists it. The baseline's copy is kept in the "
        "store, so a team and its CI have to share one."
    )
