"""A type checker sees every attribute of a profile and every key of a job, and no others."""

import re

from mypy import api

from tests.support.tools import ROOT

PROGRAM = """
from pytest_edgeperf import Profiler, Quantity
from pytest_edgeperf import Bench  # wrong
from pytest_edgeperf.agent import Job
from pytest_edgeperf.agent.messages import RoundFacts, RoundsTask


def check(edgeperf: Profiler, job: Job, task: RoundsTask, facts: RoundFacts) -> None:
    profile = edgeperf.profile("model.onnx")
    median: Quantity = profile.total.median
    {attributes}
    profile.tottal  # wrong
    profile.peak_memory.mediann  # wrong
    profile.phase("decode").load_time  # wrong
    threads: int = job["threads"]
    job["thread"]  # wrong
    task["workload"]["models"][0]["drivr"]  # wrong
    facts["untraced"]["totals"]  # wrong
"""


def documented_attributes():
    page = (ROOT / "docs/api.md").read_text()
    table = page.partition("## A profile")[2].partition("| Call |")[0]
    return re.findall(r"`(\w+)`", "".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE)))


def test_a_misspelt_attribute_or_key_fails_mypy_and_no_right_one_does(tmp_path, monkeypatch):
    attributes = documented_attributes()
    assert {"total", "load_time", "decode_rate"} < set(attributes)
    program = PROGRAM.format(attributes="; ".join(f"profile.{name}" for name in attributes))
    (tmp_path / "program.py").write_text(program)
    monkeypatch.chdir(ROOT)
    report, errors, _ = api.run([str(tmp_path / "program.py")])
    refused = {int(line) for line in re.findall(r"program\.py:(\d+): error", report)}
    lines = enumerate(program.splitlines(), 1)
    assert refused == {number for number, line in lines if "# wrong" in line}, report + errors
