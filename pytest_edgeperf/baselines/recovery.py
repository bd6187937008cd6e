"""Finding a reference's files by their hashes."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.git import Git, GitError
from pytest_edgeperf.baselines.schema import File
from pytest_edgeperf.baselines.store import Store, StoreError
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.schedule.pairing import CannotPair


class Recovery:
    """The search for one file."""

    def __init__(self, wanted: File, store: Store, root: Path, scratch: Path) -> None:
        self._wanted = wanted
        self._store = store
        self._root = root
        self._copy = scratch / wanted.sha256
        #: Why some places could not be searched.
        self._failures: list[str] = []

    def find(self, at_hand: Iterable[Artifact], board: Board) -> Artifact:
        """Raises CannotPair if the file is nowhere, and UsageError if that is not known."""
        wanted = self._wanted
        for artifact in at_hand:
            if artifact.sha256 == wanted.sha256 and artifact.intact:
                return replace(artifact, name=wanted.name)
        for path in self._candidates(board):
            with contextlib.suppress(UsageError):
                if (artifact := Artifact.from_path(path, wanted.name)).sha256 == wanted.sha256:
                    return artifact
        title = f"{wanted.name} (sha256 {wanted.sha256[:12]})"
        if self._failures:
            raise UsageError(f"cannot get the reference's {title}: {'; '.join(self._failures)}")
        git = Git(self._root)
        shallow = " (this clone is shallow)" if git.present and git.shallow else ""
        raise CannotPair(
            f"its {title} is not in the store, the working tree, git history{shallow} or the "
            "board's cache. Share the store that was written with the baseline: point "
            "--edgeperf-store at a common folder or URL, or restore it from a cache"
        )

    def _candidates(self, board: Board) -> Iterator[Path]:
        """Cheapest first."""
        yield self._copy
        yield from self._noting_failure(self._in_store)
        yield from self._in_tree()
        yield from self._noting_failure(self._in_git)
        if not board.shell:
            return
        blob = board.shell.cache.blob_path(self._wanted.sha256)
        if not board.run(["test", "-f", blob]).returncode:
            yield board.pull(blob, self._copy)

    def _noting_failure(self, search: Callable[[], Iterator[Path]]) -> Iterator[Path]:
        try:
            yield from search()
        except (StoreError, GitError) as error:
            self._failures.append(str(error))

    def _in_store(self) -> Iterator[Path]:
        if self._store.fetch(self._wanted.sha256, self._copy):
            yield self._copy
            raise StoreError("the store's copy is damaged; an update of that model replaces it")

    def _in_tree(self) -> Iterator[Path]:
        for folder, folders, files in os.walk(self._root):
            hidden = "pyvenv.cfg" in files
            folders[:] = [name for name in folders if not (hidden or name.startswith("."))]
            for path in (Path(folder, name) for name in files):
                with contextlib.suppress(OSError):
                    if path.is_file() and path.stat().st_size == self._wanted.size:
                        yield path

    def _in_git(self) -> Iterator[Path]:
        if not (main := Git(self._root)).present:
            return
        top = Path(main.run("rev-parse", "--show-toplevel"))
        listing = "submodule", "foreach", "--quiet", "--recursive", 'echo "$displaypath"'
        inner = Git(top).run(*listing).splitlines() if (top / ".gitmodules").exists() else []
        repositories = [Git(top / folder) for folder in ("", *inner)]
        for search in self._in_objects, self._on_remote:
            for git in repositories:
                yield from self._noting_failure(lambda: search(git))  # noqa: B023

    def _in_objects(self, git: Git) -> Iterator[Path]:
        digest, folder = self._wanted.sha256, git.folder / git.run("rev-parse", "--git-common-dir")
        yield folder / "lfs" / "objects" / digest[:2] / digest[2:4] / digest
        for line in git.run("cat-file", "--batch-all-objects", "--batch-check").splitlines():
            if line.endswith(f" blob {self._wanted.size}"):
                yield git.save(self._copy, "cat-file", "blob", line.split()[0])

    def _on_remote(self, git: Git) -> Iterator[Path]:
        """A clone has only the current files of git LFS, and a partial clone of git itself too."""
        wanted = self._wanted
        versions = ["log", "--all", "--format=", "--raw", "--no-abbrev", "--no-renames", "-m"]
        named = f":(glob)**/{PurePosixPath(wanted.name).name}"
        if git.setting(r"^remote\..*\.promisor$"):
            for line in git.run(*versions, "--diff-filter=AM", "--", named).splitlines():
                if line.startswith(":"):
                    yield git.save(self._copy, "cat-file", "blob", line.split()[3])
        # Only a file that the history points to is asked for, so that a refusal is a failure.
        pointing = "log", "--all", "-1", "--format=%H", "-s", f"-Soid sha256:{wanted.sha256}"
        in_lfs = "--", ":(attr:filter=lfs)"
        if git.run("ls-files", *in_lfs) and git.run(*pointing, *in_lfs):
            pointer = (
                "version https://git-lfs.github.com/spec/v1\n"
                f"oid sha256:{wanted.sha256}\nsize {wanted.size}\n"
            )
            yield git.save(self._copy, "lfs", "smudge", "--", wanted.name, stdin=pointer.encode())
