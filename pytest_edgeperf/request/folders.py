"""A folder or a Python package among a request's `files`."""

import os
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError

MOST_FILES = 5000
_DEEPEST = 30


def files_in(folder: Path) -> list[Artifact]:
    """List a folder's files, each named from the folder's own name on.

    Bytecode is left out. So are hidden files, as those hold secrets and git's history.
    """
    folder = Path(os.path.abspath(folder))
    paths: list[Path] = []
    try:
        _gather(folder, paths, depth=0)
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error
    if not paths:
        raise UsageError(f"files has the folder {folder}, which holds no files")
    return [Artifact.from_path(path, path.relative_to(folder.parent).as_posix()) for path in paths]


def _gather(folder: Path, paths: list[Path], depth: int) -> None:
    if depth > _DEEPEST:
        raise UsageError(f"{folder} is over {_DEEPEST} folders deep: does a link lead in a circle?")
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_dir():
            _gather(path, paths, depth + 1)
        elif path.is_file() or path.is_symlink():
            paths.append(path)
        if len(paths) > MOST_FILES:
            raise UsageError(
                f"a folder in files may hold {MOST_FILES} files, and {path} is one more"
            )
