"""Every runtime that has a GPU delegate, run on a software GPU."""

import pytest

from pytest_edgeperf import CheckFailed, RunnerError, UsageError
from tests.support.tools import DATA, RUNTIMES
from tests.support.vulkan import software_gpu

pytestmark = pytest.mark.slow
BACK_ENDS = pytest.mark.parametrize(("suffix", "delegate"), [("tflite", "gpu"), ("onnx", "webgpu")])


@pytest.fixture
def profiler(make_profiler):
    return make_profiler(runtimes=RUNTIMES | {"onnxruntime": "1.27.0"})


@BACK_ENDS
def test_a_heavy_layer_ranks_first_and_a_fallback_is_named(profiler, suffix, delegate):
    plain, heavy, fallback = (
        profiler.profile(
            DATA / f"gpu/{name}.{suffix}", delegate=delegate, env=software_gpu(), rounds=1
        )
        for name in ("plain", "heavy", "fallback")
    )
    plain.assert_delegated()
    plain.assert_outputs_close(profiler.profile(DATA / f"gpu/plain.{suffix}", rounds=1), atol=1e-2)
    assert heavy.select(layer="mid").median > heavy.select(layer="stem").median
    first = heavy.compare(plain, tolerance="50%", op_tolerance="100%").findings[0]
    assert (first.type, first.layer.partition("/")[0]) == ("slower", "mid")
    assert "shapes" in [cause.what for cause in first.cause]
    assert fallback.select(op="copy from the GPU").count == 1
    with pytest.raises(CheckFailed, match="odd"):
        fallback.assert_delegated()
    findings = fallback.compare(plain, tolerance="50%").findings
    left = {own.layer for own in findings if own.type == "fell_back"}
    assert left == ({"head"} if suffix == "tflite" else {"odd"})


@BACK_ENDS
def test_a_gpu_that_is_not_there_is_an_error(profiler, suffix, delegate):
    env = software_gpu() | {"VK_ICD_FILENAMES": "/nowhere"}
    with pytest.raises(RunnerError, match=r"no GPU|did not load"):
        profiler.profile(DATA / f"gpu/plain.{suffix}", delegate=delegate, env=env, rounds=1)
    with pytest.raises(UsageError, match="dissect"):
        profiler.profile(DATA / f"gpu/plain.{suffix}", delegate=delegate, dissect=True)
