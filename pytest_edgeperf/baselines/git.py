"""What git knows of the project. Outside a repository, or without git, it knows nothing."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

TIMEOUT = 300
# CI checks out a commit and not a branch, and says which branch it was.
_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME")


def git(root: Path, *arguments: str) -> str:
    try:
        return subprocess.check_output(
            ["git", "--no-optional-locks", *arguments],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
        ).strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def commit_of(root: Path, ref: str) -> str:
    return git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


@dataclass(frozen=True)
class Checkout:
    commit: str | None = None
    branch: str | None = None
    #: When the commit was made, in seconds since 1970.
    committed: int | None = None
    #: Whether a tracked file differs from the commit.
    dirty: bool = False

    @classmethod
    def at(cls, root: Path, ours: Iterable[Path] = ()) -> Self:
        """Changes under `ours` do not make it dirty."""
        head = git(root, "log", "-1", "--no-show-signature", "--format=%H %ct")
        named = (os.getenv(name) for name in _BRANCH_VARIABLES)
        branch = git(root, "branch", "--show-current") or next(filter(None, named), None)
        if not head:
            return cls(os.getenv("GITHUB_SHA") or os.getenv("CI_COMMIT_SHA"), branch)
        skipped = [f":!{path}" for path in ours if path.is_relative_to(root)]
        changes = git(root, "status", "--porcelain", "-uno", "--", ":/", ":!*.pyc", *skipped)
        commit, seconds = head.split()
        return cls(commit, branch, int(seconds), bool(changes))
