"""Programs and data that the tests need from outside the repository."""

import fcntl
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from pytest_edgeperf.settings import load_settings

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
MODELS = ROOT / "example_suite" / "models"
RUNTIMES = load_settings(ROOT / "example_suite").runtimes
UNPACKED = ROOT / ".tools" / "root"


_PLACES = ("usr/lib/android-sdk/platform-tools", "usr/lib/chromium", "usr/sbin", "usr/bin")


def tool(*names):
    """A program's path. Without it a test skips, except in CI, where it fails."""
    folders = [UNPACKED / folder for folder in (*_PLACES, "sbin", "bin", "../conda/bin")]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    found = filter(None, (shutil.which(name, path=path) for name in names))
    return next(found, None) or missing(f"{names[0]} is missing: run make test")


def unpacked(name):
    """The folder of a heavier program, which unpack/NAME.sh fills once."""
    folder = UNPACKED.parent / name
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(["sh", ROOT / f"tests/support/unpack/{name}.sh", folder], check=True)
            (folder / "done").touch()
    return folder


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def library_path(root=UNPACKED):
    triplet = sysconfig.get_config_var("MULTIARCH") or ""
    folders = [root / prefix / triplet for prefix in ("usr/lib", "lib")]
    return os.pathsep.join(map(str, [*folders, folders[0] / "android", folders[0] / "pulseaudio"]))


def shared(relative):
    """A path in the folder of sample traces and models that may lie beside the repository."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent: it is not this project's to distribute")
    return path
