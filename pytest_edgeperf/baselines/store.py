"""The store: files that never change, in a folder or behind any fsspec URL."""

import contextlib
import functools
import secrets
import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.defaults import STORE
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.formats.text import without_secrets

REFERENCES = "references"


class StoreError(UsageError):
    """The store cannot be read or written to."""


class Store:
    """Names are paths from its top. A file is whole or absent, so writers need no lock."""

    def __init__(self, url: str, root: Path) -> None:
        self._url = url if "://" in url else str(root / Path(url).expanduser())
        self._in_project = url == STORE

    @functools.cached_property
    def _place(self) -> tuple[Any, str]:
        import fsspec

        system, path = fsspec.url_to_fs(self._url)
        return system, f"{path.rstrip('/')}/" if path else ""

    @contextlib.contextmanager
    def _opened(self, doing: str) -> Iterator[tuple[Any, str]]:
        try:
            yield self._place
        # Each kind of file system has exceptions of its own.
        except Exception as error:
            why = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise StoreError(f"cannot {doing} the store: {without_secrets(why, {})}") from None

    def keep(self, artifact: Artifact) -> None:
        name = f"{REFERENCES}/{artifact.sha256}"
        with self._opened("write to") as (system, top):
            kept = system.exists(top + name) and system.size(top + name) == artifact.size
        if not kept:
            self.put(name, artifact)

    def fetch(self, sha256: str, target: Path) -> bool:
        """Whether the store has the file."""
        with self._opened("read") as (system, top), contextlib.suppress(FileNotFoundError):
            with system.open(f"{top}{REFERENCES}/{sha256}") as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            return True
        return False

    def put(self, name: str, artifact: Artifact) -> None:
        with self._opened("write to") as (system, top):
            system.makedirs(top + name.rpartition("/")[0], exist_ok=True)
            if self._in_project and not system.exists(f"{top}.gitignore"):
                system.pipe_file(f"{top}.gitignore", b"*\n")
            part = f"{top}{name}.{secrets.token_hex(4)}.part"
            with artifact.open() as source, system.open(part, "wb") as target:
                shutil.copyfileobj(source, target)
            system.mv(part, top + name)

    def names(self, folder: str) -> list[str]:
        """Those of all files under a folder, in order."""
        with self._opened("read") as (system, top):
            system.invalidate_cache()
            return sorted(path.removeprefix(top) for path in system.find(top + folder))

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Leaves out a file that was pruned since it was listed."""
        for start in range(0, len(names), 32):
            batch = names[start : start + 32]
            with self._opened("read") as (system, top):
                paths = [top + name for name in batch]
                contents = system.cat_ranges(paths, None, None, on_error="return")
                for content in contents:
                    if not isinstance(content, bytes | FileNotFoundError):
                        raise content
            yield from ((n, c) for n, c in zip(batch, contents, strict=True) if type(c) is bytes)

    def modified(self, name: str) -> datetime:
        with self._opened("read") as (system, top):
            moment: datetime = system.modified(top + name)
            return moment

    def remove(self, name: str) -> None:
        with self._opened("write to") as (system, top), contextlib.suppress(FileNotFoundError):
            system.rm_file(top + name)
