"""What the release bbc39b1 stored still opens, and what was written against it still works.

These tests use only pytest, the edgeperf command and public names, so that they hold whatever
becomes of the code inside.
"""

import hashlib
import json
import os
import re
import shutil

import numpy as np
import pytest

from tests.support.native import build, compile_program
from tests.support.tools import DATA

RELEASE = DATA / "release/bbc39b1"
MODELS = [
    *DATA.glob("executorch/affine.*"),
    *DATA.glob("executorch/split_xnnpack.*"),
    DATA / "litert/conv3.tflite",
    DATA / "litert/conv5.tflite",
    DATA / "litert/costs.tflite",
    DATA / "llm/base.tflite",
    DATA / "onnx/dynamic.onnx",
    DATA / "onnx/sigmoid.onnx",
]
#: The tests of the suite that compare a model which they run.
LIVE_TESTS = [
    "test_changed",
    "test_etrecord",
    "test_generation",
    "test_scenario",
    "test_secrets",
    "test_sustained",
]
AGAINST_HISTORY = "--edgeperf-against=main"
#: What can be appended to a model to change its hash and nothing else: a doc_string, or padding.
ONNX_SUFFIX = b"\x32\x01x"
PADDING = bytes(16)


@pytest.fixture
def project(project, monkeypatch):
    """The release's project, in which no test may change or remove a stored file."""
    shutil.copytree(RELEASE / "project", project.path, dirs_exist_ok=True)
    (project.path / "suite.py").rename(project.path / "test_it.py")
    (project.path / "store").rename(project.path / ".edgeperf")
    for model in MODELS:
        shutil.copy(model, project.path)
    shutil.copy(DATA / "litert/conv3.tflite", project.path / "changed.tflite")
    # Out of the tests' folder, the delegate is the board's own and is not stored.
    (project.path / "lib").mkdir()
    build(DATA / "litert/npu.c", project.path / "lib")
    adopt_delegate(project.path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project.path / "lib"), prepend=os.pathsep)

    stored_before = read_stored_files(project.path)
    yield project
    stored_after = read_stored_files(project.path)
    rewritten = [path for path in stored_before if stored_after.get(path) != stored_before[path]]
    assert rewritten == []


def adopt_delegate(root):
    """Have the stored files name the delegate as it was built here, by whatever compiler."""
    for path in [*root.glob("edgeperf-baselines/**/*.json"), *root.glob(".edgeperf/history/*/*")]:
        content = re.sub(
            rb'(?<="libnpu.so": ")[0-9a-f]{16}',
            digest_of((root / "lib/libnpu.so").read_bytes()).encode(),
            path.read_bytes(),
        )
        path.write_bytes(content)
        path.rename(
            path.with_name(re.sub(r"[0-9a-f]{16}(?=\.json)", digest_of(content), path.name))
        )


def digest_of(content):
    return hashlib.sha256(content).hexdigest()[:16]


def read_stored_files(root):
    """Return the bytes of each baseline and of each file in the store, by its path."""
    contents = {}
    for folder in ("edgeperf-baselines", ".edgeperf"):
        for path in (root / folder).rglob("*"):
            if path.is_file():
                contents[path] = path.read_bytes()
    return contents


def list_lost_keys(old, new, place=""):
    """Return the places of the keys in `old` that `new` lacks."""
    lost = []
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                lost += list_lost_keys(old[key], new[key], f"{place}/{key}")
            else:
                lost.append(f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list):
        for index in range(min(len(old), len(new))):
            lost += list_lost_keys(old[index], new[index], f"{place}/{index}")
    return lost


def list_lost_values(old, new, place=""):
    """Return the places in `old` that `new` lacks, or where it has another value."""
    lost = []
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                lost += list_lost_values(old[key], new[key], f"{place}/{key}")
            else:
                lost.append(f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index in range(len(old)):
            lost += list_lost_values(old[index], new[index], f"{place}/{index}")
    elif isinstance(old, float):
        if new != pytest.approx(old):
            lost.append(place)
    elif new != old:
        lost.append(place)
    return lost


def read_printed(name):
    return json.loads((RELEASE / f"printed/{name}.json").read_text())


def results_by_test(project, report):
    """Return a report's results by their test's function. Of two, the first is kept."""
    results = {}
    for result in project.results(report):
        function = result["case"].removeprefix("test_it.py::")
        results.setdefault(function, result)
    return results


def append_to(path, suffix):
    with path.open("ab") as file:
        file.write(suffix)


def test_its_suite_pairs_with_its_baselines_and_reports_every_key(project):
    project.run("--edgeperf-report=today.json").assert_outcomes(passed=8)

    results = results_by_test(project, "today.json")
    for test in LIVE_TESTS:
        assert results[test]["paired"], test
    # Two may differ from what was recorded: the delegate of test_secrets is compiled here, and
    # the samples of test_etrecord are zip files, whose bytes vary with the version of Python.
    for test in set(LIVE_TESTS) - {"test_secrets", "test_etrecord"}:
        assert results[test]["identical"], test
    assert results["test_trace"]["verdict"] == "unchanged"

    old_results = results_by_test(project, "report.json")
    # It regressed then, and has no figures of paired rounds today.
    del old_results["test_changed"]
    assert list_lost_keys(old_results, results) == []


def test_its_suite_pairs_with_its_history_whose_store_has_the_old_models(project):
    append_to(project.path / "dynamic.onnx", ONNX_SUFFIX)

    run = project.run(AGAINST_HISTORY, "-k", "not ranking", "--edgeperf-report=today.json")

    run.assert_outcomes(passed=7)
    results = results_by_test(project, "today.json")
    for test in LIVE_TESTS:
        assert results[test]["paired"], test
    # The run in which it regressed is no reference.
    assert results["test_changed"]["identical"]
    assert not results["test_scenario"]["identical"]


def test_its_baselines_models_run_from_the_store_when_they_have_changed(project):
    for name in ("base.tflite", "costs.tflite", "affine.pte", "affine.etrecord"):
        append_to(project.path / name, PADDING)
    append_to(project.path / "sigmoid.onnx", ONNX_SUFFIX)

    project.run("-k", "not (ranking or changed or trace)", "--edgeperf-report=today.json")

    results = results_by_test(project, "today.json")
    for test in set(LIVE_TESTS) - {"test_changed"}:
        assert results[test]["paired"], test
        assert not results[test]["identical"], test
    # Its suite allows the model's size no growth, which no noise can hide.
    metrics = [finding["metric"] for finding in results["test_etrecord"]["findings"]]
    assert "model_size" in metrics


def test_every_record_opens_and_the_history_loses_no_value(project):
    run = project.command("history", "--json")

    assert run.ret == 0
    assert run.stderr.str() == ""
    history = json.loads(run.stdout.str())
    records = list(RELEASE.glob("project/store/history/*/*.json"))
    assert sum(len(series["runs"]) for series in history["series"]) == len(records)
    assert list_lost_values(read_printed("history"), history) == []


def test_its_report_converts_and_loses_no_value(project):
    outputs = ["--output=all.json", "--output=all.md", "--output=all.html"]

    assert project.command("report", "report.json", *outputs).ret == 0

    assert list_lost_values(project.results(), project.results("all.json")) == []
    for name in ("all.md", "all.html"):
        text = (project.path / name).read_text("utf-8")
        assert "1 regressed" in text
        assert "6 unchanged" in text
        assert "4x5x5x2" in text


@pytest.mark.parametrize(
    ("printed", "words"),
    [
        ("show", "show split_xnnpack.etdp"),
        ("compare", "compare edgeperf-baselines/local/test_it/test_trace.json split_xnnpack.etdp"),
    ],
    ids=["show", "compare"],
)
def test_a_command_prints_the_same_json_for_a_trace(project, printed, words):
    run = project.command(*words.split(), "--model=split_xnnpack.pte", "--json")

    assert run.ret == 0
    changed = list_lost_values(read_printed(printed), json.loads(run.stdout.str()))
    # These did not follow from the times beside them, or were rounded.
    corrected = r"/ops/\d+/share|/total/(after|change|interval/\d)|/op_times/.*/1"
    corrected += "|/metrics/load_time/before"
    assert [place for place in changed if not re.fullmatch(corrected, place)] == []


def test_comparing_two_models_prints_every_key(project):
    limits = ["--tolerance=900%", "--op-tolerance=none", "--metric=model_size=0%"]

    run = project.command("compare", "conv3.tflite", "conv5.tflite", *limits, "--json")

    assert run.ret == 1
    assert list_lost_keys(read_printed("compare_models"), json.loads(run.stdout.str())) == []


def use_width(project, width):
    """Write a model for each example runtime, whose last layer costs in proportion to `width`."""
    np.savez(project.path / "model.npz", first=np.ones((64, 64)), last=np.ones((64, width)))
    (project.path / "model.layers").write_text(f"first 5000\nlast {100 * width}\n")


def test_its_extension_examples_conform_and_catch_a_regression(project):
    shutil.copytree(RELEASE / "extension", project.path, dirs_exist_ok=True)
    project.pytester.makeconftest('pytest_plugins = ["matrices", "layers", "nice"]')
    project.configure(quiet={"url": "nice://host", "niceness": 1})
    compile_program(DATA / "layerbench.c", project.path)
    project.write("""
        FEW = {"rounds": 2, "iterations": 5}
        LENIENT = {"tolerance": "100%", "op_tolerance": "300%"}

        def test_python(edgeperf):
            edgeperf.profile("model.npz", **FEW).assert_no_regression(**LENIENT)

        def test_tool(edgeperf):
            profile = edgeperf.profile("model.layers", runner="layerbench", batch=2, **FEW)
            profile.assert_no_regression(**LENIENT)
    """)
    options = ["--edgeperf-board=quiet", "--edgeperf-baselines=new", "test_it.py"]

    use_width(project, 64)
    project.run(*options, "conformance.py", "--edgeperf-update").assert_outcomes(passed=4)
    use_width(project, 3200)
    project.run(*options, "--edgeperf-report=today.json").assert_outcomes(failed=2)

    for result in project.results("today.json"):
        assert result["verdict"] == "regressed"
        assert result["paired"]
        assert result["findings"][0]["layer"] == "last"
