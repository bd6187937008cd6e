"""What the first release stored still opens, and what was written against it still works."""

import functools
import inspect
import json
import re
import shutil

import numpy as np
import pytest

import pytest_edgeperf
import pytest_edgeperf.extend
from pytest_edgeperf.cli import main
from tests.support.native import build_executor_runner
from tests.support.tools import DATA

RELEASE = DATA / "release"
INTERFACE = json.loads((RELEASE / "interface.json").read_text())
MODELS = [
    *DATA.glob("executorch/affine.*"),
    *DATA.glob("executorch/split_xnnpack.*"),
    DATA / "litert/quantised.tflite",
    DATA / "onnx/dynamic.onnx",
]


@pytest.fixture
def project(project):
    shutil.copytree(RELEASE / "project", project.path, dirs_exist_ok=True)
    (project.path / "suite.py").rename(project.path / "test_it.py")
    (project.path / "store").rename(project.path / ".edgeperf")
    for model in MODELS:
        shutil.copy(model, project.path)
    return project


def lost(old, new, values=True, path=""):
    """The places in `old` that `new` lacks, or where it has another value."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            place = f"{path}/{key}"
            yield from lost(value, new[key], values, place) if key in new else [place]
    elif isinstance(old, list) and isinstance(new, list) and (len(old) == len(new) or not values):
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from lost(*pair, values, f"{path}/{index}")
    elif values and new != (pytest.approx(old) if isinstance(old, float) else old):
        yield path


def public(name):
    return functools.reduce(getattr, name.split("."), pytest_edgeperf)


@pytest.mark.parametrize("against", [[], ["--edgeperf-against=main"]], ids=["baselines", "history"])
def test_its_suite_pairs_and_reports_every_key(
    project, against, profiler, workdir, tmp_path, monkeypatch
):
    profiler.profile(DATA / "executorch/affine.pte", rounds=1)
    monkeypatch.setenv("RUNNER_FOLDER", str(build_executor_runner(workdir, tmp_path)))
    project.run("--edgeperf-report=today.json", *against).assert_outcomes(passed=4)
    results = project.results("today.json")
    assert [result["paired"] for result in results] == [True, True, True, False, False]
    assert {result["verdict"] for result in results} <= {"unchanged", "inconclusive"}
    assert list(lost(project.results(), results, values=False)) == []


def test_a_reference_runs_from_its_store_when_the_model_has_changed(project):
    with (project.path / "dynamic.onnx").open("ab") as model:
        model.write(b"\x32\x01x")  # a doc_string
    project.run("-k", "python", "--edgeperf-report=today.json").assert_outcomes(passed=1)
    result = project.results("today.json")[0]
    assert (result["name"], result["paired"], result["rounds"] > 1) == ("onnx", True, True)


def test_its_report_converts(project, capsys):
    outputs = [f"--output=all.{kind}" for kind in ("json", "md", "html")]
    assert main(["report", "report.json", *outputs]) == 0
    assert list(lost(project.results(), project.results("all.json"))) == []
    for name in ("all.md", "all.html"):
        assert "5 unchanged" in (project.path / name).read_text("utf-8")
    capsys.readouterr()
    assert main(["export", "report.json", "--test=test_trace", "--format=csv"]) == 0
    without_last_column = [line.rpartition(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert without_last_column == (RELEASE / "printed/export.csv").read_text().splitlines()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("show", "split_xnnpack.etdp --model split_xnnpack.pte"),
        (
            "compare",
            "edgeperf-baselines/local/test_it/test_trace.json split_xnnpack.etdp "
            "--model split_xnnpack.pte",
        ),
        ("history", ""),
    ],
)
def test_a_command_prints_the_same_json(project, capsys, command, words):
    assert main([command, *words.split(), "--json"]) == 0
    old = json.loads((RELEASE / f"printed/{command}.json").read_text())
    changed = lost(old, json.loads(capsys.readouterr().out))
    # These did not follow from the times beside them, or were rounded.
    corrected = r"/ops/\d+/share|/total/(after|change|interval/\d)|/op_times/.*/1"
    assert [place for place in changed if not re.fullmatch(corrected, place)] == []


def test_its_extension_example_catches_a_regression(project):
    shutil.copy(RELEASE / "extension/hooks.py", project.path / "conftest.py")
    shutil.copy(RELEASE / "extension/matrices_driver.py", project.path)
    project.configure(quiet={"url": "nice://host"})
    project.write("""
        def test_it(edgeperf, edge_board):
            assert int(edge_board.run(["nice"]).stdout) >= 10
            edgeperf.profile("model.npz", rounds=2).assert_no_regression()
    """)
    for width, option in ((64, "--edgeperf-update"), (6400, "--edgeperf-report=today.json")):
        np.savez(project.path / "model.npz", first=np.ones((64, 64)), last=np.ones((64, width)))
        project.run("--edgeperf-board=quiet", option)
    (result,) = project.results("today.json")
    assert (result["verdict"], result["paired"]) == ("regressed", True)
    assert result["findings"][0]["layer"] == "last"


def test_its_names_are_still_there():
    assert all(map(public, INTERFACE["names"]))


@pytest.mark.parametrize("name", INTERFACE["calls"])
def test_a_call_takes_the_same_arguments(name):
    signature = inspect.signature(public(name))
    words = [word.partition("=") for word in INTERFACE["calls"][name].split(", ") if word]
    positional = [key for key, _, _ in words if not key.startswith("*")]
    own = ["self"] * ("self" in signature.parameters)
    bound = signature.bind(*own, *positional, **{k[1:]: k[1:] for k, _, _ in words if k[0] == "*"})
    for key, _, default in words:
        if parameter := signature.parameters.get(key.lstrip("*")):
            assert bound.arguments[parameter.name] in (parameter.name, (parameter.name,))
            assert default in ("", "...", repr(parameter.default))


def test_its_objects_have_the_same_attributes(project):
    (project.path / "conftest.py").write_text(
        "from pytest_edgeperf import hookimpl\n"
        "from pytest_edgeperf.extend import HostPlan\n"
        "SEEN = {}\n"
        "class Spy:\n"
        "    name, suffixes, arguments = 'spy', (), ()\n"
        "    def plan(self, request):\n"
        "        SEEN['Request'] = request\n"
        "        return HostPlan(lambda iterations: 1 / 0)\n"
        "@hookimpl\n"
        "def edgeperf_runtimes(): return [Spy()]\n"
        "@hookimpl(wrapper=True)\n"
        "def edgeperf_read_trace(trace):\n"
        "    SEEN['TraceFile'] = trace\n"
        "    return (yield)\n"
    )
    project.write(f"""
        import pytest
        from conftest import SEEN

        def test_it(edgeperf, edge_board):
            with pytest.raises(ZeroDivisionError):
                edgeperf.profile("affine.pte", runtime="spy")
            assert SEEN["Request"].model.name == "affine.pte"
            trace = edgeperf.load("split_xnnpack.etdp", etrecord="split_xnnpack.etrecord")
            assert SEEN["TraceFile"].etrecord.name == "split_xnnpack.etrecord"
            comparison = trace.compare(trace)
            SEEN.update(Comparison=comparison, Finding=comparison.total, Op=trace.ops[0])
            SEEN.update(Selection=trace.select(), Board=edge_board)
            SEEN.update(BoardSettings=edge_board.settings)
            SEEN.update(Measurement=edgeperf.profile("affine.pte", rounds=1))
            for kind, names in {INTERFACE["attributes"]}.items():
                for name in names.split():
                    getattr(SEEN[kind], name)
    """)
    project.run().assert_outcomes(passed=1)


def test_its_options_and_settings_are_still_taken(project, capsys):
    def missing(options, usage):
        return set(options) - set(usage.replace(",", " ").replace("=", " ").split())

    keys = {
        "url": ["ssh://pi@a.invalid", "ssh://pi@b.invalid"],
        **dict.fromkeys(("identity", "known_hosts", "ssh_config", "password_env", "jump"), "x"),
        **dict.fromkeys(("cache_mb", "cooldown", "link_timeout", "reconnect_timeout"), 1),
        "lock_timeout": 1,
        "accept_new_host_key": True,
        "governor": "powersave",
        "cpus": [0],
        "defaults": {"threads": 2},
    }
    head = (
        'board = "pi"\nruntimes = {}\nbaselines = "b"\nstore = "s"\nallow = ["new", "unpaired"]\n'
        'strict = true\nreport = "r.md"\nagainst = "v1"\nhistory = false\nbenchmark_layers = true'
    )
    project.configure(head, pi=keys)
    project.run("--collect-only").stdout.fnmatch_lines(["*test_vela?pi?*"])
    assert missing(INTERFACE["options"], project.run("--help").stdout.str()) == set()
    for command, options in INTERFACE["commands"].items():
        capsys.readouterr()
        with pytest.raises(SystemExit):
            main([command, "--help"])
        assert missing(options.split(), capsys.readouterr().out) == set()
