"""Native call profiles from gperftools."""

import pytest

from pytest_edgeperf import read_trace
from tests.support.samples import TRACES


@pytest.mark.parametrize("name", ["gperftools_pprof_text.txt", "gperftools_collapsed_own.txt"])
def test_a_native_call_profile_gives_shares(name):
    top = read_trace(TRACES / "native" / name).native.functions[0]
    assert top.name == "fused_conv2d1_add_relu_compute_"
    assert top.self_share == pytest.approx(100 * 310 / 327)
