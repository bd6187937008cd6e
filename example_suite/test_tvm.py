from pathlib import Path

import pytest

LIBRARY = Path(__file__).parent / "models" / "cnn.so"


@pytest.mark.skipif(not LIBRARY.exists(), reason="compile it for your board with export_tvm.py")
def test_tvm(edgeperf):
    profile = edgeperf.profile(LIBRARY, rounds=1)

    with profile.checks():
        profile.total.assert_budget(median="300 ms")
        profile.select(op="*conv2d*").assert_budget(count=4)
        profile.select(category="matmul").assert_budget(share="10%")
