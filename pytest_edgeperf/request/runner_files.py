"""A native tool and its libraries, out of the folder or release archive that they came in."""

import functools
import io
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError

MAX_UNPACKED_BYTES = 4 * 2**30
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|xz|bz2))$")
_LIBRARY = re.compile(r"\.so(\.\d+)*$")


def runner_files(path: Path, program: str) -> tuple[Artifact, tuple[Artifact, ...]]:
    """Return the tool and its libraries. `path` is the tool itself, a folder or an archive."""
    if path.is_dir():
        folder = path
    elif _ARCHIVE.search(path.name):
        folder = Path(_unpacked(Artifact.from_path(path), path).name)
    else:
        return Artifact.from_path(path), ()
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    programs = [file for file in files if file.name.endswith(program)]
    if len(programs) != 1:
        found = ", ".join(str(file.relative_to(folder)) for file in programs) or "none"
        raise UsageError(f"{path.name} must hold exactly one {program}, and has {found}")
    libraries = [Artifact.from_path(file) for file in files if _LIBRARY.search(file.name)]
    return Artifact.from_path(programs[0]), tuple(dict.fromkeys(libraries))


@functools.cache
def _unpacked(content: Artifact, path: Path) -> tempfile.TemporaryDirectory[str]:
    """Unpack an archive once for each `content`, into a folder that lasts until Python exits."""
    folder = tempfile.TemporaryDirectory(prefix="edgeperf-")
    try:
        if path.suffix == ".zip":
            _unpack_zip(path, Path(folder.name))
        else:
            _unpack_tar(path, Path(folder.name))
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"cannot unpack {path.name}: {error}") from error
    return folder


def _unpack_zip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        archive.extractall(folder)


def _unpack_tar(path: Path, folder: Path) -> None:
    """Write each file of the archive, and a copy for each link, so that none leads outside."""
    # tarfile's own filter="data" is missing from Debian 12's Python.
    size = 0
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            try:
                source = archive.extractfile(member)
            except (KeyError, RecursionError):
                raise tarfile.TarError(f"{member.name} links to no file in the archive") from None
            if source is None:
                continue
            # The member's own size is 0 for a link. This seek reads nothing.
            size += source.seek(0, io.SEEK_END)
            _check_size(path, size)
            source.seek(0)
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as copy:
                shutil.copyfileobj(source, copy)


def _check_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise UsageError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")
