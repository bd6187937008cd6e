import subprocess
import sys

import numpy as np
import pytest
from uv import find_uv_bin

from pytest_edgeperf import RunnerError, UsageError
from tests.support.native import build_executorch_op
from tests.support.tools import DATA, MODELS

FOLDER = DATA / "executorch"
AFFINE = FOLDER / "affine.pte"
ROW = np.arange(4, dtype="float32").reshape(1, 4)


def test_the_planted_slow_layer_gets_its_own_name(profiler):
    convs = profiler.profile(MODELS / "mv2_slow.pte", rounds=2).select(category="conv").ops
    slowest = max(convs, key=lambda op: op.samples.statistic("min"))
    assert (slowest.layer, slowest.basis, slowest.source.file) == (
        "features.3.conv.1.0",
        "inferred",
        "net.py",
    )


@pytest.mark.parametrize("model", ["branches.pte", "branches_int8.pte"])
def test_parallel_branches_keep_their_own_times(profiler, model):
    convs = profiler.profile(FOLDER / model, rounds=2).select(category="conv").ops
    by_cost = sorted(convs, key=lambda op: op.samples.statistic("min"))
    assert [op.layer for op in by_cost] == ["light", "heavy.0", "heavy.1"]


def test_attention_takes_budgets_although_its_parts_share_one_debug_handle(profiler):
    profile = profiler.profile(FOLDER / "attention.pte", rounds=1)
    products = profile.select(category="matmul")
    products.assert_budget(median="1 s")
    assert [(op.layer, op.nodes[0].op) for op in products] == [
        *(("block.self_attn", f"aten::{op}") for op in ("linear", "bmm", "bmm", "linear")),
        ("block.linear1", "aten::linear"),
        ("block.linear2", "aten::linear"),
    ]
    profile.select(layer="block.self_attn").assert_budget(median="1 s")


def test_an_op_with_several_outputs_belongs_to_its_record(profiler):
    profile = profiler.profile(FOLDER / "split.pte", rounds=1)
    assert profile.select(category="matmul").ops[0].layer == "qkv"
    assert profile.select(op="*split*").count == 1


@pytest.mark.parametrize("form", ["array", "list", "name", "npy", "npz"])
def test_real_inputs_reach_the_model(profiler, tmp_path, form):
    np.save(tmp_path / "x.npy", ROW)
    np.savez(tmp_path / "x.npz", x=ROW)
    inputs = {"array": ROW, "list": [ROW], "name": {"x": ROW}, "npy": "x.npy", "npz": "x.npz"}[form]
    np.testing.assert_array_equal(
        profiler.profile(AFFINE, inputs=inputs, rounds=1).outputs, [2 * ROW + 1]
    )


def test_a_method_with_a_scalar_argument_runs(profiler):
    profile = profiler.profile(AFFINE, method="times", inputs=[ROW, 3], rounds=1)
    np.testing.assert_array_equal(profile.outputs, [3 * ROW])


def test_a_dynamic_shape_is_never_guessed(profiler):
    with pytest.raises(RunnerError, match=r"dynamic shape \(up to \[8, 4\]\).*shapes="):
        profiler.profile(AFFINE, method="batched")
    profile = profiler.profile(AFFINE, method="batched", shapes={"x": (3, 4)}, rounds=1)
    assert profile.outputs[0].shape == (3, 4)


def test_samples_take_turns(profiler):
    samples = [np.ones((n, 4), "float32") for n in (2, 5, 8)]
    profile = profiler.profile(AFFINE, method="batched", samples=samples, rounds=1)
    assert len(profile.total.samples[0]) % 3 == 0
    assert profile.outputs[0].shape == (2, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "why"),
    [
        ({"inputs": ROW.astype("float64")}, RunnerError, "must be float32, not float64"),
        ({"inputs": ROW.T}, RunnerError, r"must have shape \[1, 4\], not \[4, 1\]"),
        ({"inputs": [ROW, ROW]}, RunnerError, "takes input 'x', but was given 2"),
        ({"method": "batched", "shapes": [9, 4]}, RunnerError, r"up to \[8, 4\]"),
        ({"shapes": {"y": [1, 4]}}, RunnerError, "shapes has 'y'"),
        ({"method": "forwrd"}, UsageError, "Did you mean 'forward'"),
        ({"delegate": "xnnpack"}, UsageError, "cannot honour the argument delegate"),
        ({"delegate": None}, UsageError, "cannot honour the argument delegate"),
        ({"dissect": True}, UsageError, "cannot honour the argument dissect"),
        ({"threads": 0}, UsageError, "at least 1"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(profiler, arguments, error, why):
    with pytest.raises(error, match=why):
        profiler.profile(AFFINE, **arguments)


def test_weights_in_a_data_file_are_deployed_and_used(profiler):
    with pytest.raises(UsageError, match=r"keeps its weights in a \.ptd"):
        profiler.profile(FOLDER / "external.pte")
    profile = profiler.profile(
        FOLDER / "external.pte", files=[FOLDER / "external.ptd"], inputs=ROW, rounds=1
    )
    np.testing.assert_array_equal(profile.outputs, [2 * ROW + 1])


def test_a_custom_op_runs_once_its_library_is_given(profiler, workdir, tmp_path):
    # A program that calls an operator which no wheel has.
    model = tmp_path / "custom.pte"
    model.write_bytes(AFFINE.read_bytes().replace(b"aten::addmm", b"mine::addmm"))
    with pytest.raises(RunnerError, match="mine::addmm"):
        profiler.profile(model)
    profile = profiler.profile(model, custom_ops=[build_executorch_op(workdir, tmp_path)], rounds=1)
    assert profile.select(op="mine::addmm").count == 1
    np.testing.assert_array_equal(profile.outputs, [np.full((1, 4), 42)])


@pytest.mark.parametrize(
    "damage", [lambda data: data[:40000], lambda data: b"junk" * 100, lambda data: b""]
)
def test_a_corrupt_model_is_named(profiler, tmp_path, damage):
    (tmp_path / "bad.pte").write_bytes(damage((MODELS / "mv2_xnnpack.pte").read_bytes()))
    with pytest.raises(
        RunnerError, match=r"bad\.pte is (damaged or cut short|not an ExecuTorch program)"
    ):
        profiler.profile("bad.pte")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.5.1", "1.4.1"])
def test_a_boards_own_environment_with_torch(make_profiler, pytestconfig, version):
    venv = pytestconfig.cache.mkdir(f"torch-{version}")
    if not (venv / "ready").exists():
        subprocess.run(
            [find_uv_bin(), "venv", "--seed", "--clear", "-p", sys.executable, venv], check=True
        )
        pip = [venv / "bin" / "pip", "install", "-q", "torch==2.13.0", f"executorch=={version}"]
        subprocess.run(pip, check=True)
        (venv / "ready").touch()
    profiler = make_profiler(runtimes={}, python=str(venv / "bin" / "python"))
    if version == "1.4.1":
        with pytest.raises(RunnerError, match=r"no event tracer.*EXECUTORCH_ENABLE_EVENT_TRACER"):
            profiler.profile(AFFINE)
    else:
        np.testing.assert_array_equal(
            profiler.profile(AFFINE, inputs=ROW, rounds=1).outputs, [2 * ROW + 1]
        )
