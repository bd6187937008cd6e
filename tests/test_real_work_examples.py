"""The examples in example_suite/real_work, on public models that `make test-all` exports."""

import os
import shutil

import pytest

from tests.support.manual import example
from tests.support.tools import ROOT

REAL_WORK = ROOT / "example_suite/real_work"


@pytest.fixture
def examples(project):
    ignored = shutil.ignore_patterns("models", "pyproject.toml", "export.py", ".*", "edgeperf-*")
    shutil.copytree(REAL_WORK, project.path, ignore=ignored, dirs_exist_ok=True)
    shutil.copytree(REAL_WORK / "models", project.path / "models", copy_function=os.symlink)
    return project


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("transcribe.py", "def run(models, phase, clip)"),
        ("test_speech.py", "def test_transcription"),
        ("test_camera.py", "def test_classifier_keeps_up"),
    ],
)
def test_the_manual_shows_them_as_they_are(file, text):
    assert example("real-work.md", text) in (REAL_WORK / file).read_text()


@pytest.mark.slow
def test_whisper_hears_its_clips_and_a_quantisation_fails_on_its_score(examples):
    examples.run(
        "test_speech.py", "--edgeperf-update", "--edgeperf-report=report.json"
    ).assert_outcomes(passed=1)
    profile = examples.results()[0]["profile"]
    assert list(profile["phases"]) == ["features", "encode", "decode"]
    assert profile["added_metrics"]["wer"]["median"] < 10

    for name in ("encoder", "decoder"):
        (examples.path / f"models/{name}_int8.onnx").replace(examples.path / f"models/{name}.onnx")
    examples.run("test_speech.py", "--edgeperf-report=report.json").assert_outcomes(failed=1)
    (result,) = examples.results()
    assert ("wer", "larger") in [(each["metric"], each["type"]) for each in result["findings"]]


@pytest.mark.slow
def test_the_classifier_runs_at_its_pace_beside_another_model(examples):
    # A busy machine may well miss the example's limits.
    examples.run("test_camera.py", "--edgeperf-update", "--edgeperf-report=report.json")
    camera = examples.results()[-1]
    assert [budget["subject"] for budget in camera["budgets"]] == ["missed_deadlines", "cpu_time"]
    assert camera["profile"]["missed_deadlines"]["n"] >= 20
    assert "It ran beside minilm.onnx, and is timed by the clock." in camera["profile"]["notes"]
