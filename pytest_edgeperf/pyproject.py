"""Finding the [tool.edgeperf] table. pytest does this at every start, so it imports little."""

import re
from pathlib import Path
from typing import Any

from pytest_edgeperf.errors import UsageError

_NAME = re.compile("(pytest[-_.]?)?edge[-_]?perf", re.IGNORECASE)


def table_in(folder: Path) -> Any:
    """None if the folder's pyproject.toml has none."""
    path = folder / "pyproject.toml"
    try:
        content = path.read_bytes() if path.is_file() else b""
        if not _NAME.search(content.decode("latin-1").replace("\0", "")):
            return None
        import tomllib

        tools = tomllib.loads(content.decode("utf-8-sig")).get("tool", {})
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error
    for name in filter(_NAME.fullmatch, tools.keys() - {"edgeperf"}):
        raise UsageError(f"the table [tool.{name}] in {path} has to be called [tool.edgeperf]")
    return tools.get("edgeperf")


def configured_folder(start: Path) -> Path | None:
    """The nearest one that has the table, up to the top of the git checkout."""
    for folder in (start, *start.parents):
        if table_in(folder) is not None:
            return folder
        if (folder / ".git").is_dir():
            break
    return None
