import shutil

import pytest

from pytest_edgeperf import CheckFailed, RunnerError, TraceError, UsageError
from tests.support.tools import DATA, MODELS

LITE = DATA / "litert"


@pytest.fixture
def run(profiler, tmp_path):
    def run(text, **models):
        (tmp_path / "steps.py").write_text(f"import numpy as np\n{text}")
        return profiler.scenario("steps.py", models=models, rounds=1, iterations=3)

    return run


def test_models_of_several_runtimes_and_their_methods_feed_each_other(run):
    result = run(
        "def run(models, phase):\n"
        "    with phase('first'):\n"
        "        (x,) = models['lite'](np.full((1, 4), 3, 'float32'), method='double')\n"
        "        (x,) = models['lite'](x, method='square')\n"
        "    for _ in range(2):\n"
        "        with phase('second'):\n"
        "            (x,) = models['onnx'](x)\n"
        "    models['program'](x)\n"
        "    return x\n",
        lite=LITE / "signatures.tflite",
        onnx=DATA / "onnx/dynamic.onnx",
        program=DATA / "executorch/affine.pte",
    )
    assert result.outputs[0].tolist() == [[144] * 4]
    assert result.phases == ("first", "second")
    assert [(op.op, op.calls, op.model) for op in result.phase("second").ops] == [
        ("Add", 2, "onnx")
    ]
    assert {node.op for op in result.phase("first").ops for node in op.nodes} == {"ADD", "MUL"}
    assert {op.model for op in result.ops if op.phase is None} == {"program"}


def test_a_model_keeps_its_state_between_calls(run):
    text = (
        "def run(models, phase):\n"
        "    step = lambda token, at: models['llm'](np.array([[token]]), np.array([at]))[0]\n"
        "    return [(step(first, 0), step(9, 1))[1] for first in (5, 6, 5)]\n"
    )
    one, other, again = run(text, llm=DATA / "llm/et-llama-dynamic.pte").outputs
    assert (one == again).all()
    assert (one != other).any()


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("1 / 0", r'(?s)File "steps.py", line 3, in run\s+1 / 0.*ZeroDivisionError'),
        ("models['m'](np.ones((1, 4)))", r"(?s)line 3.*must be float32, not float64"),
        ("models['m'](method='x')", "has no methods"),
        ("with phase('a'), phase('b'): pass", "cannot nest"),
        ("pass", "called none of its models"),
        ("raise SystemExit(0)", "SystemExit"),
        ("(", "SyntaxError"),
    ],
    ids=range(7),
)
def test_an_error_in_it_shows_its_own_traceback(run, body, why):
    with pytest.raises((RunnerError, TraceError), match=why) as failure:
        run(f"def run(models, phase):\n    {body}\n", m=DATA / "onnx/dynamic.onnx")
    assert "agent" not in str(failure.value)


def test_wrong_arguments_are_named(profiler):
    with pytest.raises(UsageError, match="models= names each model"):
        profiler.scenario("steps.py", models=["a.onnx"])
    with pytest.raises(UsageError, match="cannot honour the argument shapes"):
        profiler.scenario("steps.py", models={"m": MODELS / "cnn.onnx"}, shapes=[1])


def test_a_changed_helper_file_is_named_as_the_cause(profiler, tmp_path):
    (tmp_path / "steps.py").write_text(
        "import numpy as np, helper\n"
        "def run(models, phase):\n"
        "    helper.prepare()\n"
        "    with phase('infer'):\n"
        "        models['net'](np.zeros((1, 128, 128, 3), 'float32'))\n"
    )
    profiles = []
    for seconds in (0, 0.03):
        helper = tmp_path / str(seconds) / "helper.py"
        helper.parent.mkdir()
        helper.write_text(f"import time\ndef prepare(): time.sleep({seconds})")
        models = {"net": LITE / "tinynet_plain.tflite"}
        profiles.append(profiler.scenario("steps.py", models=models, files=[helper], rounds=1))
    with pytest.raises(CheckFailed, match=r"(?s)^regressed on unit: total .*Changed: helper\.py "):
        profiles[1].assert_no_regression(profiles[0])


@pytest.mark.slow
def test_the_old_script_and_models_are_the_reference(project):
    script = (
        "import numpy as np\n"
        "def run(models, phase):\n"
        "    for name in 'one', 'two':\n"
        "        with phase(name):\n"
        "            models[name](np.zeros((1, 128, 128, 3), 'float32'))\n"
    )
    (project.path / "steps.py").write_text(script)
    for name in "one", "two":
        shutil.copy(LITE / "tinynet_plain.tflite", project.path / f"{name}.tflite")
    project.write("""
        def test_it(edgeperf):
            models = {name: f"{name}.tflite" for name in ("one", "two")}
            edgeperf.scenario("steps.py", models=models, rounds=2).assert_no_regression()
    """)
    project.run("--edgeperf-update").assert_outcomes(passed=1)
    project.run().stdout.fnmatch_lines(["*both sides are identical*"])
    shutil.copy(LITE / "tinynet_slow.tflite", project.path / "two.tflite")
    (project.path / "steps.py").write_text(f"{script}# edited\n")
    project.run("--edgeperf-report=report.json").assert_outcomes(failed=1)
    first = project.results()[0]["findings"][0]
    assert (first["phase"], first["model"], first["layer"]) == ("two", "two", "block3/pw")
