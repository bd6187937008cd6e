"""Runtimes that the plugin installs: resolved on the host for the board, then sent there whole."""

import hashlib
import json
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
import weakref
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.errors import RunnerError, UsageError
from pytest_edgeperf.masking import masked
from pytest_edgeperf.measure.plans import PythonRuntime

_PROBE = """
import json, os, struct, sys
glibc = 'CS_GNU_LIBC_VERSION'
libc = glibc in os.confstr_names and os.confstr(glibc)
print(json.dumps(['%d.%d' % sys.version_info[:2], struct.calcsize('P'), libc]))
"""
# The glibc 2.x versions that uv has a name for.
_MANYLINUX = (17, 28, *range(31, 41))
_INSTALL_TIMEOUT = 1800
_TARGETS: weakref.WeakKeyDictionary[Board, tuple[str, str]] = weakref.WeakKeyDictionary()


def tree_key(board: Board, runtime: PythonRuntime, version: str) -> str:
    """The name in the board's cache of this version, as it is installed for that board."""
    if not re.fullmatch(r"\d[\w.+!]*", version):
        raise UsageError(f'runtimes needs an exact version of {runtime.name}, such as "1.6.0"')
    if board not in _TARGETS:
        _TARGETS[board] = _target(board)
    installed = repr((runtime.packages(version), *_TARGETS[board]))
    return f"{runtime.name}-{version}-{hashlib.sha256(installed.encode()).hexdigest()[:12]}"


def install(board: Board, runtime: PythonRuntime, version: str) -> str:
    """The folder on the board that holds this version, which is installed if it is not there."""
    key, packages = tree_key(board, runtime, version), runtime.packages(version)
    python, platform = _TARGETS[board]
    if folder := board.cache.find_tree(key):
        return folder
    title = f"{runtime.name} {version}"
    with board.progress.doing(f"installing {title}"), tempfile.TemporaryDirectory() as scratch:
        site, archive = Path(scratch, "site"), Path(scratch, f"{key}.tar")
        flags = ["--python-version", python, "--python-platform", platform, "--target", str(site)]
        flags += [] if packages.with_dependencies else ["--no-deps"]
        if complaint := _uv_install([*flags, *packages.requirements]):
            raise RunnerError(
                f"cannot install {title} for {board.name} (Python {python}, {platform}):\n"
                + complaint
            )
        with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
            # A board's clock may be behind, and a file from its future would seem changed.
            tar.add(site, ".", filter=_dated_1970)
        return board.cache.deploy_tree(key, Artifact.from_path(archive))


def _dated_1970(member: tarfile.TarInfo) -> tarfile.TarInfo:
    # The top folder's time tells whether its upload was abandoned.
    member.mtime = member.mtime if member.name == "." else 1
    return member


def no_python(board: Board) -> RunnerError:
    return RunnerError(
        f"{board.name} cannot run {board.python!r}: install Python there, or set python for it. "
        "A board without Python takes a native runner=."
    )


def _target(board: Board) -> tuple[str, str]:
    """The board's Python version and platform, as uv names them."""
    result = board.shell.run(shlex.join([board.python, "-Sc", _PROBE]), "describing its Python")
    if result.returncode:
        raise no_python(board)
    python, pointer_size, libc = json.loads(result.stdout.splitlines()[-1])
    machine = board.info.machine.replace("arm64", "aarch64")
    if pointer_size != 8:
        raise RunnerError(
            f"the Python of {board.name} is 32-bit, and runtimes publish no wheels for that: "
            "build the runtime on the board and leave runtimes out of its settings"
        )
    if board.info.system == "Darwin":
        return python, f"{machine}-apple-darwin"
    if not libc:
        return python, f"{machine}-unknown-linux-musl"
    minor = int(libc.split(".")[1])
    known = max((each for each in _MANYLINUX if each <= minor), default=minor)
    return python, f"{machine}-manylinux_2_{known}"


def _uv_install(arguments: list[str]) -> str | None:
    """What uv complained of, if it failed."""
    from uv import find_uv_bin

    argv = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
    try:
        done = subprocess.run(
            [*argv, "--only-binary", ":all:", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_INSTALL_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        return f"uv did not finish in {_INSTALL_TIMEOUT} s"
    return masked(done.stderr.strip(), {}) or "uv failed" if done.returncode else None
