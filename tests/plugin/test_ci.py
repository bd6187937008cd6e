"""The flow of docs/ci.md: models are not in git, and each job starts with nothing."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.minio import Minio
from tests.support.records import commit, git
from tests.support.tools import MODELS, ROOT

PAGE = (ROOT / "docs/ci.md").read_text().replace("$STORE", "s3://perf/store")
(ON_MAIN, RECORD, COMPARE), (PRUNE,) = (
    list(dict.fromkeys(re.findall(rf"^ +(?:- )?({program} .*--(?:edgeperf-)?store.*)", PAGE, re.M)))
    for program in ("pytest", "edgeperf")
)
SUITE = """
    def test_net(edgeperf):
        profile = edgeperf.profile("model.pte", rounds=2)
        profile.assert_no_regression(tolerance="25%", op_tolerance="100%")
"""


class Job:
    def __init__(self, origin, folder, workdir, model, env):
        git(origin, "clone", "-q", origin, folder)
        shutil.copy(MODELS / f"{model}.etrecord", folder / "model.etrecord")
        content = (MODELS / f"{model}.pte").read_bytes() + bytes(folder)
        (folder / "model.pte").write_bytes(content)
        self.folder, self.env = folder, os.environ | env
        self.env["PYTEST_ADDOPTS"] += " --edgeperf-report=report.json"
        self.cached = Path(workdir, "blobs", hashlib.sha256(content).hexdigest())

    def run(self, command):
        program, *words = shlex.split(command)
        argv = [Path(sys.executable).with_name(program), *words]
        done = subprocess.run(argv, cwd=self.folder, env=self.env, capture_output=True, text=True)
        self.cached.unlink(missing_ok=True)
        self.output = done.stdout + done.stderr
        return done.returncode

    @property
    def result(self):
        return json.loads((self.folder / "report.json").read_text())["results"][-1]


@pytest.fixture
def server(tmp_path):
    with Minio(tmp_path) as server:
        server.let_anyone_read()
        yield server


@pytest.fixture
def job(project, server, tmp_path, workdir):
    project.write(SUITE)
    (project.path / ".gitignore").write_text("model.*\n")
    git(project.path, "init", "-q")
    commit(project.path)

    def job(name, model, writes=False):
        env = server.credentials | ({} if writes else {"FSSPEC_S3_ANON": "true"})
        return Job(project.path, tmp_path / name, workdir, model, env)

    return job


def test_main_records_and_a_pull_request_is_paired_through_a_read_only_store(project, job, server):
    main = job("main", "mv2_xnnpack", writes=True)
    assert (main.run(RECORD), main.run(PRUNE)) == (0, 0), main.output
    assert server.password not in main.output + json.dumps(main.result)

    # Main gets slower, which must not hide that a branch from before then does so too.
    commit(project.path)
    later = job("later", "mv2_slow", writes=True)
    assert (later.run(ON_MAIN), later.result["verdict"]) == (1, "regressed"), later.output
    assert later.run(RECORD) == 0, later.output

    git(project.path, "checkout", "-q", "-b", "wider", "HEAD^")
    project.write(SUITE + SUITE.replace("test_net", "test_added"))
    commit(project.path)
    slower = job("slower", "mv2_slow")
    assert slower.run(COMPARE) == 1
    assert "1 failed, 1 passed" in slower.output
    assert (slower.result["verdict"], slower.result["paired"]) == ("regressed", True)
    assert slower.result["findings"][0]["layer"] == "features.3.conv.1.0"
    # Main's two runs from after the fork are no part of this branch's past.
    assert [run["branch"] for run in slower.result["trend"]["runs"]] == ["main", "wider"]

    # Committed baselines work too, and a refused write to the history fails nothing.
    same = job("same", "mv2_xnnpack")
    shutil.copytree(main.folder / "edgeperf-baselines", same.folder / "edgeperf-baselines")
    assert same.run("pytest -k test_net --edgeperf-store=s3://perf/store") == 0, same.output
    assert same.result["paired"]
    assert "this run is not in the history" in same.output


@pytest.mark.parametrize(("bucket", "why"), [("perf", "has no runs"), ("other", "cannot read")])
def test_a_wrong_store_is_not_taken_for_new_tests(job, bucket, why):
    lost = job("lost", "mv2_xnnpack")
    assert lost.run(COMPARE.replace("perf/store", f"{bucket}/mistyped")) == 1
    assert why in lost.output
