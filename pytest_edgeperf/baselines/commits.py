"""A model as each commit has or builds it, taken from a worktree of its own."""

import os
import re
import shutil
import subprocess
from pathlib import Path, PurePosixPath

from pytest_edgeperf.baselines.git import Git, GitError, top_of
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.formats.text import without_colour

_NO_HOOKS = "-c", f"core.hooksPath={os.devnull}"


class NoModel(Exception):
    """Why a commit gives none."""


class Commits:
    def __init__(self, model: Path, build: str | None, scratch: Path) -> None:
        if not (top := top_of(Path.cwd())):
            raise UsageError("bisect has to be run in a git repository")
        if not (whole := Path(os.path.abspath(model))).is_relative_to(top):
            raise UsageError(
                f"{model} is outside the repository, so no commit can hold or build it"
            )
        self._git, self._build, self._scratch = Git(top), build, scratch
        self._model = PurePosixPath(whole.relative_to(top).as_posix())
        self._here, self._tree = Path.cwd().relative_to(top), scratch / "worktree"
        #: The model, its weights, its names and its configuration, as pathspecs.
        names = f"{_escaped(self._model.stem)}*", "*config.json"
        self._paths = [
            f":(glob){_escaped(str(self._model.parent))}/{name}".replace(")./", ")")
            for name in names
        ]

    def between(self, good: str, bad: str) -> list[str]:
        """From `good` to `bad`, along first parents. Without a build, only those that matter."""
        first, last = (self._git.commit_of(ref) or _unknown(ref) for ref in (good, bad))
        if self._git.run("merge-base", first, last, may_be_empty=True) != first or first == last:
            how = " This clone is shallow: fetch the rest of it." * self._git.shallow
            raise GitError(f"{good} is not an earlier commit of {bad}.{how}")
        paths = [] if self._build else self._paths
        listed = self._git.run(
            "rev-list", "--first-parent", "--reverse", last, f"^{first}", "--", *paths
        )
        return [first, *(listed.split() or [last])]

    def subject(self, commit: str) -> str:
        return self._git.run("log", "-1", "--no-show-signature", "--format=%s", commit)

    def model_at(self, commit: str) -> Path:
        """In a folder of its own, with the files beside it that belong to it. Raises NoModel."""
        if not self._tree.exists():
            self._git.run(
                *_NO_HOOKS, "worktree", "add", "--detach", "--no-checkout", str(self._tree), commit
            )
        tree, model = Git(self._tree), self._tree / self._model
        for path in _files_of(model):
            path.unlink()
        if self._build:
            tree.run(*_NO_HOOKS, "checkout", "--quiet", "--force", "--detach", commit)
            self._run_build()
        else:
            tree.run("read-tree", commit)
            held = filter(None, tree.run("ls-files", "-z", "--", *self._paths).split("\0"))
            tree.run("checkout-index", "--force", "--", *held)
        if not model.is_file():
            raise NoModel(f"{'the build made' if self._build else 'it has'} no {self._model}")
        (folder := self._scratch / commit).mkdir()
        for path in _files_of(model):
            shutil.copyfile(path, folder / path.name)
        return folder / model.name

    def close(self) -> None:
        if self._tree.exists():
            self._git.run("worktree", "remove", "--force", "--force", str(self._tree))

    def _run_build(self) -> None:
        assert self._build
        (self._tree / self._here).mkdir(parents=True, exist_ok=True)
        with (self._scratch / "build.log").open("w+", errors="replace") as log:
            status = subprocess.call(
                self._build,
                shell=True,
                cwd=self._tree / self._here,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            log.seek(0)
            last = without_colour(log.read()).strip().rpartition("\n")[2][:200]
        if status:
            raise NoModel(f"the build exited with status {status}{f' ({last})' * bool(last)}")


def _files_of(model: Path) -> list[Path]:
    """Not a script that has the model's name."""
    files = (path for path in model.parent.glob("*") if path.is_file() and path.suffix != ".py")
    return [p for p in files if p.name.startswith(model.stem) or p.name.endswith("config.json")]


def _escaped(name: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", name)


def _unknown(ref: str) -> str:
    raise GitError(f"git knows no commit {ref!r}")
