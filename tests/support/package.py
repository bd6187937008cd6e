"""The plugin in the forms in which users install it."""

import shutil
import subprocess
import sys

from uv import find_uv_bin

from tests.support.records import commit, git
from tests.support.tools import ROOT


def requirement(source, route):
    """A "wheel" or a "git" URL, made in the new folder `source`."""
    shutil.copytree(ROOT / "pytest_edgeperf", source / "pytest_edgeperf")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if route == "git":
        git(source, "init", "-q")
        commit(source)
        return f"git+{source.as_uri()}"
    build = [find_uv_bin(), "build", "--wheel", "--python", sys.executable]
    subprocess.run(build, cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    return str(wheel)
