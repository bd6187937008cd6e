"""A model as each commit has or builds it, taken from a worktree of its own."""

import os
import re
import shutil
import subprocess
from pathlib import Path, PurePosixPath

from pytest_edgeperf.baselines.git import Git, GitError, top_of
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.formats.text import without_colour

_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
#: How the name of a model's configuration ends.
_CONFIGURATION = "config.json"
_LONGEST_LOG_LINE = 200


class NoModel(Exception):
    """A commit gives no model. The message says why."""


class Commits:
    """The commits of the repository around the current folder, and the model that each gives.

    Args:
        model: Where the model is, or where the build puts it.
        build: A shell command that makes the model. With None, the model is committed.
        scratch: A folder for the worktree and for each commit's copy of the model.
    """

    def __init__(self, model: Path, build: str | None, scratch: Path) -> None:
        top = top_of(Path.cwd())
        if top is None:
            raise UsageError("bisect has to be run in a git repository")
        absolute_model = Path(os.path.abspath(model))
        if not absolute_model.is_relative_to(top):
            raise UsageError(
                f"{model} is outside the repository, so no commit can hold or build it"
            )
        self._git = Git(top)
        self._build = build
        self._scratch = scratch
        self._worktree = scratch / "worktree"
        self._build_folder = self._worktree / Path.cwd().relative_to(top)
        #: From the top of the repository.
        self._model = PurePosixPath(absolute_model.relative_to(top).as_posix())
        self._pathspecs = _pathspecs_of(self._model)

    def between(self, good: str, bad: str) -> list[str]:
        """List the commits from `good` to `bad`, along first parents.

        Without a build, those that leave the model's files alone are left out.
        """
        first = self._resolve(good)
        last = self._resolve(bad)
        merge_base = self._git.run("merge-base", first, last, may_be_empty=True)
        if merge_base != first or first == last:
            message = f"{good} is not an earlier commit of {bad}."
            if self._git.shallow:
                message += " This clone is shallow: fetch the rest of it."
            raise GitError(message)
        pathspecs = [] if self._build else self._pathspecs
        later = self._git.run(
            "rev-list", "--first-parent", "--reverse", last, f"^{first}", "--", *pathspecs
        )
        if not later:
            return [first, last]
        return [first, *later.split()]

    def subject(self, commit: str) -> str:
        """Return the first line of a commit's message."""
        return self._git.run("log", "-1", "--no-show-signature", "--format=%s", commit)

    def model_at(self, commit: str) -> Path:
        """Copy a commit's model, and the files that belong to it, to a folder of their own.

        Return the copy of the model. Raise NoModel if the commit gives none.
        """
        if not self._worktree.exists():
            self._add_worktree(commit)
        model = self._worktree / self._model
        # What an earlier commit left there would pass for this one's.
        for path in _files_of(model):
            path.unlink()
        if self._build:
            self._check_out_everything(commit)
            self._run_build(self._build)
            if not model.is_file():
                raise NoModel(f"the build made no {self._model}")
        else:
            self._check_out_model(commit)
            if not model.is_file():
                raise NoModel(f"it has no {self._model}")
        folder = self._scratch / commit
        folder.mkdir()
        for path in _files_of(model):
            shutil.copyfile(path, folder / path.name)
        return folder / model.name

    def close(self) -> None:
        """Remove the worktree, and the repository's note of it."""
        if self._worktree.exists():
            self._git.run("worktree", "remove", "--force", "--force", str(self._worktree))

    def _resolve(self, ref: str) -> str:
        commit = self._git.commit_of(ref)
        if not commit:
            raise GitError(f"git knows no commit {ref!r}")
        return commit

    def _add_worktree(self, commit: str) -> None:
        folder = str(self._worktree)
        self._git.run(*_NO_HOOKS, "worktree", "add", "--detach", "--no-checkout", folder, commit)

    def _check_out_everything(self, commit: str) -> None:
        Git(self._worktree).run(*_NO_HOOKS, "checkout", "--quiet", "--force", "--detach", commit)

    def _check_out_model(self, commit: str) -> None:
        git = Git(self._worktree)
        git.run("read-tree", commit)
        listing = git.run("ls-files", "-z", "--", *self._pathspecs)
        paths = [path for path in listing.split("\0") if path]
        git.run("checkout-index", "--force", "--", *paths)

    def _run_build(self, command: str) -> None:
        """Run the build in the worktree. Raise NoModel, with its last line, if it fails."""
        self._build_folder.mkdir(parents=True, exist_ok=True)
        with (self._scratch / "build.log").open("w+", errors="replace") as log:
            status = subprocess.call(
                command,
                shell=True,
                cwd=self._build_folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            if status == 0:
                return
            log.seek(0)
            output = without_colour(log.read()).strip()
        message = f"the build exited with status {status}"
        last_line = output.rpartition("\n")[2]
        if last_line:
            message += f" ({last_line[:_LONGEST_LOG_LINE]})"
        raise NoModel(message)


def _pathspecs_of(model: PurePosixPath) -> list[str]:
    """Return git's patterns for the model, its weights, its names and its configuration."""
    folder = PurePosixPath(_escape_glob(str(model.parent)))
    names = [f"{_escape_glob(model.stem)}*", f"*{_CONFIGURATION}"]
    return [f":(glob){folder / name}" for name in names]


def _files_of(model: Path) -> list[Path]:
    """List the model and the files beside it that belong to it, but no script of its name."""
    files = []
    for path in model.parent.glob("*"):
        if not path.is_file() or path.suffix == ".py":
            continue
        if path.name.startswith(model.stem) or path.name.endswith(_CONFIGURATION):
            files.append(path)
    return files


def _escape_glob(name: str) -> str:
    """Put a backslash before each character that git would take for a wildcard or an escape."""
    return re.sub(r"[*?\[\\]", r"\\\g<0>", name)
