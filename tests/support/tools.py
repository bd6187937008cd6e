"""Programs and data that the tests need from outside the repository."""

import fcntl
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from pytest_edgeperf.settings import load_settings

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
MODELS = ROOT / "example_suite" / "models"
RUNTIMES = load_settings(ROOT / "example_suite").runtimes
TOOLS = ROOT / ".tools"
UNPACKED = TOOLS / "root"
#: Scripts that start the programs which this machine lacks, such as git and the compilers.
LAUNCHERS = TOOLS / "bin"

_PROGRAM_FOLDERS = (
    LAUNCHERS,
    UNPACKED / "usr/lib/android-sdk/platform-tools",
    UNPACKED / "usr/lib/chromium",
    UNPACKED / "usr/sbin",
    UNPACKED / "usr/bin",
    UNPACKED / "sbin",
    UNPACKED / "bin",
    TOOLS / "conda/bin",
)

# The plugin and TVM look for programs on PATH. make sets it, but pytest may be run by hand.
if LAUNCHERS.is_dir():
    os.environ["PATH"] = f"{LAUNCHERS}{os.pathsep}{os.environ['PATH']}"
if (LAUNCHERS / "playwright-node").exists():
    os.environ["PLAYWRIGHT_NODEJS_PATH"] = str(LAUNCHERS / "playwright-node")


def tool(*names):
    """Return the path of the first of these programs that is unpacked or on PATH.

    If there is none, the test skips, except in CI, where it fails.
    """
    search_path = os.pathsep.join([*map(str, _PROGRAM_FOLDERS), os.environ["PATH"], "/usr/sbin"])
    for name in names:
        program = shutil.which(name, path=search_path)
        if program:
            return program
    return missing(f"{names[0]} is missing: run make test")


def unpacked(name):
    """Return the folder of a heavier program, which unpack/NAME.sh fills once."""
    folder = TOOLS / name
    TOOLS.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            script = ROOT / f"tests/support/unpack/{name}.sh"
            environment = os.environ | {"UNPACK_PYTHON": sys.executable}
            subprocess.run(["sh", script, folder], check=True, env=environment)
            (folder / "done").touch()
    return folder


def missing(reason):
    """Skip the test for lack of a program, or fail it in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def library_path(root=UNPACKED):
    """Return the LD_LIBRARY_PATH of the programs that are unpacked in `root`."""
    triplet = sysconfig.get_config_var("MULTIARCH") or ""
    libraries = root / "usr/lib" / triplet
    folders = [libraries, root / "lib" / triplet, libraries / "android", libraries / "pulseaudio"]
    return os.pathsep.join(map(str, folders))


def shared(relative):
    """Return a path among the sample traces and models that may lie beside the repository."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent: it is not this project's to distribute")
    return path
