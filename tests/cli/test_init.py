import re
import shlex
import shutil
import tomllib
from types import SimpleNamespace

import pytest

from pytest_edgeperf.cli import main
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.reports.starter import margin, starter
from tests.support.made import cpu, held, made, node, partition
from tests.support.results import HOSTILE, net
from tests.support.tools import DATA, MODELS


def test_the_starter_runs_by_the_command_that_is_printed(project, capfd):
    project.use_model("mv2_fallback")
    settings = (project.path / "pyproject.toml").read_text()
    assert main(["init", "model.pte", "--rounds", "2"]) == 0
    assert (project.path / "pyproject.toml").read_text() == settings
    text = (path := project.path / "test_model.py").read_text()
    assert 'assert_delegated(allow=["aten::native_group_norm"])' in text
    assert 'metrics={"peak_memory": "10%", "load_time": "20%", "model_size": "5%"}' in text
    assert ("max_count=2" in text, text.count("select(layer=")) == (True, 3)
    # The time limits are of this moment, which a busy machine need not keep to.
    path.write_text(re.sub(r'"[\d.]+ [mu]s"', '"9 s"', text))
    command = re.search("baseline: +pytest (.*)", capfd.readouterr().out)[1]
    project.run(*shlex.split(command)).assert_outcomes(passed=1)
    assert len(project.baselines()) == 1


def test_a_new_board_gets_its_runtime_and_its_settings_are_appended(project, capfd, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "cache"))
    shutil.copy(MODELS / "mobilenet.tflite", project.path)
    (path := project.path / "pyproject.toml").write_bytes(
        old := b'# mine\r\n[project]\r\nname = "x"'
    )
    assert main(["init", "mobilenet.tflite", "--rounds=2", "--board", "my.pi=local://"]) == 0
    assert path.read_bytes().startswith(old)
    board = tomllib.loads(path.read_text())["tool"]["edgeperf"]["boards"]["my.pi"]
    assert (board["url"], list(board["runtimes"])) == ("local://", ["litert"])
    assert "--edgeperf-board=my.pi" in capfd.readouterr().out


def test_nothing_is_overwritten_and_a_failure_writes_nothing(project, capsys):
    (project.path / "model.pte").write_bytes(b"not a model")
    assert main(["init", "model.pte"]) == 2
    path = project.path / "test_model.py"
    assert not path.exists()
    path.write_text("mine")
    assert main(["init", "model.pte"]) == 2
    assert (path.read_text(), "exists already" in capsys.readouterr().err) == ("mine", True)


def test_the_margin_grows_with_the_noise():
    assert margin(Samples.of([100], [101], [102])) == 0.5
    assert margin(Samples.of([100], [100], [160])) == pytest.approx(1.2)


@pytest.mark.parametrize("name", [*HOSTILE, "a[0]*", '"""\nimport os\\'])
def test_a_starter_holds_any_name_as_text_and_fails_on_a_slower_layer(name):
    text = starter("test_it", name, {}, net(culprit=name), name)
    exec(text.replace("profile.assert_no_regression()", ""), scope := {})

    class Fixture(float):
        def profile(self, model):
            assert model == name
            return held(net(self, name), name)

    scope["test_it"](Fixture(1))
    with pytest.raises(AssertionError, match=r"(?s)layer=.*over its budget of 210 us"):
        scope["test_it"](Fixture(1.1))


def test_a_long_list_of_fallbacks_gets_a_line_for_each():
    own = node("stem")
    rows = [partition([own], 100), *(cpu(node("head", f"custom_op_{n}"), 5) for n in range(12))]
    text = starter("test_it", "model.pte", {}, made(rows, rounds=3), "pi4")
    assert max(map(len, text.splitlines())) <= 100
    exec(text.replace("profile.assert_no_regression()", ""), scope := {})
    scope["test_it"](SimpleNamespace(profile=lambda model: held(made(rows))))


@pytest.mark.slow
def test_a_compilers_estimate_gets_a_starter_too(project):
    shutil.copy(DATA / "litert" / "quantised.tflite", project.path)
    assert main(["init", "quantised.tflite", "--runtime=vela"]) == 0
    assert "cycles" in (project.path / "test_quantised.py").read_text()
    project.run("--edgeperf-update").assert_outcomes(passed=1)


def test_a_dynamic_shape_is_refused_before_a_runtime_is_installed(project, monkeypatch):
    project.configure(local={"runtimes": None, "workdir": str(project.path / "board")})
    result = project.command("init", DATA / "onnx/dynamic.onnx")
    result.stderr.fnmatch_lines(["*has a dynamic shape*pass --shape *=SIZE*"])
    assert not list(project.path.glob("board/trees/*"))


def test_a_noisy_board_gets_a_warning_and_budgets_that_still_hold_something(
    project, monkeypatch, capsys
):
    rounds = [made([cpu(node("a"), us)], rounds=1, noise=0) for us in (31_000, 31_000, 140_000)]
    project.use_model("mv2_xnnpack")
    monkeypatch.setattr("pytest_edgeperf.cli.init.first_profile", lambda *_: join_rounds(rounds))
    assert main(["init", "model.pte"]) == 0
    assert (
        "local is noisy: the median of a round went from 31 ms to 140 ms" in capsys.readouterr().err
    )
    assert re.search(r'total.*"6\d ms"', (project.path / "test_model.py").read_text())


def test_a_secret_is_not_written_into_the_test(project, monkeypatch, capsys):
    def measure(own, *_):
        own.secrets["hunter2"] = "password"
        return made([cpu(node("a"), 100)])

    shutil.copy(DATA / "litert" / "quantised.tflite", project.path / "model.tflite")
    monkeypatch.setattr("pytest_edgeperf.cli.init.first_profile", measure)
    options = "--delegate=libnpu.so", "--delegate-option", "password=hunter2"
    assert main(["init", "model.tflite", *options]) == 0
    assert '{"password": os.environ["PASSWORD"]}' in (project.path / "test_model.py").read_text()
    assert "set PASSWORD" in capsys.readouterr().out
