import platform
import shutil
import subprocess

import pytest

from pytest_edgeperf import RunnerError
from pytest_edgeperf.runtimes.tvm.kernels import kernel_ops
from tests.support.tools import MODELS, library_path, tool


@pytest.fixture
def profiler(make_profiler):
    return make_profiler(defaults={"rounds": 1, "iterations": 5})


def test_a_byoc_call_is_a_delegate_call(profiler, tvm_models):
    profile = profiler.profile(tvm_models / "byoc.so", delegate="toynpu")
    assert [op.delegate for op in profile.select("DELEGATE_CALL")] == ["toynpu"]
    repeated = profile.select(op="fused_conv2d1*").ops
    assert [op.layer.partition("#")[2] for op in repeated] == ["", "2"]
    assert repeated[0].shapes[0] == (1, 16, 16, 16)
    with pytest.raises(RunnerError, match="no call into the back end dnnl"):
        profiler.profile(tvm_models / "byoc.so", delegate="dnnl")


def test_known_back_ends_need_no_naming():
    names = [
        "fused_relax_nn_conv2d_dnnl",
        "tensorrt_0",
        "tvmgen_default_cmsis_nn_main_0",
        "fused_add",
    ]
    assert [op.delegate for op in kernel_ops((name, ()) for name in names)] == [
        "dnnl",
        "tensorrt",
        "cmsis_nn",
        None,
    ]


def test_a_symbolic_dimension_takes_its_size_from_shapes(profiler, tvm_models):
    assert profiler.profile(tvm_models / "dynamic.so", shapes={"batch": 3}).outputs[0].shape == (
        3,
        4,
    )


def test_a_library_for_another_processor_is_named_as_such(profiler, tvm_models, tmp_path):
    library = bytearray((tvm_models / "cnn.so").read_bytes())
    library[18] = 243
    (tmp_path / "other.so").write_bytes(library)
    with pytest.raises(RunnerError, match=f"compiled for riscv, but unit is {platform.machine()}"):
        profiler.profile("other.so")


NATIVE = {"native": True, "env": {"LD_LIBRARY_PATH": library_path()}}


def test_the_native_profile_finds_the_kernels(profiler, tvm_models):
    native = profiler.profile(tvm_models / "cnn.so", **NATIVE).native
    assert native.functions[0].name.startswith("fused_conv2d")
    assert sum(function.self_share for function in native.functions) == pytest.approx(100)
    assert sum(int(line.rpartition(" ")[2]) for line in native.collapsed().splitlines()) > 50


def test_stripped_code_goes_by_its_library(profiler, tvm_models, tmp_path):
    subprocess.run([tool("strip"), shutil.copy(tvm_models / "cnn.so", tmp_path)], check=True)
    assert profiler.profile("cnn.so", **NATIVE).native.functions[0].name == "[cnn.so]"


@pytest.mark.parametrize("model", ["mv2_xnnpack.pte", "mobilenet.tflite", "cnn.onnx"])
def test_other_runtimes_have_a_native_profile_too(profiler, model):
    functions = profiler.profile(MODELS / model, **NATIVE).native.functions
    assert functions[0].name not in ("[python]", "[unknown]")
