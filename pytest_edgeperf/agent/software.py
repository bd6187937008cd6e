"""What identifies the runtime that ran."""

from __future__ import annotations

import ctypes
import os
import re
from typing import TYPE_CHECKING

from .protocol import Refusal

if TYPE_CHECKING:
    from .protocol import Driver

# A line of /proc/self/maps has addresses, access, offset, device and inode, and may have a path.
_MAP_FIELDS = 6
_DIGEST_DIGITS = 16


def installed_version(module_folder: str, distribution: str) -> str:
    """Read a package's version off the name of its metadata, which importlib takes long to find.

    Args:
        module_folder: The folder of one of its top-level packages.
        distribution: The name under which it is installed. If there is none, it is "unknown".
    """
    prefix = distribution.replace("-", "_") + "-"
    for entry in os.listdir(os.path.dirname(module_folder)):
        if entry.startswith(prefix) and entry.endswith(("-info", ".egg")):
            stem, _ = os.path.splitext(entry)
            return stem.split("-")[1]
    return "unknown"


def loaded_from(folder: str) -> list[str]:
    """List the shared libraries that this process has loaded from one place.

    Args:
        folder: The folder that holds them, at any depth.
    """
    prefix = os.path.realpath(folder) + os.sep
    return [path for path in loaded() if path.startswith(prefix)]


def loaded() -> list[str]:
    """List the shared libraries that this process has loaded."""
    has_proc = os.path.exists("/proc/self/maps")
    paths = _mapped_code() if has_proc else _images_on_macos()
    return sorted(filter(os.path.isfile, paths))


def _mapped_code() -> set[str]:
    paths = set()
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        for line in maps:
            fields = line.rstrip("\n").split(None, _MAP_FIELDS - 1)
            if len(fields) == _MAP_FIELDS and "x" in fields[1]:
                paths.add(fields[-1])
    return paths


def _images_on_macos() -> set[str]:
    system = ctypes.CDLL(None)
    if not hasattr(system, "_dyld_image_count"):
        raise Refusal("/proc is not mounted, so the libraries of the runtime cannot be identified")
    image_name = system._dyld_get_image_name
    image_name.restype = ctypes.c_char_p
    paths = set()
    for index in range(system._dyld_image_count()):
        paths.add(os.path.realpath(os.fsdecode(image_name(index))))
    return paths


def numbers_in(version: str) -> tuple[int, ...]:
    """Return the first three numbers of a version, by which releases can be ordered.

    Args:
        version: Such as "2.14.0rc1".
    """
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def need_version(name: str, found: str, oldest: str) -> None:
    """Refuse a release that is too old. One whose version is unknown gets its chance.

    Args:
        name: The runtime, as the message calls it.
        found: The version on the board.
        oldest: The oldest version that is supported.
    """
    numbers = numbers_in(found)
    if numbers and numbers < numbers_in(oldest):
        raise Refusal(f"{name} {found} is not supported: it takes {name} {oldest} or later")


def identify(driver: Driver, workdir: str) -> dict[str, str]:
    """Return the version, and a digest of each library that the plugin did not deploy itself."""
    deployed_prefix = os.path.realpath(workdir) + os.sep
    software = {}
    for path in driver.libraries:
        if not path.startswith(deployed_prefix):
            software[os.path.basename(path)] = _digest(path)
    software["version"] = driver.version
    return software


def _digest(path: str) -> str:
    # Not at the top: it loads OpenSSL, which would count as the model's memory.
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()[:_DIGEST_DIGITS]
