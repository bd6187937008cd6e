"""Programs and data that the tests need from outside the repository."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
MODELS = ROOT / "example_suite" / "models"
UNPACKED = ROOT / ".tools" / "root"


_PLACES = ("usr/lib/android-sdk/platform-tools", "usr/lib/chromium", "usr/sbin", "usr/bin")


def tool(*names):
    """A program's path. Without it a test skips, except in CI, where it fails."""
    folders = [UNPACKED / folder for folder in (*_PLACES, "sbin", "bin", "../conda/bin")]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    found = filter(None, (shutil.which(name, path=path) for name in names))
    return next(found, None) or missing(f"{names[0]} is missing: run make test")


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def library_path():
    triplet = sysconfig.get_config_var("MULTIARCH") or ""
    folders = [UNPACKED / prefix / triplet for prefix in ("usr/lib", "lib")]
    return os.pathsep.join(map(str, [*folders, folders[0] / "android", folders[0] / "pulseaudio"]))


def shared(relative):
    """A path in the folder of sample traces and models that may lie beside the repository."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent: it is not this project's to distribute")
    return path
