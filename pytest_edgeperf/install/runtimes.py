"""Runtimes that the plugin installs: resolved on the host for the board, then sent there whole."""

import hashlib
import re
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.contract.plans import Packages, PythonRuntime
from pytest_edgeperf.errors import RunnerError, UsageError
from pytest_edgeperf.install.platforms import Platform, platform_of
from pytest_edgeperf.install.wheels import NoWheels, newest, unpack

Choice = Callable[[str], Packages] | None


def tree_key(board: Board, runtime: PythonRuntime, version: str, packages: Choice = None) -> str:
    """The name in the board's cache of this version, as it is installed for that board."""
    if not re.fullmatch(r"\d[\w.+!]*", version):
        raise UsageError(f'runtimes needs an exact version of {runtime.name}, such as "1.6.0"')
    installed = repr(((packages or runtime.packages)(version), platform_of(board)))
    return f"{runtime.name}-{version}-{hashlib.sha256(installed.encode()).hexdigest()[:12]}"


def install(board: Board, runtime: PythonRuntime, version: str, packages: Choice = None) -> str:
    """The folder on the board that holds this version, which is installed if it is not there."""
    key, platform = tree_key(board, runtime, version, packages), platform_of(board)
    if folder := board.need_shell().cache.find_tree(key):
        return folder
    title = f"{runtime.name} {version}"
    with board.progress.doing(f"installing {title}"), tempfile.TemporaryDirectory() as scratch:
        site, archive = Path(scratch, "site"), Path(scratch, f"{key}.tar")
        try:
            unpack((packages or runtime.packages)(version), platform, site)
        except NoWheels as complaint:
            other = installable(runtime, platform)
            advice = f"It can take {runtime.name} {other}." if other else none_for(runtime.name)
            raise RunnerError(
                f"cannot install {title} for {board.name} ({platform}). "
                f"{advice * (other != version)}\n{complaint}"
            ) from None
        with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
            # A board's clock may be behind, and a file from its future would seem changed.
            tar.add(site, ".", filter=_dated_1970)
        return board.need_shell().cache.deploy_tree(key, Artifact.from_path(archive))


def installable(runtime: PythonRuntime, platform: Platform) -> str | None:
    """The tested version, or else the newest before it that is supported and has a wheel."""
    name, _, tested = runtime.packages(runtime.tested_version).requirements[0].partition("==")
    oldest = getattr(runtime, "oldest_version", tested)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return newest(f"{name}>={oldest},<={tested}", platform, Path(scratch, "site"))
        except NoWheels:
            return None


def none_for(name: str) -> str:
    return (
        f"No supported version of {name} was found for it: install one on the board yourself and "
        "leave it out of runtimes, or pass a native runner=."
    )


def _dated_1970(member: tarfile.TarInfo) -> tarfile.TarInfo:
    # The top folder's time tells whether its upload was abandoned.
    member.mtime = member.mtime if member.name == "." else 1
    return member
