"""ONNX Runtime's WebGPU plugin, run on a software GPU."""

import pytest

from pytest_edgeperf import CheckFailed
from tests.support.tools import DATA
from tests.support.vulkan import software_gpu

pytestmark = pytest.mark.slow


def test_the_webgpu_plugin_gives_a_total_and_says_why_no_more(make_profiler):
    arguments = {"delegate": "webgpu", "env": software_gpu(), "rounds": 1}
    profile = make_profiler().profile(DATA / "gpu/plain.onnx", **arguments)
    profile.assert_delegated()
    assert profile.total.median.us > 0
    with pytest.raises(CheckFailed, match="queue"):
        profile.select(layer="stem").assert_budget(median="1 s")
