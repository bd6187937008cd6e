"""Fetches wheels for another platform, on the host, from the user's own package index."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from pytest_edgeperf.contract.plans import Packages
from pytest_edgeperf.install.pip_settings import UnreadableSettings, uv_variables
from pytest_edgeperf.install.platforms import Platform
from pytest_edgeperf.masking import masked

_TIMEOUT_SECONDS = 1800


class NoWheels(Exception):
    """The wheels could not be fetched. The message is what the installer said."""


def unpack(packages: Packages, platform: Platform, folder: Path) -> None:
    """Unpack the wheels of `packages` for `platform` into `folder`, or raise NoWheels.

    The first requirement is the runtime. The others are as they were when that was released.
    """
    runtime = packages.requirements[0]
    if platform.bits == 32:
        _unpack_with_pip(runtime, platform, folder)
        return

    install = ["pip", "install", *_uv_flags(platform), f"--target={folder}"]
    date_flags = []
    if packages.with_dependencies:
        date_flags = _flags_excluding_newer(runtime, platform)
    else:
        install.append("--no-deps")

    requirements = list(packages.requirements)
    while True:
        try:
            run_uv([*install, *date_flags, *requirements], platform)
        except NoWheels:
            if not date_flags:
                raise
            # What the runtime needs may have got its wheel for this platform later.
            date_flags = []
            continue
        older_versions = _requirements_excluding_unfit(folder, platform)
        if not older_versions:
            return
        requirements += older_versions
        shutil.rmtree(folder)


def newest(requirement: str, platform: Platform, scratch: Path) -> str:
    """Return the newest version that meets `requirement` and has a wheel for `platform`.

    That wheel is unpacked into the folder `scratch`.
    """
    unpack(Packages([requirement], with_dependencies=False), platform, scratch)
    dist_info = next(scratch.glob("*.dist-info"))
    return dist_info.stem.rpartition("-")[2]


def _unpack_with_pip(requirement: str, platform: Platform, folder: Path) -> None:
    """Unpack one wheel without its dependencies, for a platform that uv has no name for."""
    command = ["tool", "run", "--python", sys.executable, "pip", "install", "--no-deps"]
    command += [f"--platform={tag}" for tag in platform.for_pip]
    command += [*_shared_flags(platform), f"--target={folder}", requirement]
    run_uv(command, platform)


def _flags_excluding_newer(requirement: str, platform: Platform) -> list[str]:
    """Return the flag that leaves out all that was released over a day after `requirement`.

    There is no flag if the index does not tell the dates.
    """
    command = ["pip", "compile", "-", "--no-deps", "--format=pylock.toml", *_uv_flags(platform)]
    lock = tomllib.loads(run_uv(command, platform, stdin=requirement))
    upload_times = []
    for package in lock["packages"]:
        for wheel in package.get("wheels", ()):
            if "upload-time" in wheel:
                upload_times.append(wheel["upload-time"])
    if not upload_times:
        return []
    cutoff = max(upload_times) + timedelta(days=1)
    return [f"--exclude-newer={cutoff.isoformat()}"]


def _requirements_excluding_unfit(folder: Path, platform: Platform) -> list[str]:
    """Return requirements that rule out each wheel in `folder` that needs a newer glibc."""
    requirements = []
    for dist_info in folder.glob("*.dist-info"):
        tags = (dist_info / "WHEEL").read_text("utf-8")
        if not platform.takes(tags):
            name, _, version = dist_info.stem.rpartition("-")
            requirements.append(f"{name}<{version}")
    return requirements


def _shared_flags(platform: Platform) -> list[str]:
    """Return the flags that both pip and uv take."""
    return ["--quiet", "--only-binary=:all:", f"--python-version={platform.python}"]


def _uv_flags(platform: Platform) -> list[str]:
    """Return the flags that make uv choose wheels for the platform."""
    return [
        *_shared_flags(platform),
        f"--python={sys.executable}",
        f"--python-platform={platform.for_uv}",
    ]


def run_uv(arguments: Sequence[str], platform: Platform | None = None, stdin: str = "") -> str:
    """Run uv and return its standard output, or raise NoWheels if it fails."""
    from uv import find_uv_bin

    try:
        process = subprocess.run(
            [find_uv_bin(), *arguments],
            input=stdin,
            env=_uv_environment(platform),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NoWheels(f"uv did not finish in {_TIMEOUT_SECONDS} s") from None
    if process.returncode != 0:
        complaint = masked(process.stderr.strip(), {})
        raise NoWheels(complaint or f"uv ended with status {process.returncode}")
    return process.stdout


def _uv_environment(platform: Platform | None) -> dict[str, str]:
    """Return this process's environment, with pip's settings where it sets none for uv."""
    try:
        environment = uv_variables()
    except UnreadableSettings as error:
        raise NoWheels(str(error)) from None
    environment.update(os.environ)
    if platform and platform.macos:
        # Unless it is told otherwise, uv takes any Mac for macOS 13.
        environment["MACOSX_DEPLOYMENT_TARGET"] = platform.macos
    return environment
