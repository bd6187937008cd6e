"""Wheels for another platform, fetched on the host from the user's own package index."""

import configparser
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from pytest_edgeperf.contract.plans import Packages
from pytest_edgeperf.install.platforms import Platform
from pytest_edgeperf.masking import masked

_TIMEOUT = 1800
# Each of pip's settings, and the variable that tells uv the same.
_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
}


class NoWheels(Exception):
    """What the installer said."""


def unpack(packages: Packages, platform: Platform, folder: Path) -> None:
    """The first requirement is the runtime. The others are as they were when that was released."""
    if platform.bits == 32:
        tags = [f"--platform={tag}" for tag in platform.for_pip]
        pip = ["tool", "run", "--python", sys.executable, "pip", "install", "--no-deps", *tags]
        _uv([*pip, *_common(platform), f"--target={folder}", packages.requirements[0]], platform)
        return
    flags = [f"--target={folder}", *["--no-deps"] * (not packages.with_dependencies)]
    dates = _release_dates(packages.requirements[0], platform) if packages.with_dependencies else []
    too_new: list[str] = []
    while True:
        try:
            words = [*flags, *dates, *packages.requirements, *too_new]
            _uv(["pip", "install", *_for(platform), *words], platform)
        except NoWheels:
            if not dates:
                raise
            # What it needs may have got its wheel for this platform later.
            dates = []
            continue
        if not (unfit := _unfit(folder, platform)):
            return
        too_new += unfit
        shutil.rmtree(folder)


def newest(requirement: str, platform: Platform, scratch: Path) -> str:
    """The newest version within a range that has a wheel for the platform."""
    unpack(Packages([requirement], with_dependencies=False), platform, scratch)
    return next(scratch.glob("*.dist-info")).stem.rpartition("-")[2]


def _release_dates(requirement: str, platform: Platform) -> list[str]:
    """The flag that leaves out all that is newer. Not every index tells the dates."""
    words = ["pip", "compile", "-", "--no-deps", "--format=pylock.toml", *_for(platform)]
    lock = tomllib.loads(_uv(words, platform, requirement))
    wheels = [wheel for package in lock["packages"] for wheel in package.get("wheels", ())]
    times = [wheel["upload-time"] for wheel in wheels if "upload-time" in wheel]
    return [f"--exclude-newer={(max(times) + timedelta(days=1)).isoformat()}"] if times else []


def _unfit(folder: Path, platform: Platform) -> list[str]:
    """Requirements that rule out each wheel that needs a newer glibc."""
    infos = folder.glob("*.dist-info")
    unfit = (info for info in infos if not platform.takes((info / "WHEEL").read_text("utf-8")))
    return ["<".join(info.stem.rsplit("-", 1)) for info in unfit]


def _common(platform: Platform) -> list[str]:
    return ["--quiet", "--only-binary=:all:", f"--python-version={platform.python}"]


def _for(platform: Platform) -> list[str]:
    return [
        *_common(platform),
        f"--python={sys.executable}",
        f"--python-platform={platform.for_uv}",
    ]


def _uv(words: Sequence[str], platform: Platform, stdin: str = "") -> str:
    from uv import find_uv_bin

    # Unless it is told otherwise, uv takes any Mac for macOS 13.
    macos = {"MACOSX_DEPLOYMENT_TARGET": platform.macos} if platform.macos else {}
    try:
        done = subprocess.run(
            [find_uv_bin(), *words],
            input=stdin,
            env=_pip_settings() | dict(os.environ) | macos,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise NoWheels(f"uv did not finish in {_TIMEOUT} s") from None
    if done.returncode:
        raise NoWheels(masked(done.stderr.strip(), {}) or "uv failed")
    return done.stdout


def _pip_settings() -> dict[str, str]:
    """uv reads none of them by itself. As variables, their passwords stay off command lines."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(_pip_files(), "utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise NoWheels(f"pip's configuration cannot be read ({type(error).__name__})") from None
    settings = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        for key, value in (parser.items(section) if parser.has_section(section) else ())
    }
    found: dict[str, str] = {}
    for key, variable in _FROM_PIP.items():
        if value := os.getenv(f"PIP_{key.upper().replace('-', '_')}") or settings.get(key):
            several = value.split() if key.endswith(("url", "links", "host")) else [value]
            # pip passes over a folder that is not there, and uv stops at it.
            several = [
                own for own in several if re.match(r"\w+://|[\w.:-]+$", own) or os.path.exists(own)
            ]
            found |= (
                {variable: ("," if key == "find-links" else " ").join(several)} if several else {}
            )
    # Like pip, look in every index.
    return (
        found | {"UV_INDEX_STRATEGY": "unsafe-best-match"}
        if "UV_EXTRA_INDEX_URL" in found
        else found
    )


def _pip_files() -> list[Path]:
    """Where pip looks, on any system. A later file overrides an earlier one."""
    if (named := os.getenv("PIP_CONFIG_FILE")) == os.devnull:
        return []
    home, support = Path.home(), "Library/Application Support"
    system = [*os.getenv("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep), f"/{support}"]
    user = [home / support, os.getenv("XDG_CONFIG_HOME") or home / ".config"]
    folders = [Path(own, "pip") for own in (*system, os.getenv("PROGRAMDATA")) if own]
    folders += [Path("/etc"), home / ".pip", home / "pip"]
    folders += [
        *(Path(own, "pip") for own in (*user, os.getenv("APPDATA")) if own),
        Path(sys.prefix),
    ]
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    return [folder / name for folder in folders] + ([Path(named)] if named else [])
