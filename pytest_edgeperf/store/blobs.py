"""The store: files by content hash, in a folder or behind any fsspec URL."""

import functools
import secrets
import shutil
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError


class Store:
    def __init__(self, url: str, root: Path) -> None:
        self._url = url if "://" in url else str(root / Path(url).expanduser())

    @functools.cached_property
    def _place(self) -> tuple[Any, str]:
        import fsspec

        try:
            system, path = fsspec.url_to_fs(self._url)
        except (ValueError, ImportError) as error:
            raise UsageError(f"cannot open the store: {error}") from error
        return system, f"{path.rstrip('/')}/references"

    def keep(self, artifact: Artifact) -> None:
        """Raises OSError if the store cannot be written to."""
        system, folder = self._place
        path = f"{folder}/{artifact.sha256}"
        if system.exists(path) and system.size(path) == artifact.size:
            return
        system.makedirs(folder, exist_ok=True)
        part = f"{path}.{secrets.token_hex(4)}.part"
        with artifact.open() as source, system.open(part, "wb") as target:
            shutil.copyfileobj(source, target)
        system.mv(part, path)

    def fetch(self, sha256: str, target: Path) -> None:
        """Raises OSError if the store does not have the file."""
        system, folder = self._place
        system.get_file(f"{folder}/{sha256}", str(target))
