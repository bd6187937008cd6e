"""The plugin as users get it: installed into a new environment, away from this checkout."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.package import requirement
from tests.support.tools import ROOT


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_readmes_first_test_passes_in_a_new_environment(project, tmp_path, route):
    source, venv, uv = tmp_path / "source", tmp_path / "venv", find_uv_bin()
    plugin, pins = requirement(source, route), ROOT / "constraints.txt"
    run(uv, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    run(uv, "pip", "install", "--python", venv, "-c", pins, plugin, cwd=tmp_path)
    shutil.rmtree(source)

    project.use_model("mv2_xnnpack")
    project.write((ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0])
    pytest_ = venv / "bin" / "pytest"
    assert "1 passed" in run(pytest_, "--edgeperf-update", cwd=project.path)
    assert project.baselines() == ["local/test_it/test_mobilenet.json"]
    assert "features.3.conv.1.0" in run(
        venv / "bin" / "edgeperf", "profile", "model.pte", cwd=project.path
    )
