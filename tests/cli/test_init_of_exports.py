"""`edgeperf init` on models as exporters write them, in a project that has a board already."""

import shlex
import tomllib

import pytest

from tests.support.onnx_chain import node, write_graph

TEXT_INPUTS = {name: ("int64", ["batch", "length"]) for name in ("ids", "types")}


@pytest.fixture
def model(project):
    path = project.path / "exports/minilm/onnx/model.onnx"
    path.parent.mkdir(parents=True)
    inputs = TEXT_INPUTS | {"audio": ("float32", ["unk__1.2"])}
    nodes = [node("Add", "ids types", "y"), node("Sin", "audio", "z")]
    return write_graph(path, nodes, inputs, outputs=("y", "z")).relative_to(project.path)


def test_every_missing_size_is_asked_for_at_once(project, model):
    done = project.command("init", model)
    assert done.ret == 2
    done.stderr.fnmatch_lines(
        ["*pass --shape batch=SIZE --shape length=SIZE --shape audio=SIZE,SIZE,...*"]
    )


def test_the_one_board_is_used_and_gets_its_runtime_in_its_own_table(project, model):
    project.configure("# Ours.", pi={"url": "local://", "runtimes": None})
    shapes = ["--shape", "batch=1", "--shape", "length=8", "--shape", "audio=16000"]
    done = project.command("init", model, *shapes, "--rounds", "2")
    assert done.ret == 0
    assert (project.path / "test_minilm.py").exists()
    text = (project.path / "pyproject.toml").read_text()
    assert "# Ours." in text
    assert list(tomllib.loads(text)["tool"]["edgeperf"]["boards"]["pi"]["runtimes"]) == [
        "onnxruntime"
    ]
    (command,) = [line.partition(":")[2] for line in done.outlines if line.startswith("Record")]
    project.run(*shlex.split(command)[1:], "--edgeperf-report=report.json")
    assert [(result["board"], result["verdict"]) for result in project.results()] == [
        ("pi", "recorded")
    ]
