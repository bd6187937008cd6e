"""Whose a baseline is, and the file that it has."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from pytest_edgeperf.baselines.schema import DAMAGE
from pytest_edgeperf.errors import UsageError


@dataclass(frozen=True)
class Key:
    #: The test's id from the root folder, which holds the board's name.
    test: str
    board: str
    name: str | None = None

    @classmethod
    def in_text(cls, text: str | bytes) -> Self | None:
        """None for what is no baseline, or a damaged one."""
        try:
            data = json.loads(text)
            return cls(str(data["test"]), str(data["board"]), data["name"])
        except DAMAGE:
            return None

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        try:
            return cls.in_text(path.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error

    def is_sibling_of(self, other: "Key") -> bool:
        """Whether the two are of one test, with other parameters."""
        ours, theirs = ((k.test.partition("[")[0], k.board, k.name) for k in (self, other))
        return ours == theirs and self != other

    def path(self, folder: Path) -> Path:
        """Its usual file, unless another key has that on this or any other file system."""
        usual = self._usual_path(folder)
        digest = hashlib.sha256(ascii(astuple(self)).encode()).hexdigest()[:8]
        if (apart := usual.with_suffix(f".{digest}.json")).exists():
            return apart
        owners = {path: Key.in_file(path) for path in _spellings(folder, usual)}
        if own := next((path for path, key in owners.items() if key == self), None):
            return own
        # A file that was moved by hand, after a test was renamed, has a key that leads elsewhere.
        taken = (
            key and str(key._usual_path(folder)).lower() == str(usual).lower()
            for key in owners.values()
        )
        return apart if any(taken) else usual

    def _usual_path(self, folder: Path) -> Path:
        file, _, function = self.test.partition("::")
        leaf = function.replace("::", ".").removesuffix(f"[{self.board}]")
        parts = [self.board, *PurePosixPath(file.removesuffix(".py")).parts, leaf]
        *folders, stem = map(_file_name, parts)
        return folder.joinpath(
            *folders, f"{stem}{f'@{_file_name(self.name)}' if self.name else ''}.json"
        )


def _spellings(folder: Path, path: Path) -> Iterator[Path]:
    """The files that are `path` where case does not count."""
    if folder == path:
        yield path
    elif folder.is_dir():
        part = path.relative_to(folder).parts[0]
        rest = path.relative_to(folder / part)
        try:
            names = [name for name in os.listdir(folder) if name.lower() == part.lower()]
        except OSError as error:
            raise UsageError(f"cannot read {folder}: {error.strerror}") from error
        for name in names:
            yield from _spellings(folder / name, folder / name / rest)


def _file_name(text: str) -> str:
    """A name that every file system takes; if that loses anything, a hash keeps it apart."""
    safe = re.sub(r"^\.|[^\w.-]+", "_", text, flags=re.ASCII)[:80]
    return safe if safe == text else f"{safe}{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"
