"""The store: files that are written whole, in a folder or behind any fsspec URL."""

import contextlib
import errno
import functools
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from pytest_edgeperf.artifact import Artifact, FileChanged
from pytest_edgeperf.defaults import STORE
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.masking import masked

#: The folder of the files that comparisons run again. Each is named for its SHA-256.
REFERENCES = "references"
# These have no folders, and asking for one would make a bucket of a mistyped name.
_BUCKET_PROTOCOLS = {"s3", "gs", "gcs", "abfs", "az"}
# A file up to this size is read back whenever a run relies on it, and a larger one by an update.
_ALWAYS_VERIFIED_BYTES = 100_000_000
_FILES_READ_AT_ONCE = 32


class StoreError(UsageError):
    """The store cannot be read or written to."""


class StoreRefused(StoreError):
    """This user may not do that, as in a store that is read-only."""


class _Location(NamedTuple):
    """Where a store is."""

    #: An fsspec file system.
    system: Any
    #: What comes before a name to make its path. It ends in a slash, unless it is empty.
    top: str


class Store:
    """Files by name, which is a path from the store's top.

    A file is whole or absent, so writers need no lock. Any method may raise StoreError.

    Args:
        url: An fsspec URL, or the path of a folder.
        root: The folder at which a relative path starts.
    """

    def __init__(self, url: str, root: Path) -> None:
        if "://" in url:
            self.url = url
        else:
            self.url = str(root / Path(url).expanduser())
        #: Whether it is the default folder, which is kept out of git.
        self.is_in_project = url == STORE
        #: The names of the files that this process has read back or written.
        self._verified: set[str] = set()

    def keep(self, artifact: Artifact, verify: bool = False) -> None:
        """Store a reference's file, unless a sound copy is there.

        A large copy is judged by its size alone, unless `verify` is set. Raise FileChanged if a
        copy is needed and the file is no longer what was hashed.
        """
        name = f"{REFERENCES}/{artifact.sha256}"
        if not self._has_sound_copy(name, artifact, verify):
            self.put(name, artifact)
            self._verified.add(name)

    def readable_in_place(self, sha256: str) -> Path | None:
        """Return the path of a reference's file, if the store is a folder that has it."""
        if "://" in self.url:
            return None
        path = Path(self.url, REFERENCES, sha256)
        return path if os.access(path, os.R_OK) else None

    def fetch(self, sha256: str, target: Path) -> bool:
        """Copy a reference's file to `target`, and return whether the store has it."""
        with self._access("read") as (system, top):
            path = f"{top}{REFERENCES}/{sha256}"
            try:
                with system.open(path) as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
            except FileNotFoundError:
                return False
        return True

    def put(self, name: str, artifact: Artifact) -> None:
        """Write a file under a name. Raise FileChanged if it is no longer what was hashed."""
        artifact.check()
        with self._access("write to") as (system, top):
            if _has_folders(system):
                folder = name.rpartition("/")[0]
                system.makedirs(top + folder, exist_ok=True)
            if self.is_in_project and not system.exists(f"{top}.gitignore"):
                system.pipe_file(f"{top}.gitignore", b"*\n")
            _write_whole(system, top + name, artifact)

    def names(self, folder: str) -> list[str]:
        """List the names of all files under a folder, in order."""
        names = []
        for names_in_folder in self.folders(folder):
            names += names_in_folder
        return sorted(names)

    def folders(self, folder: str) -> Iterator[list[str]]:
        """Yield the sorted names of a folder's files, and then those of each folder under it."""
        # fsspec's own walk hides errors.
        with self._access("read") as (system, top):
            try:
                system.invalidate_cache()
                entries = system.ls(top + folder, detail=True)
            except FileNotFoundError:
                entries = []
        kinds = {entry["name"].removeprefix(top).rstrip("/"): entry["type"] for entry in entries}
        files = []
        subfolders = []
        for name, kind in sorted(kinds.items()):
            if kind != "directory":
                files.append(name)
            # Some kinds of store list the folder itself too.
            elif len(name) > len(folder):
                subfolders.append(name)
        yield files
        for subfolder in subfolders:
            yield from self.folders(subfolder)

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each name with its content, but for a file that was pruned since it was listed."""
        for start in range(0, len(names), _FILES_READ_AT_ONCE):
            yield from self._read_at_once(names[start : start + _FILES_READ_AT_ONCE])

    def modified(self, name: str) -> datetime | None:
        """Return when a file was written, or None if it is gone or the store keeps no times."""
        with self._access("read") as (system, top):
            try:
                moment: datetime = system.modified(top + name)
            except (NotImplementedError, FileNotFoundError):
                return None
            if moment.tzinfo is None:
                return moment.replace(tzinfo=UTC)
            return moment

    def remove(self, name: str) -> None:
        """Remove a file, if it is there."""
        with self._access("write to") as (system, top), contextlib.suppress(FileNotFoundError):
            system.rm_file(top + name)

    @functools.cached_property
    def _location(self) -> _Location:
        import fsspec

        system, path = fsspec.url_to_fs(self.url)
        top = f"{path.rstrip('/')}/" if path else ""
        return _Location(system, top)

    @contextlib.contextmanager
    def _access(self, action: str) -> Iterator[_Location]:
        """Give the store's location, and turn the block's errors into "cannot ACTION the store"."""
        try:
            yield self._location
        except FileChanged:
            raise
        # Each kind of file system has exceptions of its own.
        except Exception as error:
            why = getattr(error, "strerror", None) or str(error) or type(error).__name__
            message = f"cannot {action} the store: {masked(why, {})}"
            is_read_only = error.args[:1] == (errno.EROFS,)
            if is_read_only or isinstance(error, PermissionError):
                raise StoreRefused(message) from None
            raise StoreError(message) from None

    def _has_sound_copy(self, name: str, artifact: Artifact, verify: bool) -> bool:
        with self._access("write to") as (system, top):
            try:
                system.invalidate_cache()
                if system.info(top + name)["size"] != artifact.size:
                    return False
                if name in self._verified:
                    return True
                if artifact.size > _ALWAYS_VERIFIED_BYTES and not verify:
                    return True
                with system.open(top + name) as file:
                    stored_sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            except FileNotFoundError:
                return False
        if stored_sha256 != artifact.sha256:
            return False
        self._verified.add(name)
        return True

    def _read_at_once(self, names: Sequence[str]) -> list[tuple[str, bytes]]:
        files = []
        with self._access("read") as (system, top):
            paths = [top + name for name in names]
            answers = system.cat_ranges(paths, None, None, on_error="return")
            for name, content_or_error in zip(names, answers, strict=True):
                if isinstance(content_or_error, bytes):
                    files.append((name, content_or_error))
                elif not isinstance(content_or_error, FileNotFoundError):
                    raise content_or_error
        return files


def _has_folders(system: Any) -> bool:
    if isinstance(system.protocol, str):
        return system.protocol not in _BUCKET_PROTOCOLS
    return _BUCKET_PROTOCOLS.isdisjoint(system.protocol)


def _write_whole(system: Any, path: str, artifact: Artifact) -> None:
    """Write a file under a name of its own, and move it to `path` only once it is whole."""
    unfinished = f"{path}.{secrets.token_hex(4)}.part"
    try:
        written = 0
        with system.open(unfinished, "wb") as target:
            for chunk in artifact.chunks():
                target.write(chunk)
                written += len(chunk)
        if written != artifact.size:
            raise FileChanged(f"{artifact.name} changed while it was being stored")
        system.mv(unfinished, path)
    except BaseException:
        with contextlib.suppress(Exception):
            system.rm_file(unfinished)
        raise
