"""What identifies the runtime that ran."""

from __future__ import annotations

import ctypes
import os
import re
from typing import TYPE_CHECKING, Any

from .protocol import Refusal

if TYPE_CHECKING:
    from .protocol import Driver


def installed_version(module_folder: str, distribution: str) -> str:
    """A package's version from the name of its metadata, which importlib takes long to find."""
    prefix = distribution.replace("-", "_") + "-"
    for entry in os.listdir(os.path.dirname(module_folder)):
        if entry.startswith(prefix) and entry.endswith(("-info", ".egg")):
            return os.path.splitext(entry)[0].split("-")[1]
    return "unknown"


def loaded_from(folder: str) -> list[str]:
    """The shared libraries under `folder` that this process has loaded."""
    return [path for path in loaded() if path.startswith(os.path.realpath(folder) + os.sep)]


def loaded() -> list[str]:
    if not os.path.exists("/proc/self/maps"):
        return _loaded_on_macos()
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        rows = [line.rstrip("\n").split(None, 5) for line in maps]
    paths = {row[5] for row in rows if len(row) == 6 and "x" in row[1]}
    return sorted(path for path in paths if os.path.isfile(path))


def _loaded_on_macos() -> list[str]:
    system = ctypes.CDLL(None)
    if not hasattr(system, "_dyld_image_count"):
        raise Refusal("/proc is not mounted, so the libraries of the runtime cannot be identified")
    name = system._dyld_get_image_name
    name.restype = ctypes.c_char_p
    paths = {os.path.realpath(os.fsdecode(name(i))) for i in range(system._dyld_image_count())}
    return sorted(path for path in paths if os.path.isfile(path))


def numbers_in(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def need_version(name: str, found: str, oldest: str) -> None:
    """Refuse a release that is too old. One whose version is unknown gets its chance."""
    if () < numbers_in(found) < numbers_in(oldest):
        raise Refusal(f"{name} {found} is not supported: it takes {name} {oldest} or later")


def identify(driver: Driver, job: dict[str, Any]) -> dict[str, str]:
    """The version, and a digest of each library that the plugin did not put there itself."""
    ours = os.path.realpath(job["workdir"]) + os.sep
    libraries = [path for path in driver.libraries if not path.startswith(ours)]
    digests = {os.path.basename(path): _digest(path) for path in libraries}
    return dict(digests, version=driver.version)


def _digest(path: str) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            digest.update(chunk)
    return digest.hexdigest()[:16]
