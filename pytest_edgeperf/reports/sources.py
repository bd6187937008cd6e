"""The project's own files behind the source lines that a model names."""

import functools
import itertools
import operator
import os
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from pytest_edgeperf.baselines.git import top_of
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.reports.result import SourceFile

_LARGEST = 2**22


class Sources:
    """A model can name any path, so only Python files inside the project are ever opened."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @functools.cached_property
    def _top(self) -> Path:
        return top_of(self._root) or self._root

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for folder, folders, files in os.walk(self._top):
            installed = "pyvenv.cfg" in files
            folders[:] = [name for name in folders if not (installed or name.startswith("."))]
            for path in (Path(folder, name) for name in files if name.endswith(".py")):
                found.setdefault(path.name, []).extend([] if path.is_symlink() else [path])
        return found

    def describe(self, sources: Iterable[Source]) -> dict[str, SourceFile]:
        """Leaves out a file that is not found."""
        wanted: dict[str, set[int]] = {}
        for source in sources:
            wanted.setdefault(source.file, set()).add(source.line)
        described: dict[str, SourceFile] = {}
        for file, numbers in wanted.items():
            if path := self._find(file):
                lines = enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1)
                described[file] = SourceFile(
                    path.relative_to(self._top).as_posix(),
                    {str(n): text.strip()[:200] for n, text in lines if n in numbers},
                )
        return described

    def _find(self, file: str) -> Path | None:
        """The one whose path ends most like it: the model was exported in another folder."""
        parts = PureWindowsPath(file).parts[::-1]
        if not parts or {"site-packages", "dist-packages"} & set(parts):
            return None

        def likeness(path: Path) -> tuple[int, bool]:
            same = map(operator.eq, parts, path.parts[::-1])
            return sum(itertools.takewhile(bool, same)), path.is_relative_to(self._root)

        ranked = sorted(self._by_name.get(parts[0], ()), key=likeness, reverse=True)
        if not ranked or (ranked[1:] and likeness(ranked[1]) == likeness(ranked[0])):
            return None
        best = ranked[0]
        return best if os.access(best, os.R_OK) and best.stat().st_size < _LARGEST else None
