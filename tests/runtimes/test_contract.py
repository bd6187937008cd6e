"""What every runtime has to do, on the host and through a real SSH server."""

import json

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, RunnerError, check_runtime
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.profile.category import CATEGORIES
from pytest_edgeperf.profile.op import KINDS
from tests.support.tools import DATA, MODELS

# For each: its model, that model's input shape, how many convolutions it has, and one layer.
CASES = {
    "executorch": ("mv2_xnnpack.pte", (1, 3, 224, 224), 14, "features.3.conv.1"),
    "litert": ("mobilenet.tflite", (1, 128, 128, 3), 9, "block3/pw"),
    "ncnn": ("cnn.param", (1, 3, 32, 32), 4, "convrelu_1"),
    "openvino": ("cnn.xml", (1, 3, 32, 32), 4, "block1"),
    "onnxruntime": ("cnn.onnx", (1, 3, 32, 32), 4, "block1"),
    "tvm": ("cnn.so", (1, 3, 32, 32), 4, "fused_conv2d1*#2"),
}


@pytest.fixture(params=CASES)
def runtime(request):
    return request.param


@pytest.fixture
def board_keys(board_keys, runtime):
    return board_keys | {"runtimes": {runtime: Registry().runtimes[runtime].tested_version}}


@pytest.fixture
def model(request, runtime):
    if runtime == "tvm":
        folder = request.getfixturevalue("tvm_models")
    else:
        folder = DATA / runtime if runtime in ("ncnn", "openvino") else MODELS
    return folder / CASES[runtime][0]


@pytest.fixture(params=["local", "ssh"])
def keys(request):
    return request.getfixturevalue("sshd").settings() if request.param == "ssh" else {}


def test_a_capture_means_the_same_in_every_runtime(make_profiler, keys, runtime, model):
    _, shape, convolutions, layer = CASES[runtime]
    profiler = make_profiler({"update": True}, **keys)
    profile = check_runtime(
        profiler, model, inputs=np.ones(shape, "float32"), rounds=2, iterations=6
    )

    assert (profile.runtime, profile.unit) == (runtime, "us")
    assert [output.shape for output in profile.outputs] == [(1, 10)]
    assert len({op.id for op in profile.ops}) == len(profile.ops)
    assert all(op.kind in KINDS and op.category in CATEGORIES for op in profile.ops)
    assert all((op.kind == "OPERATOR_CALL") == (op.delegate is None) for op in profile.ops)
    for measure in (profile.total, profile.select(), profile.select(layer=layer)):
        assert [len(times) for times in measure.samples] == [6, 6]
        assert min(map(min, measure.samples)) > 0
    assert 0 < profile.select().share.percent <= 100
    assert (
        min(profile.load_time.min.us, profile.first_inference.min.us, profile.peak_memory.min.mb)
        > 0
    )

    profile.select(category="conv").assert_budget(count=convolutions, median="100 s")
    profile.assert_no_regression()
    (baseline,) = profiler.baselines.staged.values()
    assert json.loads(baseline.text)["software"]["version"].endswith(
        profiler._board.settings.runtimes[runtime]
    )
    with pytest.raises(CheckFailed, match="over its budget"):
        profile.select(layer=layer).assert_budget(median="1 ns")
    with pytest.raises(CheckFailed, match="no layer"):
        profile.select(layer="no such layer")


@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_every_runtime_takes_turns_and_forks_its_rounds(profiler, model, threads):
    # ncnn's threads would spin, which takes very long where other tests hold the cores.
    arguments = {"threads": threads, "rounds": 2, "env": {"OMP_WAIT_POLICY": "passive"}}
    before, after = (profiler.profile(model, warmup=n, **arguments) for n in (2, 3))
    comparison = after.compare(before, tolerance="300%", op_tolerance="900%")
    assert (comparison.turns, comparison.notes, after.incidents) == (True, (), ())
    assert set(comparison.op_times) == {op.id for op in after.ops}


def test_inputs_of_the_wrong_shape_are_refused(make_profiler, keys, model):
    with pytest.raises(RunnerError, match=r"must have shape \[1, "):
        make_profiler(**keys).profile(model, inputs=np.ones((1, 2), "float32"))


def test_a_model_that_is_cut_short_is_named(profiler, model, tmp_path):
    data = model.read_bytes()
    (tmp_path / model.name).write_bytes(data[: len(data) // 2])
    with pytest.raises(RunnerError, match=f"{model.name} is damaged or cut short"):
        profiler.profile(model.name)


def test_a_missing_runtime_gets_the_setting_that_installs_it(make_profiler, runtime, model):
    with pytest.raises(RunnerError, match=rf"runtimes = \{{ {runtime} = "):
        make_profiler(runtimes={}).profile(model)
