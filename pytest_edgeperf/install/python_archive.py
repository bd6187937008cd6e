"""The managed Python as one compressed file, which is made once and kept on the host."""

import hashlib
import json
import os
import struct
import sys
import tarfile
import tempfile
from dataclasses import asdict
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.atomic import replacing
from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.install.python_builds import LEFT_OUT, Build
from pytest_edgeperf.install.wheels import NoWheels, run_uv

CACHE_VARIABLE = "EDGEPERF_CACHE_DIR"
CHANNEL_VARIABLE = "EDGEPERF_CONDA_CHANNEL"
# Its interface still changes from one release to the next.
_RATTLER = "py-rattler==0.30.0"
_COMPRESSION_LEVEL = 6
_SUFFIX = ".tar.gz"
_ELF_MAGIC = b"\x7fELF"
# Of a 64-bit ELF header: where the table of segments is, the size of an entry, and their number.
_TABLE_OF_SEGMENTS = struct.Struct("<32xQ14xHH")
# Of an entry of that table: where the segment is in the file, and its size there.
_SEGMENT = struct.Struct("<8xQ16xQ")
# The bytes of the header that tell of the table of sections.
_TABLE_OF_SECTIONS = (slice(40, 48), slice(60, 64))


def key_of(build: Build) -> str:
    """Return the name of a build in the caches of the host and of a board."""
    digest = hashlib.sha256(repr((build, LEFT_OUT)).encode()).hexdigest()[:12]
    return f"python-{build.python}-{digest}"


def archive_of(build: Build) -> Artifact:
    """Return a build as a gzipped tar file. It is fetched unless the host has it, undamaged."""
    key = key_of(build)
    folder = _cache_folder()
    for path in folder.glob(f"{key}.*{_SUFFIX}"):
        kept = Artifact.from_path(path, key + _SUFFIX)
        if kept.sha256 in path.name:
            return kept
    with tempfile.TemporaryDirectory(prefix="edgeperf-") as scratch:
        files = Path(scratch, "python")
        _fetch(build, Path(scratch), files)
        for file_path in filter(Path.is_file, files.rglob("*")):
            _drop_debugging_data(file_path)
        packed = _packed(files)
        path = folder / f"{key}.{packed.sha256}{_SUFFIX}"
        with replacing(path) as file:
            file.writelines(packed.chunks())
    return Artifact.from_path(path, key + _SUFFIX)


def _cache_folder() -> Path:
    if named := os.getenv(CACHE_VARIABLE):
        return Path(named)
    return Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "pytest-edgeperf")


def _fetch(build: Build, downloads: Path, target: Path) -> None:
    job = {
        "channel": os.getenv(CHANNEL_VARIABLE) or "conda-forge",
        "packages": [asdict(package) for package in build.packages],
        "left_out": LEFT_OUT,
        "downloads": str(downloads),
        "target": str(target),
    }
    program = str(Path(__file__).with_name("conda_files.py"))
    in_own_environment = ["run", "--quiet", "--no-project", "--isolated", f"--with={_RATTLER}"]
    arguments = [*in_own_environment, f"--python={sys.executable}", "python", "-P", program]
    try:
        run_uv(arguments, stdin=json.dumps(job))
    except NoWheels as complaint:
        raise RunnerError(
            "cannot fetch the managed Python from conda-forge. To use a mirror, set "
            f"{CHANNEL_VARIABLE} to the URL of its channel.\n{complaint}"
        ) from None


def _drop_debugging_data(path: Path) -> None:
    """Cut a binary after the last byte that is loaded, if most of it comes after that."""
    data = bytearray(path.read_bytes())
    if not data.startswith(_ELF_MAGIC):
        return
    start, entry_size, count = _TABLE_OF_SEGMENTS.unpack_from(data)
    segments = [_SEGMENT.unpack_from(data, start + index * entry_size) for index in range(count)]
    end = max(offset + size for offset, size in segments)
    if 2 * end < len(data):
        for field in _TABLE_OF_SECTIONS:
            data[field] = bytes(field.stop - field.start)
        path.write_bytes(data[:end])


def _packed(folder: Path) -> Artifact:
    path = folder.with_name(folder.name + _SUFFIX)
    with tarfile.open(
        path, "w:gz", compresslevel=_COMPRESSION_LEVEL, format=tarfile.GNU_FORMAT
    ) as tar:
        tar.add(folder, ".", filter=_as_on_board)
    return Artifact.from_path(path)


def _as_on_board(member: tarfile.TarInfo) -> tarfile.TarInfo:
    # Windows keeps no such modes, and a board's clock may be behind.
    member.mode = 0o755
    member.mtime = 1
    return member
