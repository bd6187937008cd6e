import json
import shutil
from xml.etree import ElementTree

import pytest

from tests.support.tools import DATA


@pytest.fixture
def project(project):
    for suffix in (".etdp", ".etrecord", ".pte"):
        shutil.copy(DATA / f"executorch/split_xnnpack{suffix}", project.path / f"net{suffix}")
    project.write("""
        import os
        import pytest

        @pytest.mark.parametrize("case", ["a", "b"])
        def test_net(edgeperf, case):
            profile = edgeperf.load("net.etdp", model="net.pte", warmup=int(os.getenv("SKIP", 0)))
            profile.select(layer="norm").assert_budget(median=os.getenv("LIMIT", "1 ms"))
    """)
    return project


def rows(project):
    listed = json.loads((project.path / "bench.json").read_text())["benchmarks"]
    return {row["name"]: row["stats"] for row in listed}


@pytest.mark.parametrize("workers", [pytest.param([], marks=pytest.mark.slow), ["-n", "2"]])
def test_totals_reach_pytest_benchmarks_table_json_and_compare(project, workers, monkeypatch):
    monkeypatch.setenv("SKIP", "2")
    saved = project.run("--benchmark-json=bench.json", "--benchmark-save=x", *workers)
    saved.stdout.fnmatch_lines(["*benchmark 'edgeperf on local': 2 tests*"])
    rounds = {name: stats["rounds"] for name, stats in rows(project).items()}
    assert rounds == {"test_net[local-a]": 8, "test_net[local-b]": 8}
    gate = ["--benchmark-compare=0001", "--benchmark-compare-fail=max:5%", *workers]
    assert project.run(*gate).ret == 0
    monkeypatch.setenv("SKIP", "0")
    slower = project.run(*gate)
    assert slower.ret != 0
    assert "Field 'max' has failed" in slower.stdout.str() + slower.stderr.str()


def test_layers_are_given_on_request_and_benchmark_only_keeps_our_tests(project):
    options = ["--benchmark-json=bench.json", "--edgeperf-benchmark-layers", "--benchmark-only"]
    project.run(*options).assert_outcomes(passed=2)
    assert rows(project)["test_net[local-a] norm"]["max"] == pytest.approx(25.057e-6)


@pytest.mark.parametrize("options", [[], ["-p", "no:benchmark"], ["--benchmark-disable"]])
def test_pytest_benchmark_gets_no_rows_unless_it_asks(project, options):
    result = project.run(*options)
    result.assert_outcomes(passed=2)
    result.stdout.no_fnmatch_line("*edgeperf on local*")


def test_a_miss_reaches_junit_the_job_summary_and_its_source_line(project, monkeypatch):
    shown = project.run("--edgeperf-report=report.json")
    shown.assert_outcomes(passed=2)
    source = next(op["source"] for op in project.results()[0]["profile"]["ops"] if op["source"])
    name = source["file"].rpartition("/")[2]
    (project.path / name).write_text("\n" * 42 + "x = self.norm(x)\n")
    for key, value in {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}.items():
        monkeypatch.setenv(key, value)
    monkeypatch.setenv("LIMIT", "1 us")
    result = project.run("-n", "2", "--junitxml=junit.xml", "--edgeperf-report=report.html")
    result.stdout.fnmatch_lines([f"::error file={name},line=43,title=over budget*"] * 2)
    assert "2 over budget" in (project.path / "summary.md").read_text("utf-8")
    assert "x = self.norm(x)" in (project.path / "report.html").read_text("utf-8")
    case = ElementTree.parse(project.path / "junit.xml").find(".//testcase")
    figures = {own.get("name"): own.get("value") for own in case.iter("property")}
    assert (figures["edgeperf_layer"], figures["edgeperf_source"]) == ("norm", f"{name}:43")
    assert float(figures["edgeperf_total_median_us"]) > 0


def test_a_control_character_in_a_name_leaves_junits_xml_well_formed(declared):
    declared.write(r"""
        def test_net(edgeperf):
            edgeperf.profile("net.times", name="a\x1b\ufffeb").total.assert_budget(median="1 s")
    """)
    declared.run("--junitxml=junit.xml").assert_outcomes(passed=1)
    properties = ElementTree.parse(declared.path / "junit.xml").iter("property")
    assert r"edgeperf_total_median_us[a\x1b\ufffeb]" in [own.get("name") for own in properties]
