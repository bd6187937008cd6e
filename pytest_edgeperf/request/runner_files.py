"""A native tool and its libraries, out of the folder or release archive that they came in."""

import functools
import re
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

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

    def check_size(size: int) -> None:
        if size > MAX_UNPACKED_BYTES:
            raise UsageError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")

    folder = tempfile.TemporaryDirectory(prefix="edgeperf-")
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as bundle:
                check_size(sum(entry.file_size for entry in bundle.infolist()))
                bundle.extractall(folder.name)
        else:
            with tarfile.open(path) as tar:
                size = 0
                for member in tar:
                    size += member.size
                    check_size(size)
                    tar.extract(member, folder.name, filter="data")
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"cannot unpack {path.name}: {error}") from error
    return folder
