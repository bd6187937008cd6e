import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, RunnerError, TraceError, UsageError
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.formats.tflite import read_model
from pytest_edgeperf.runtimes.litert.reader import read_probe_trace
from tests.support.native import build, installed
from tests.support.tools import DATA, ROOT, shared

FOLDER = DATA / "litert"
COSTS = FOLDER / "costs.tflite"
WHEELS = [{"litert": "2.4.1"}, {"tflite": "2.14.0"}]


@pytest.fixture(params=WHEELS, ids=["litert", "tflite"])
def profiler(request, make_profiler):
    if "tflite" in request.param and sys.version_info >= (3, 12):
        pytest.skip("tflite-runtime has no wheel for this Python")
    return make_profiler(runtimes=request.param, defaults={"rounds": 1})


@pytest.fixture(scope="module")
def npu(tmp_path_factory):
    return build(FOLDER / "npu.c", tmp_path_factory.mktemp("npu"))


def fastest(op):
    return op.samples.statistic("min")


def test_every_shared_model_profiles_with_its_layers_named(profiler):
    models = [m for f in ("mlperf-tiny", "tinynet") for m in shared(f"models/{f}").glob("*.tflite")]
    assert len(models) == 9
    for model in models:
        profile = profiler.profile(model, iterations=5)
        assert profile.total.min.us > 0
        if model.stem != "while3":
            assert all(op.layer for op in profile.select(category=["conv", "matmul"]).each())
            profile.select(category=["conv", "matmul"]).assert_budget(median="100 s")


def test_a_fallback_splits_the_partition_and_is_named(profiler):
    profile = profiler.profile(FOLDER / "tinynet_fallback.tflite")
    assert profile.select("DELEGATE_CALL", delegate="*xnnpack*").count == 2
    assert [op.layer for op in profile.select("OPERATOR_CALL")] == ["block2/lrn"]
    with pytest.raises(CheckFailed, match="block2/lrn"):
        profile.assert_delegated()


@pytest.mark.parametrize("delegate", ["xnnpack", None])
def test_the_planted_layer_is_the_slowest(profiler, delegate):
    profile = profiler.profile(FOLDER / "tinynet_slow.tflite", delegate=delegate)
    slowest = max(profile.select().each(), key=fastest)
    assert (slowest.layer, slowest.kind) == (
        "block3/pw",
        "DELEGATE_OP" if delegate else "OPERATOR_CALL",
    )


def test_a_loops_body_counts_once_under_the_loop(profiler):
    profile = profiler.profile(FOLDER / "while3.tflite", delegate=None)
    (loop,) = profile.select().ops
    calls = {op.op: op.calls for op in profile.ops if op.parent == loop.id}
    assert (loop.op, calls) == ("WHILE", {"LESS": 4, "ADD": 3, "LOGISTIC": 3})


def test_signatures_and_dynamic_shapes(profiler):
    model, x = FOLDER / "signatures.tflite", np.full((1, 4), 3, "float32")
    np.testing.assert_array_equal(
        profiler.profile(model, method="square", inputs={"x": x}).outputs, [x * x]
    )
    with pytest.raises(RunnerError, match="never guessed"):
        profiler.profile(model, method="double")
    rows = [np.ones((count, 4), "float32") for count in (5, 2)]
    profile = profiler.profile(model, method="double", samples=rows)
    np.testing.assert_array_equal(profile.outputs, [2 * rows[0]])
    assert not np.isnan(profile.select(layer="double").samples[0]).any()
    with pytest.raises(UsageError, match="Did you mean 'square'"):
        profiler.profile(model, method="squared")


def test_generated_inputs_span_a_quantised_range(profiler):
    (output,) = profiler.profile(FOLDER / "quantised.tflite").outputs
    assert output.dtype == np.int8
    assert output.min() < -32 < 32 < output.max()


def test_an_external_delegate_gets_its_options_and_is_one_opaque_row(profiler, npu):
    profile = profiler.profile(COSTS, delegate=npu, delegate_options={"us_per_channel": 200})
    first, second = profile.select("DELEGATE_CALL", delegate="TestNpu")
    assert [[node.layer for node in op.nodes] for op in (first, second)] == [
        list("abcd"),
        list("ef"),
    ]
    # Scaling the ops to the untraced total can take a little off.
    assert first.samples.statistic("median") >= 0.8 * 22 * 200
    assert [op.layer for op in profile.select("OPERATOR_CALL")] == ["lrn"]
    with pytest.raises(CheckFailed, match=r"hidden in a TestNpu partition.*dissect=True"):
        profile.select(layer="b").assert_budget(median="1 s")


def test_a_delegate_that_does_not_load_or_takes_nothing_is_an_error(profiler, npu):
    with pytest.raises(RunnerError, match=r"libnpu\.so took none of costs\.tflite"):
        profiler.profile(COSTS, delegate=npu, delegate_options={"min_nodes": 99})
    with pytest.raises(RunnerError, match=r"libvx_delegate\.so did not load.*No such file"):
        profiler.profile(COSTS, delegate="/usr/lib/libvx_delegate.so")
    with pytest.raises(UsageError, match="not 'nnapi'"):
        profiler.profile(COSTS, delegate="nnapi")
    with pytest.raises(UsageError, match="tflite-runtime has no GPU"):
        profiler.profile(COSTS, delegate="gpu", runtime="tflite")


def test_dissection_ranks_an_opaque_delegates_layers(profiler, npu):
    profile = profiler.profile(
        COSTS, delegate=npu, delegate_options={"us_per_channel": 20}, dissect=True
    )
    first, _ = profile.select("DELEGATE_CALL")
    inside = sorted(
        (op for op in profile.select("DELEGATE_OP") if op.parent == first.id), key=fastest
    )
    assert [op.layer for op in inside] == list("cadb")
    assert profile.select(layer="e").median > profile.select(layer="f").median
    for op in inside:
        assert op.basis == "estimated"
        assert op.interval[0] <= op.samples.statistic("median") * (1 + 1e-9)
    with pytest.raises(CheckFailed, match="estimated, so it has no p95"):
        profile.select(layer="b").assert_budget(p95="1 s")


def test_layers_that_the_delegate_will_not_run_apart_are_one_group(profiler, npu):
    options = {"us_per_channel": 20, "min_nodes": 3}
    profile = profiler.profile(COSTS, delegate=npu, delegate_options=options, dissect=True)
    groups = [[node.layer for node in op.nodes] for op in profile.select("DELEGATE_OP")]
    assert groups == [list("abc"), ["d"], ["e"], ["f"]]


def test_custom_ops_run_and_dissection_loads_them_too(profiler, npu, tmp_path):
    model, library = FOLDER / "custom.tflite", build(FOLDER / "forty_two.c", tmp_path)
    with pytest.raises(RunnerError, match="unresolved custom op: FortyTwo"):
        profiler.profile(model)
    profile = profiler.profile(model, custom_ops=[library], delegate=npu, dissect=True)
    assert (profile.outputs[0] == 42).all()
    assert [(op.layer, op.basis) for op in profile.select().each()] == [
        ("before", "estimated"),
        ("also_before", "estimated"),
        ("mine", "measured"),
        ("after", "estimated"),
    ]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="tflite-runtime has no wheel")
def test_a_library_may_fill_the_op_resolver_itself(make_profiler, tmp_path):
    library = build(FOLDER / "forty_two.c", tmp_path, "-DREGISTERER")
    profile = make_profiler(runtimes=WHEELS[1]).profile(
        FOLDER / "custom.tflite", custom_ops=[library], rounds=1
    )
    assert (profile.outputs[0] == 42).all()


def test_the_probe_agrees_with_literts_own_profiler(make_profiler, workdir):
    """Fastest times, with wide bounds: what matters here is the unit and which op gets which."""
    model = FOLDER / "tinynet_slow.tflite"
    ours = make_profiler().profile(model, delegate=None, rounds=3, iterations=70).ops
    environment = os.environ | {"PYTHONPATH": str(installed(workdir, "litert"))}
    script = [sys.executable, "-S", ROOT / "tests/support/stand_ins/litert_op_times.py", model]
    theirs = json.loads(subprocess.check_output(script, env=environment))
    assert [op.op for op in ours] == [tag for tag, _ in theirs]
    for op, (_, us) in zip(ours, theirs, strict=True):
        assert us / 2 - 10 < fastest(op) < 2 * us + 10, op.layer


def test_a_plan_that_is_not_the_models_is_not_trusted():
    model = read_model(Artifact.from_path(COSTS), RunnerError)
    slot = {
        "subgraph": 0,
        "node": 0,
        "outputs": [12345],
        "members": None,
        "name": "",
        "timed": True,
    }
    with pytest.raises(TraceError, match="not those of the model"):
        read_probe_trace(json.dumps({"slots": [slot], "runs": [[[0, 1, 2]]]}).encode(), model, 0)


@given(st.randoms(use_true_random=False))
def test_flipped_bits_give_a_model_or_a_clear_error(random):
    damaged = bytearray(COSTS.read_bytes())
    for _ in range(random.randint(1, 8)):
        damaged[random.randrange(len(damaged))] ^= 1 << random.randrange(8)
    try:
        model = read_model(Artifact.from_bytes("m.tflite", bytes(damaged)), RunnerError)
    except RunnerError:
        return
    assert model.subgraphs


def test_a_loop_that_passes_a_variable_through_is_profiled(profiler):
    model = DATA / "litert" / "while_passthrough.tflite"
    shape = profiler.profile(model, rounds=1).outputs[0].shape
    profile = profiler.profile(model, inputs=np.full(shape, 0.1, "float32"), rounds=1)
    assert [op.layer for op in profile.select()] == ["loop0", "gate"]
    assert [profile.select(op=op).ops[0].calls for op in ("LESS", "ADD")] == [6, 5]
    np.testing.assert_allclose(profile.outputs[0], 0.645656, rtol=1e-5)
