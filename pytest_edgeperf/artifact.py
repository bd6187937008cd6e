"""Files known by their content."""

import functools
import hashlib
import io
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from pytest_edgeperf.errors import UsageError

#: The coarsest step, in seconds, in which a file system keeps a file's times.
_CLOCK_TICK = 2.0
_CHUNK_BYTES = 256 * 1024
_LFS_POINTER = b"version https://git-lfs."


class FileChanged(UsageError):
    """A file is no longer what was hashed."""


def refuse_lfs_pointer(path: Path, head: bytes) -> None:
    """Raise UsageError if `head`, the start of the file at `path`, is that of an LFS pointer."""
    if head.startswith(_LFS_POINTER):
        raise UsageError(
            f"{path} is a git LFS pointer, not the file itself: install git LFS and run "
            "git lfs pull. In GitHub Actions, give the checkout step lfs: true."
        )


class _Stamp(NamedTuple):
    """The parts of a file's status that change when the file is written to or replaced."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, stat: os.stat_result) -> Self:
        return cls(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@dataclass(frozen=True)
class Artifact:
    """A named file. Two are equal when name and content are, wherever they are kept."""

    name: str
    sha256: str
    size: int
    #: Where the file is, or the content itself.
    origin: Path | bytes = field(compare=False, repr=False)
    #: The file's status when it was hashed, if any later change would show in it.
    stamp: _Stamp | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> Self:
        """Hash a file on the host. Raise UsageError if it cannot be read.

        Args:
            path: The file.
            name: What to call it, if not by the last part of its path.
        """
        try:
            stat = path.stat()
            age = time.time() - max(stat.st_mtime, stat.st_ctime)
            if age > _CLOCK_TICK:
                stamp = _Stamp.of(stat)
                sha256, size = _hash(path, stamp)
            else:
                # A file that changed a moment ago may change again within the same tick of its
                # clock, and its status would not show that.
                stamp = None
                sha256, size = _read_and_hash(path)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        return cls(name or path.name, sha256, size, path, stamp)

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Self:
        """Make a file that is kept in memory.

        Args:
            name: What to call it.
            data: Its content.
        """
        return cls(name, hashlib.sha256(data).hexdigest(), len(data), data)

    @property
    def intact(self) -> bool:
        """Whether its file still holds what was hashed. Only one that was touched is read."""
        if not isinstance(self.origin, Path):
            return True
        try:
            current = self.from_path(self.origin)
        except UsageError:
            return False
        return current.sha256 == self.sha256

    def check(self) -> None:
        """Raise FileChanged if its file no longer holds what was hashed."""
        if not self.intact:
            raise FileChanged(
                f"{self.name} was changed or removed while it was in use. Give each model a path "
                "of its own."
            )

    def open(self) -> BinaryIO:
        """Open the content for reading. Raise FileChanged if it is no longer what was hashed."""
        self.check()
        return self._open_unchecked()

    def chunks(self) -> Iterator[bytes]:
        """Yield the content, less its last chunk if it is no longer what was hashed."""
        digest = hashlib.sha256()
        held_back = b""
        with self._open_unchecked() as file:
            # A stamp that holds before and after the reading spares hashing the file again.
            trusts_stamp = self._has_same_stamp(file)
            while chunk := file.read(_CHUNK_BYTES):
                yield held_back
                held_back = chunk
                if not trusts_stamp:
                    digest.update(chunk)
            if trusts_stamp:
                unchanged = self._has_same_stamp(file)
            else:
                unchanged = digest.hexdigest() == self.sha256
            if unchanged:
                yield held_back

    def save_in(self, folder: Path) -> None:
        """Write a copy under its own name.

        Args:
            folder: An existing folder on the host.
        """
        with self.open() as source, (folder / self.name).open("wb") as target:
            shutil.copyfileobj(source, target)

    def _open_unchecked(self) -> BinaryIO:
        if isinstance(self.origin, Path):
            return self.origin.open("rb")
        return io.BytesIO(self.origin)

    def _has_same_stamp(self, file: BinaryIO) -> bool:
        if self.stamp is None:
            return False
        return self.stamp == _Stamp.of(os.fstat(file.fileno()))


def _read_and_hash(path: Path) -> tuple[str, int]:
    """Return a file's SHA-256 and its size."""
    with path.open("rb") as file:
        refuse_lfs_pointer(path, file.peek(len(_LFS_POINTER)))
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return sha256, file.tell()


@functools.lru_cache(maxsize=1024)
def _hash(path: Path, stamp: _Stamp) -> tuple[str, int]:
    """Return a file's SHA-256 and its size, reading it only once for each stamp."""
    return _read_and_hash(path)
