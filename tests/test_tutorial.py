"""The tutorial's own commands, typed by a user who is not root, away from this checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.package import requirement
from tests.support.tools import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()
NOBODY = 65534


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def home():
    """Not under tmp_path, which only its owner may enter."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_tutorial_ends_in_a_red_test_that_names_the_layer(home, route):
    root, folder = os.geteuid() == 0, home / "project"
    # Root's own Python may lie in a folder that others cannot enter.
    python = shutil.which("python3", path=os.defpath) if root else sys.executable
    plugin = requirement(home / "source", route)
    seed = [find_uv_bin(), "venv", "--seed", "--link-mode=copy", "--python", python, home / "venv"]
    subprocess.run(seed, check=True)
    folder.mkdir()
    (folder / "export.py").write_text(*blocks("python"))
    (folder / "pyproject.toml").write_text(*blocks("toml"))
    (home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.com\n")
    if root:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
    env = {key: own for key, own in os.environ.items() if re.match("PIP_|SSL_|.*(?i:proxy)", key)}
    env |= {"HOME": str(home), "PATH": f"{home}/venv/bin{os.pathsep}{os.defpath}"}
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if root else {}

    def run(command, **more):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env | more, capture_output=True, text=True, **user
        )
        return done.returncode, done.stdout + done.stderr

    *first, last = "".join(blocks("sh")).replace("../pytest-edgeperf", plugin).splitlines()
    for command in first:
        if command.startswith("pytest"):
            # The budgets are of one moment of a machine that runs other tests too.
            test = folder / "test_net.py"
            test.write_text(re.sub(r'"[\d.]+ [um]s"', '"1 s"', test.read_text()))
        code, printed = run(command)
        assert code == 0, f"{command}\n{printed}"
    code, printed = run(last)
    assert code == 1
    assert "regressed on local: mix takes" in printed
    assert "weights 32x1x3x3 -> 32x32x3x3" in printed
    assert "mix" in (folder / "report.html").read_text()

    (step,) = re.findall(r"run: (pytest.*)", *blocks("yaml"))
    clone = f"git commit -qam Wider && git clone -q . ../runner && cd ../runner && {step}"
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(home / "summary.md")}
    code, printed = run(f"{clone} --edgeperf-report report.json", **github)
    assert code == 1
    assert re.search(r"^::error file=export.py,line=17\b", printed, re.MULTILINE), printed
    assert "mix" in (home / "summary.md").read_text()
    (result,) = json.loads((home / "runner/report.json").read_text())["results"]
    assert result["paired"]
