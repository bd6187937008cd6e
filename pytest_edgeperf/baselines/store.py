"""The store: files that never change, in a folder or behind any fsspec URL."""

import contextlib
import errno
import functools
import hashlib
import secrets
import shutil
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact, FileChanged
from pytest_edgeperf.defaults import STORE
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.masking import masked

REFERENCES = "references"
# These have no folders, and asking for one would make a bucket of a mistyped name.
_BUCKETS = {"s3", "gs", "gcs", "abfs", "az"}
# A file up to this size is read back whenever a run relies on it, and a larger one by an update.
_ALWAYS_VERIFIED = 100_000_000


class StoreError(UsageError):
    """The store cannot be read or written to."""


class StoreRefused(StoreError):
    """This user may not do that, as in a store that is read-only."""


class Store:
    """Names are paths from its top. A file is whole or absent, so writers need no lock."""

    def __init__(self, url: str, root: Path) -> None:
        self._url = url if "://" in url else str(root / Path(url).expanduser())
        self.is_in_project = url == STORE
        self._verified: set[str] = set()

    @functools.cached_property
    def _place(self) -> tuple[Any, str]:
        import fsspec

        system, path = fsspec.url_to_fs(self._url)
        return system, f"{path.rstrip('/')}/" if path else ""

    @contextlib.contextmanager
    def _opened(self, doing: str) -> Iterator[tuple[Any, str]]:
        try:
            yield self._place
        except FileChanged:
            raise
        # Each kind of file system has exceptions of its own.
        except Exception as error:
            why = getattr(error, "strerror", None) or str(error) or type(error).__name__
            refused = isinstance(error, PermissionError) or error.args[:1] == (errno.EROFS,)
            kind = StoreRefused if refused else StoreError
            raise kind(f"cannot {doing} the store: {masked(why, {})}") from None

    def keep(self, artifact: Artifact, verify: bool = False) -> None:
        """Also replaces a damaged copy. Raises FileChanged if it is too late for that."""
        name, whole = f"{REFERENCES}/{artifact.sha256}", False
        with self._opened("write to") as (system, top), contextlib.suppress(FileNotFoundError):
            system.invalidate_cache()
            whole = system.info(top + name)["size"] == artifact.size
            if whole and name not in self._verified:
                if not verify and artifact.size > _ALWAYS_VERIFIED:
                    return
                whole = False
                with system.open(top + name) as file:
                    whole = hashlib.file_digest(file, "sha256").hexdigest() == artifact.sha256
        if not whole:
            self.put(name, artifact)
        self._verified.add(name)

    def fetch(self, sha256: str, target: Path) -> bool:
        """Whether the store has a file of that name."""
        with self._opened("read") as (system, top), contextlib.suppress(FileNotFoundError):
            with system.open(f"{top}{REFERENCES}/{sha256}") as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            return True
        return False

    def put(self, name: str, artifact: Artifact) -> None:
        artifact.check()
        with self._opened("write to") as (system, top):
            protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
            if _BUCKETS.isdisjoint(protocols):
                system.makedirs(top + name.rpartition("/")[0], exist_ok=True)
            if self.is_in_project and not system.exists(f"{top}.gitignore"):
                system.pipe_file(f"{top}.gitignore", b"*\n")
            part = f"{top}{name}.{secrets.token_hex(4)}.part"
            try:
                with system.open(part, "wb") as target:
                    written = 0
                    for chunk in artifact.chunks():
                        target.write(chunk)
                        written += len(chunk)
                if written != artifact.size:
                    raise FileChanged(f"{artifact.name} changed while it was being stored")
                system.mv(part, top + name)
            except BaseException:
                with contextlib.suppress(Exception):
                    system.rm_file(part)
                raise

    def names(self, folder: str) -> list[str]:
        """Those of all files under a folder, in order."""
        return sorted(name for names in self.folders(folder) for name in names)

    def folders(self, folder: str) -> Iterator[list[str]]:
        """The files of a folder, and then of each under it. fsspec's own walk hides errors."""
        entries = []
        with self._opened("read") as (system, top), contextlib.suppress(FileNotFoundError):
            system.invalidate_cache()
            entries = system.ls(top + folder, detail=True)
        kinds = {own["name"].removeprefix(top).rstrip("/"): own["type"] for own in entries}
        yield sorted(name for name, kind in kinds.items() if kind != "directory")
        for name in sorted(kinds):
            if kinds[name] == "directory" and len(name) > len(folder):
                yield from self.folders(name)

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

    def modified(self, name: str) -> datetime | None:
        """None if the file is gone, or if this kind of store keeps no times."""
        unknown = contextlib.suppress(NotImplementedError, FileNotFoundError)
        with self._opened("read") as (system, top), unknown:
            moment: datetime = system.modified(top + name)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return None

    def remove(self, name: str) -> None:
        with self._opened("write to") as (system, top), contextlib.suppress(FileNotFoundError):
            system.rm_file(top + name)
