"""Whose a baseline is, and the file that it has."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from pytest_edgeperf.baselines.digest import digest_of
from pytest_edgeperf.baselines.schema import DAMAGE
from pytest_edgeperf.errors import UsageError

# A leading dot, or a run of anything but letters, digits, underscores, dots and dashes.
_UNSAFE_IN_FILE_NAME = re.compile(r"^\.|[^\w.-]+", re.ASCII)
_LONGEST_FILE_NAME = 80
_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class Key:
    """What a baseline belongs to: one profile of one test on one board."""

    #: The test's id from the root folder, which holds the board's name.
    test: str
    board: str
    #: The name that the test gave the profile.
    name: str | None = None

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        """Read a baseline's key. Return None for what is no baseline, or a damaged one."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        try:
            data = json.loads(content)
            return cls(str(data["test"]), str(data["board"]), data["name"])
        except DAMAGE:
            return None

    def is_sibling_of(self, other: "Key") -> bool:
        """Tell whether the two are of one test, with other parameters."""
        return (
            self.test != other.test
            and _without_parameters(self.test) == _without_parameters(other.test)
            and self.board == other.board
            and self.name == other.name
        )

    def path(self, folder: Path) -> Path:
        """Return its file under the baselines' folder.

        That is its usual file, unless another key has that on this or any other file system. Then
        a digest in the name keeps the two apart.
        """
        usual = self._usual_path(folder)
        with_digest = usual.with_suffix(f".{digest_of(astuple(self), _DIGEST_LENGTH)}.json")
        if with_digest.exists():
            return with_digest
        parts = usual.relative_to(folder).parts
        owners = {path: Key.in_file(path) for path in _paths_in_any_case(folder, parts)}
        for path, owner in owners.items():
            if owner == self:
                return path
        for owner in owners.values():
            # A file moved by hand, after a test was renamed, has a key that leads elsewhere.
            if owner and str(owner._usual_path(folder)).lower() == str(usual).lower():
                return with_digest
        return usual

    def _usual_path(self, folder: Path) -> Path:
        """Return a path such as pi4/tests/test_net/TestNet.test_speed@encoder.json."""
        file, _, function = self.test.partition("::")
        module = PurePosixPath(file.removesuffix(".py"))
        folders = [_file_name(part) for part in (self.board, *module.parts)]
        stem = _file_name(function.replace("::", ".").removesuffix(f"[{self.board}]"))
        if self.name:
            stem += f"@{_file_name(self.name)}"
        return folder.joinpath(*folders, f"{stem}.json")


def _without_parameters(test: str) -> str:
    return test.partition("[")[0]


def _paths_in_any_case(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Yield the existing paths that `parts` lead to from `folder` where case does not count."""
    if not parts:
        yield folder
        return
    if not folder.is_dir():
        return
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from error
    wanted = parts[0].lower()
    for name in names:
        if name.lower() == wanted:
            yield from _paths_in_any_case(folder / name, parts[1:])


def _file_name(text: str) -> str:
    """Return a name that every file system takes. If that loses anything, a digest is added."""
    safe = _UNSAFE_IN_FILE_NAME.sub("_", text)[:_LONGEST_FILE_NAME]
    if safe == text:
        return safe
    return safe + digest_of(text, _DIGEST_LENGTH)
