"""Files known by their content."""

import hashlib
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from pytest_edgeperf.errors import UsageError


@dataclass(frozen=True)
class Artifact:
    """A named file. Two are equal when name and content are, wherever they are kept."""

    name: str
    sha256: str
    size: int
    origin: Path | bytes = field(compare=False, repr=False)

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> Self:
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                return cls(name or path.name, digest, file.tell(), path)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Self:
        return cls(name, hashlib.sha256(data).hexdigest(), len(data), data)

    def open(self) -> BinaryIO:
        return self.origin.open("rb") if isinstance(self.origin, Path) else io.BytesIO(self.origin)
