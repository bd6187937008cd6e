"""An extension adds a metric by public names alone, with the example in the manual."""

import json
import re

import pytest

from tests.support.manual import example

# A runtime whose inference takes a fixed time, and adds what its model states to a counter.
RUNTIME = """
import json
from pathlib import Path

from pytest_edgeperf.extend import Op, Packages, Plan, Profile, Samples, hookimpl


def read(trace):
    samples = Samples.of(json.loads(trace))
    op = Op(id="a", kind="OPERATOR_CALL", op="burn", category="other", layer="a", samples=samples)
    return Profile(runtime="burner", ops=(op,), total=None, traced_total=None)


class Burner:
    name, suffixes, arguments, tested_version, sample = "burner", (".burn",), (), "2", "numpy"

    def packages(self, version):
        return Packages([f"numpy=={version}"])

    def plan(self, request):
        return Plan(Path(__file__).with_name("burner_driver.py"), read)


@hookimpl
def edgeperf_runtimes():
    return [Burner()]
"""
DRIVER = """
import json, os, time


class Driver:
    version, libraries, inputs = "1", (), ()

    def __init__(self, job):
        with open(job["model"]) as model:
            self.microjoules = json.load(model)["microjoules"]
        self.counter = os.open(os.environ["METER"], os.O_RDWR)
        self.times = []

    def load(self, traced):
        return self

    def bind(self, arrays):
        return self.infer

    def infer(self):
        used = int(os.pread(self.counter, 20, 0)) + self.microjoules
        os.pwrite(self.counter, b"%020d" % used, 0)
        end = time.thread_time() + 0.0005
        while time.thread_time() < end:
            pass
        self.times.append(500)

    def outputs(self, result):
        return []

    def start_trace(self):
        self.times = []

    def take_trace(self):
        return json.dumps(self.times).encode()
"""
TEST = """
def test_it(edgeperf):
    profile = edgeperf.profile("net.burn", rounds=2, {arguments})
    {check}
"""
# The times are no part of these tests, and a busy machine must not decide them.
COMPARE = 'profile.assert_no_regression(tolerance="900%", op_tolerance=None, {})'
USUAL = COMPARE.format("")


class Lab:
    def __init__(self, project):
        self.project = project

    def run(self, microjoules, *options, check=USUAL, arguments=""):
        model = {"microjoules": microjoules}
        (self.project.path / "net.burn").write_text(json.dumps(model))
        self.project.write(TEST.format(check=check, arguments=arguments))
        return self.project.run("--edgeperf-report=report.json", *options)

    def edit(self, file, old, new):
        path = self.project.path / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def lab(project, monkeypatch):
    project.pytester.makepyfile(
        conftest='pytest_plugins = ["burner", "energy"]',
        burner=RUNTIME,
        burner_driver=DRIVER,
        energy=example("extending.md", "def edgeperf_metrics"),
        energy_collector=example("extending.md", "class Collector"),
    )
    counter = project.path / "counter"
    counter.write_text("0" * 20)
    for name in ("METER", "ENERGY_COUNTER"):
        monkeypatch.setenv(name, str(counter))
    # A file that is written twice within a second would keep its first bytecode.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return Lab(project)


@pytest.mark.parametrize("turns", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_rise_from_2_to_3_millijoules_fails_and_is_in_every_report(lab, turns):
    project = lab.project
    project.configure(local={"turns": turns})
    lab.run(2000, "--edgeperf-update").assert_outcomes(passed=1)
    (baseline,) = project.path.glob("edgeperf-baselines/**/*.json")
    assert json.loads(baseline.read_text())["metrics"]["energy"] == [2]

    reports = ["--edgeperf-report=r.md", "--edgeperf-report=r.html", "--junitxml=r.xml"]
    result = lab.run(3000, *reports)
    result.stdout.fnmatch_lines(["E*regressed on local: energy 2 mJ -> 3 mJ (+50.0%)*"])
    (reported,) = project.results()
    assert (reported["turns"], reported["decided_by"]["type"]) == (turns, "larger")
    assert reported["profile"]["added_metrics"]["energy"]["median"] == 3
    for name in ("r.md", "r.html"):
        assert re.search(r"2 mJ -\S+ 3 mJ", (project.path / name).read_text("utf-8"))
    assert 'name="edgeperf_energy_mJ" value="3.0"' in (project.path / "r.xml").read_text()
    # The command does not see a conftest.py.
    project.command("history").stdout.fnmatch_lines(["*energy*", "*recorded* 2 mJ*", "* 3 mJ*"])


@pytest.mark.slow
def test_a_default_tolerance_can_be_widened_or_switched_off(lab):
    lab.run(2000, "--edgeperf-update")
    for metrics in ({"energy": "60%"}, {"energy": None}):
        lab.run(3000, check=COMPARE.format(f"metrics={metrics}")).assert_outcomes(passed=1)


@pytest.mark.slow
def test_values_of_any_scale_are_kept_and_a_change_of_unit_is_no_change(lab):
    lab.edit("energy.py", '"mJ"', '"J"')
    lab.edit("energy_collector.py", "/ 1000 /", "/ 1e6 /")
    lab.run(2, "--edgeperf-update")
    lab.run(3).stdout.fnmatch_lines(["E*regressed on local: energy 2 uJ -> 3 uJ (+50.0%)*"])
    lab.edit("energy.py", '"J"', '"uJ"')
    lab.edit("energy_collector.py", "/ 1e6 /", "/")
    lab.run(2).assert_outcomes(passed=1)
    assert [run["metrics"]["energy"] for run in lab.project.results()[0]["trend"]["runs"]] == [
        pytest.approx(microjoules) for microjoules in (2, 3, 2)
    ]


def test_a_budget_takes_any_multiple_of_its_unit_also_in_a_sustained_run(lab):
    check = """for limit in ("0.003 J", "1 MJ", "2500 uJ"):
        profile.metric("energy").assert_budget(max=limit)"""
    lab.project.write(
        TEST.format(check=check, arguments='duration="0.5 s"').replace("rounds=2,", "")
    )
    (lab.project.path / "net.burn").write_text('{"microjoules": 3000}')
    lab.project.run().stdout.fnmatch_lines(["E*energy: max 3 mJ is over its budget of 2.5 mJ*"])


def test_a_sensor_that_is_gone_or_broken_is_never_green(lab, monkeypatch):
    lab.run(2000, "--edgeperf-update")
    monkeypatch.setenv("ENERGY_COUNTER", str(lab.project.path / "net.burn"))
    lab.run(2000).stdout.fnmatch_lines(
        ["E*collector of energy failed: ValueError*", "*RunnerError, so there is no verdict"]
    )
    monkeypatch.setenv("ENERGY_COUNTER", "/nowhere")
    lab.run(2000).stdout.fnmatch_lines(["E*holds the energy, which was not measured today*"])
    budget = 'profile.metric("energy").assert_budget(median="1 J")'
    lab.run(2000, check=budget).stdout.fnmatch_lines(["E*not measured: there is no /nowhere."])
