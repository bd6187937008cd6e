"""Finding the [tool.edgeperf] table. pytest does this at every start, so it imports little."""

import re
from pathlib import Path
from typing import Any

from pytest_edgeperf.errors import UsageError

# The table's name, and its likely misspellings, such as "pytest-edgeperf" and "edge_perf".
_ANY_SPELLING = re.compile("(pytest[-_.]?)?edge[-_]?perf", re.IGNORECASE)


def table_in(folder: Path) -> Any:
    """Return the unchecked table in a folder's pyproject.toml, or None if there is none."""
    path = folder / "pyproject.toml"
    tools = _read_tools(path)
    for name in tools:
        if name != "edgeperf" and _ANY_SPELLING.fullmatch(name):
            raise UsageError(f"the table [tool.{name}] in {path} has to be called [tool.edgeperf]")
    return tools.get("edgeperf")


def configured_folder(start: Path) -> Path | None:
    """Return the nearest folder that has the table, from `start` up to the git checkout's top."""
    for folder in (start, *start.parents):
        if table_in(folder) is not None:
            return folder
        if (folder / ".git").is_dir():
            break
    return None


def _read_tools(path: Path) -> Any:
    """Return the [tool] table. A file that never names the plugin is not parsed, and gives {}."""
    try:
        content = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    # Without zero bytes, the name shows in UTF-16 too, so such a file is refused and not ignored.
    if not _ANY_SPELLING.search(content.decode("latin-1").replace("\0", "")):
        return {}

    import tomllib

    try:
        return tomllib.loads(content.decode("utf-8-sig")).get("tool", {})
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error
