"""What the branch under review has accepted, which its reports lead with."""

import contextlib
import functools
import json
import os
from pathlib import Path

import msgspec

from pytest_edgeperf.baselines.git import Git, GitError
from pytest_edgeperf.baselines.schema import DAMAGE, Accepted

# In a pull request, GitHub, GitLab and Jenkins name the branch that it is to be merged into.
_TARGET_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CHANGE_TARGET")
_USUAL_TARGETS = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


class Review:
    def __init__(self, git: Git) -> None:
        self._git = git

    def accepted_in(self, path: Path, latest: Accepted | None) -> list[Accepted]:
        """List what a baseline has accepted since the branch left its target, the oldest first.

        `latest` is what the file says now. Where git cannot tell how old that is, it is listed.
        """
        if latest is None:
            return []
        if not (self._git.present and path.is_relative_to(self._git.folder)):
            return [latest] if _named_target() else []
        try:
            return self._since_base(path, latest)
        except GitError:
            return [latest]

    def is_new_since(self, commit: str, path: Path, accepted: Accepted) -> bool:
        """Tell whether a file did not yet hold an acceptance at a commit. Raises GitError."""
        return self._accepted_at(commit, path) != accepted

    def is_uncommitted(self, path: Path, accepted: Accepted) -> bool:
        """Tell whether an acceptance would be lost if its file were written again now."""
        if not (self._git.present and path.is_relative_to(self._git.folder)):
            return False
        try:
            return bool(self._git.commit_of("HEAD")) and self.is_new_since("HEAD", path, accepted)
        except GitError:
            return True

    def _since_base(self, path: Path, latest: Accepted) -> list[Accepted]:
        if not self._base:
            return [latest]
        at_base = self._accepted_at(self._base, path)
        if at_base == latest:
            return []
        changes = ["rev-list", "--reverse", f"{self._base}..HEAD", "--", f":(literal){path}"]
        versions = [self._accepted_at(commit, path) for commit in self._git.run(*changes).split()]
        # A reason may have been added later, and the version that has it then counts.
        distinct = {}
        for accepted in [*versions, latest]:
            if accepted and accepted != at_base:
                distinct[accepted.summary, accepted.outputs] = accepted
        return list(distinct.values())

    @functools.cached_property
    def _base(self) -> str:
        """The commit at which the branch left its target. Empty if this clone does not have it."""
        target = _named_target()
        refs = (f"origin/{target}", target) if target else _USUAL_TARGETS
        for ref in refs:
            if commit := self._git.commit_of(ref):
                return self._git.run("merge-base", commit, "HEAD", may_be_empty=True)
        return "" if target else self._git.commit_of("HEAD")

    def _accepted_at(self, commit: str, path: Path) -> Accepted | None:
        name = f"./{path.relative_to(self._git.folder).as_posix()}"
        if not self._git.run("ls-tree", commit, "--", f":(literal){path}"):
            return None
        # With its filters, git gives the content of a file that is in LFS.
        text = self._git.with_lfs_content().run("cat-file", "--filters", f"{commit}:{name}")
        with contextlib.suppress(*DAMAGE):
            return msgspec.convert(json.loads(text.lstrip("\ufeff"))["accepted"], Accepted)
        return None


def _named_target() -> str:
    for variable in _TARGET_VARIABLES:
        if branch := os.getenv(variable):
            return branch
    return ""
