"""ONNX Runtime's traces from CUDA and WebGPU."""

import pytest

from pytest_edgeperf import CheckFailed, read_trace
from tests.support.samples import TRACES

GPU = TRACES / "gpu"


@pytest.mark.parametrize("model", [None, GPU / "ort_cuda.onnx"])
def test_cuda_nodes_have_the_times_of_their_kernels_and_keep_their_names(model):
    profile = read_trace(GPU / "ort_cuda_kernels.json", model=model)
    assert [profile.select(layer=name).median.us for name in ("stem", "gate")] == [4000, 100]


def test_webgpu_nodes_have_device_times_and_copies_are_shown_as_such():
    profile = read_trace(GPU / "ort-webgpu-1.27-profile.json")
    assert profile.select(layer="stem").median.us == pytest.approx(14360, abs=1)
    assert [op.op for op in profile.select(op="copy*")] == ["copy from the GPU", "copy to the GPU"]
    with pytest.raises(CheckFailed, match="odd"):
        profile.assert_delegated()


def test_times_of_queueing_take_no_op_budgets():
    profile = read_trace(GPU / "ort-webgpu-plugin-profile.json")
    profile.total.assert_budget(median="100 ms")
    with pytest.raises(CheckFailed, match="only how long it took to queue"):
        profile.select(layer="stem").assert_budget(median="1 s")
