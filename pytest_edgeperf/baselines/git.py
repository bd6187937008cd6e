"""What git knows of the project. Where it cannot answer, that is an error."""

import functools
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.masking import masked

_TIMEOUT = 300
# CI checks out a commit and not a branch, and says which they were: GitHub, GitLab, then Jenkins.
_BRANCH_VARIABLES = (
    *("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"),
    *("CHANGE_BRANCH", "BRANCH_NAME", "GIT_LOCAL_BRANCH", "GIT_BRANCH"),
)
_COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")


class GitError(UsageError):
    """git failed, or the clone lacks what the question needs."""


def top_of(folder: Path) -> Path | None:
    """The top of the checkout that holds a folder. git is not asked, as it may refuse to say."""
    return next((f for f in (folder, *folder.parents) if (f / ".git").exists()), None)


class Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.present = top_of(folder) is not None or "GIT_DIR" in os.environ

    def run(self, *arguments: str, may_be_empty: bool = False) -> str:
        """`may_be_empty` is for commands that exit with 1, and no word, when they find nothing."""
        return os.fsdecode(self._run(arguments, subprocess.PIPE, b"", may_be_empty)).strip()

    def save(self, path: Path, *arguments: str, stdin: bytes = b"") -> Path:
        with path.open("wb") as file:
            self._run(arguments, file, stdin, may_be_empty=False)
        return path

    def commit_of(self, ref: str) -> str:
        """Empty if there is no such ref."""
        words = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
        return self.run(*words, may_be_empty=True)

    def setting(self, pattern: str) -> str:
        return self.run("config", "--get-regexp", pattern, may_be_empty=True)

    @functools.cached_property
    def shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == "true"

    def _run(
        self, arguments: tuple[str, ...], stdout: int | IO[bytes], stdin: bytes, may_be_empty: bool
    ) -> bytes:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", *arguments],
                cwd=self.folder,
                env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
                input=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                timeout=_TIMEOUT,
            )
        except OSError as error:
            raise GitError(f"cannot run git in {self.folder}: {error.strerror}") from error
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} did not finish in {_TIMEOUT} s") from None
        said = masked(done.stderr.decode(errors="replace"), {}).strip()
        # git only warns of a ref that it cannot read, and then goes on without it.
        if "ignoring broken ref" in said or (
            done.returncode and not (may_be_empty and done.returncode == 1 and not said)
        ):
            why = " ".join(said.split())[:500] or f"exit status {done.returncode}"
            raise GitError(f"git {arguments[0]} failed in {self.folder}: {why}")
        return done.stdout or b""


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
        git, branch = Git(root), _first_set(_BRANCH_VARIABLES)
        branch = branch and branch.removeprefix("refs/heads/").removeprefix("origin/")
        if git.present:
            branch = git.run("branch", "--show-current") or branch
        if not (git.present and git.commit_of("HEAD")):
            return cls(_first_set(_COMMIT_VARIABLES), branch)
        inside = (path for path in map(os.path.normpath, ours) if Path(path).is_relative_to(root))
        skipped = [f":(exclude,literal){path}" for path in inside]
        changes = git.run("status", "--porcelain", "-uno", "--", ":/", ":!*.pyc", *skipped)
        commit, seconds = git.run("log", "-1", "--no-show-signature", "--format=%H %ct").split()
        return cls(commit, branch, int(seconds), bool(changes))


def checked_out_by_ci() -> bool:
    return _first_set(_COMMIT_VARIABLES) is not None


def _first_set(names: Iterable[str]) -> str | None:
    return next(filter(None, map(os.getenv, names)), None)
