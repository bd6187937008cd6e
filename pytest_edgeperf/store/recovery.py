"""Finding a reference's files by their hash, wherever a copy still is."""

import contextlib
import os
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.store.blobs import Store, StoreError
from pytest_edgeperf.store.git import TIMEOUT, git
from pytest_edgeperf.store.reference import CannotPair, Wanted


class Recovery:
    def __init__(self, store: Store, root: Path, scratch: Path) -> None:
        self._store = store
        self._root = root
        self._scratch = scratch
        self._trouble = ""

    def find(self, wanted: Wanted, at_hand: Iterable[Artifact], board: Board) -> Artifact:
        for artifact in at_hand:
            if artifact.sha256 == wanted.sha256:
                return replace(artifact, name=wanted.name)
        for path in self._copies(wanted, board):
            with contextlib.suppress(UsageError):
                if (artifact := Artifact.from_path(path, wanted.name)).sha256 == wanted.sha256:
                    return artifact
        raise CannotPair(
            f"its {wanted.name} (sha256 {wanted.sha256[:12]}) is not in the store{self._trouble}, "
            "the working tree, git history or the board's cache. Share the store that was written "
            "with the baseline: "
            "point --edgeperf-store at a common folder or URL, or restore it from a cache"
        )

    def _copies(self, wanted: Wanted, board: Board) -> Iterator[Path]:
        """Files that may be the wanted one, cheapest first."""
        copy = self._scratch / wanted.sha256
        yield copy
        try:
            yield from [copy] if self._store.fetch(wanted.sha256, copy) else []
        except StoreError as error:
            self._trouble = f" ({error})"
        yield from self._in_tree(wanted.size)
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            yield from self._in_git(wanted, copy)
        with contextlib.suppress(BoardError, UsageError):
            yield board.pull(board.cache.blob_path(wanted.sha256), copy)

    def _in_tree(self, size: int) -> Iterator[Path]:
        for folder, folders, files in os.walk(self._root):
            hidden = "pyvenv.cfg" in files
            folders[:] = [name for name in folders if not (hidden or name.startswith("."))]
            for path in (Path(folder, name) for name in files):
                with contextlib.suppress(OSError):
                    if path.is_file() and path.stat().st_size == size:
                        yield path

    def _in_git(self, wanted: Wanted, copy: Path) -> Iterator[Path]:
        digest = wanted.sha256
        folder = self._root / git(self._root, "rev-parse", "--git-common-dir")
        yield folder / "lfs" / "objects" / digest[:2] / digest[2:4] / digest
        for line in git(
            self._root, "cat-file", "--batch-all-objects", "--batch-check"
        ).splitlines():
            if line.endswith(f" blob {wanted.size}"):
                with copy.open("wb") as file:
                    argv = ["git", "cat-file", "blob", line.split()[0]]
                    subprocess.run(argv, cwd=self._root, stdout=file, check=True, timeout=TIMEOUT)
                yield copy
