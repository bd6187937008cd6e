"""Files known by their content."""

import contextlib
import functools
import hashlib
import io
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from pytest_edgeperf.errors import UsageError

_CLOCK_TICK = 2.0
_LFS_POINTER = b"version https://git-lfs."


class FileChanged(UsageError):
    """A file is no longer what was hashed."""


def refuse_lfs_pointer(path: Path, head: bytes) -> None:
    if head.startswith(_LFS_POINTER):
        raise UsageError(
            f"{path} is a git LFS pointer, not the file itself: install git LFS and run "
            "git lfs pull. In GitHub Actions, give the checkout step lfs: true."
        )


@dataclass(frozen=True)
class Artifact:
    """A named file. Two are equal when name and content are, wherever they are kept."""

    name: str
    sha256: str
    size: int
    origin: Path | bytes = field(compare=False, repr=False)
    #: The file's status when it was hashed, if any later change would show in it.
    stamp: tuple[int, ...] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> Self:
        try:
            stat = path.stat()
            # A file that changed a moment ago may change again within the same tick of its clock.
            settled = time.time() - max(stat.st_mtime, stat.st_ctime) > _CLOCK_TICK
            stamp = _stamp(stat)
            digest, size = (_hash if settled else _hash.__wrapped__)(path, stamp)
            return cls(name or path.name, digest, size, path, stamp if settled else None)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Self:
        return cls(name, hashlib.sha256(data).hexdigest(), len(data), data)

    @property
    def intact(self) -> bool:
        """Whether its file still holds what was hashed. Only one that was touched is read."""
        with contextlib.suppress(UsageError):
            path = self.origin
            return not isinstance(path, Path) or self.from_path(path).sha256 == self.sha256
        return False

    def check(self) -> None:
        if not self.intact:
            raise FileChanged(
                f"{self.name} was changed or removed while it was in use. Give each model a path "
                "of its own."
            )

    def open(self) -> BinaryIO:
        self.check()
        return self._open()

    def _open(self) -> BinaryIO:
        return self.origin.open("rb") if isinstance(self.origin, Path) else io.BytesIO(self.origin)

    def chunks(self) -> Iterator[bytes]:
        """The content, less its last chunk if it is no longer what was hashed."""
        digest, previous = hashlib.sha256(), b""
        with self._open() as file:

            def untouched() -> bool:
                return self.stamp is not None and self.stamp == _stamp(os.fstat(file.fileno()))

            trusted = untouched()
            for chunk in iter(lambda: file.read(1 << 18), b""):
                yield previous
                previous = chunk
                digest.update(b"" if trusted else chunk)
            if untouched() if trusted else digest.hexdigest() == self.sha256:
                yield previous

    def save_in(self, folder: Path) -> None:
        with self.open() as source, (folder / self.name).open("wb") as target:
            shutil.copyfileobj(source, target)


def _stamp(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@functools.lru_cache(maxsize=1024)
def _hash(path: Path, stamp: tuple[int, ...]) -> tuple[str, int]:
    with path.open("rb") as file:
        refuse_lfs_pointer(path, file.peek(100))
        return hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
