import json
import platform
import subprocess
import sys

import pytest
from uv import find_uv_bin

from pytest_edgeperf import CheckFailed, RunnerError, TraceError
from pytest_edgeperf.runtimes.onnxruntime import _read
from pytest_edgeperf.runtimes.onnxruntime.graph import Graph
from tests.support.native import build
from tests.support.tools import DATA, MODELS

FOLDER = DATA / "onnx"


@pytest.fixture
def profiler(make_profiler):
    return make_profiler(defaults={"rounds": 1})


def test_nodes_keep_their_names_through_the_optimiser(profiler):
    profile = profiler.profile(MODELS / "cnn.onnx")
    convs = profile.select(category="conv").ops
    assert [op.layer for op in convs] == ["stem/conv", "block1/conv", "block2/conv", "wide/conv"]
    assert profile.select(layer="block2/relu").ops == [convs[2]]


def test_a_loops_body_counts_once_under_the_loop(profiler):
    profile = profiler.profile(FOLDER / "loop.onnx")
    (loop,) = profile.select().ops
    (body,) = profile.select(layer="body/sigmoid").ops
    assert (loop.op, body.parent, body.calls) == ("Loop", loop.id, 3)


def test_a_named_dimension_takes_its_size_from_shapes(profiler):
    with pytest.raises(RunnerError, match="never guessed"):
        profiler.profile(FOLDER / "dynamic.onnx")
    assert profiler.profile(FOLDER / "dynamic.onnx", shapes={"batch": 7}).outputs[0].shape == (7, 4)


def test_a_provider_that_is_absent_or_takes_nothing_is_an_error(profiler):
    with pytest.raises(RunnerError, match=r"no provider 'xnnpack', only .*CPUExecutionProvider"):
        profiler.profile(MODELS / "cnn.onnx", delegate="xnnpack")
    with pytest.raises(RunnerError, match=r"azure took none of cnn\.onnx"):
        profiler.profile(MODELS / "cnn.onnx", delegate="azure")


def test_telemetry_is_off_whatever_the_environment_says(profiler, tmp_path):
    (tmp_path / "peek.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n"
        "void RegisterCustomOps(void) {"
        '  fprintf(stderr, "off=%s", getenv("ORT_DISABLE_TELEMETRY")); exit(1); }'
    )
    library = build(tmp_path / "peek.c", tmp_path)
    with pytest.raises(RunnerError, match="off=1"):
        profiler.profile(
            MODELS / "cnn.onnx", custom_ops=[library], env={"ORT_DISABLE_TELEMETRY": 0}
        )


def test_a_trace_that_hit_the_event_cap_is_refused():
    facts = json.dumps({"runs": 3, "warmup": 0, "partitions": []})
    events = json.dumps([{"name": "model_run", "ts": 0, "dur": 1}])
    with pytest.raises(TraceError, match="cap on events and recorded 1 of 3"):
        _read(f"{facts}\n{events}".encode(), Graph())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO's wheel is for x86-64")
def test_a_compiling_providers_partitions_are_delegate_calls(make_profiler, tmp_path):
    uv, venv = find_uv_bin(), tmp_path / "venv"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", venv, "onnxruntime-openvino==1.24.1"], check=True
    )
    profiler = make_profiler(runtimes={}, python=str(venv / "bin" / "python"))
    options = {"device_type": "CPU"}
    profile = profiler.profile(
        FOLDER / "split.onnx", delegate="openvino", delegate_options=options, rounds=2
    )
    partitions = profile.select("DELEGATE_CALL", delegate="OpenVINO*").ops
    assert [op.nodes[0].layer for op in partitions] == ["a/conv", "b/conv"]
    assert all(len(op.samples.present) == len(op.samples.values) for op in partitions)
    with pytest.raises(CheckFailed, match=r"det +Det"):
        profile.assert_delegated()
    with pytest.raises(RunnerError, match=r"did not load|took none"):
        profiler.profile(
            FOLDER / "split.onnx", delegate="openvino", delegate_options={"device_type": "NOTHING"}
        )
