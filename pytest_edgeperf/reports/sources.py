"""The project's own files behind the source lines that a model names."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from pytest_edgeperf.baselines.git import top_of
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.reports.result import SourceFile

_LARGEST_FILE_BYTES = 4 * 1024 * 1024
_LONGEST_LINE = 200
_INSTALLED_PACKAGES = {"site-packages", "dist-packages"}


class _Likeness(NamedTuple):
    """How well a file of the project fits a path that a model names. The greater fits better."""

    #: How many parts at the end of the two paths are the same.
    shared_parts: int
    is_under_root: bool


class Sources:
    """Finds source lines in the checkout that holds the folder `root`.

    A model can name any path, so only Python files inside the project are ever opened.
    """

    def __init__(self, root: Path) -> None:
        self._root = root

    def describe(self, sources: Iterable[Source]) -> dict[str, SourceFile]:
        """Return, by the path that the model gives, each file that is found, with these lines."""
        line_numbers: dict[str, set[int]] = {}
        for source in sources:
            line_numbers.setdefault(source.file, set()).add(source.line)
        described = {}
        for file, numbers in line_numbers.items():
            if path := self._find(file):
                from_top = path.relative_to(self._top).as_posix()
                described[file] = SourceFile(from_top, _read_lines(path, numbers))
        return described

    @functools.cached_property
    def _top(self) -> Path:
        return top_of(self._root) or self._root

    @functools.cached_property
    def _files_by_name(self) -> dict[str, list[Path]]:
        """The Python files, without links and those in hidden folders and virtual environments."""
        files_by_name: dict[str, list[Path]] = {}
        for folder, subfolders, names in os.walk(self._top):
            # os.walk enters only the folders that stay in this list.
            if "pyvenv.cfg" in names:
                subfolders.clear()
            else:
                subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            for name in names:
                if not name.endswith(".py"):
                    continue
                path = Path(folder, name)
                if not path.is_symlink():
                    files_by_name.setdefault(name, []).append(path)
        return files_by_name

    def _find(self, file: str) -> Path | None:
        """Return the one file whose path ends most like `file`: the model was made elsewhere."""
        # This class splits at both kinds of slash.
        parts = PureWindowsPath(file).parts
        if not parts or not _INSTALLED_PACKAGES.isdisjoint(parts):
            return None
        candidates = self._files_by_name.get(parts[-1])
        if not candidates:
            return None
        likenesses = [self._likeness(candidate, parts) for candidate in candidates]
        best = max(likenesses)
        if likenesses.count(best) > 1:
            return None
        path = candidates[likenesses.index(best)]
        if not os.access(path, os.R_OK) or path.stat().st_size >= _LARGEST_FILE_BYTES:
            return None
        return path

    def _likeness(self, path: Path, wanted_parts: Sequence[str]) -> _Likeness:
        shared_parts = 0
        for part, wanted in zip(reversed(path.parts), reversed(wanted_parts), strict=False):
            if part != wanted:
                break
            shared_parts += 1
        return _Likeness(shared_parts, path.is_relative_to(self._root))


def _read_lines(path: Path, numbers: set[int]) -> dict[str, str]:
    """Return the text of these lines, by their numbers as JSON keys."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if number in numbers:
            lines[str(number)] = line.strip()[:_LONGEST_LINE]
    return lines
