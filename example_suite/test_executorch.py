"""The time limits here leave room for a slow, busy machine. Real ones would be much tighter."""

import numpy as np


def test_mobilenet(edgeperf, mobilenet):
    profile = edgeperf.profile(mobilenet, threads=1)

    with profile.checks():  # report every miss, not only the first
        profile.total.assert_budget(median={"pi4": "60 ms", "*": "40 ms"})
        profile.select("DELEGATE_CALL").assert_budget(median="40 ms", count=1)
        profile.select(layer="features.3.conv.1").assert_budget(median="10 ms")
        profile.select(category="conv").each().assert_budget(share="45%")
        profile.assert_delegated()
        profile.assert_no_regression(tolerance="10%", op_tolerance="25%")


def test_start_up(edgeperf, mobilenet):
    profile = edgeperf.profile(mobilenet, threads=1)  # the same request: not captured again

    profile.load_time.assert_budget(median="500 ms")
    profile.first_inference.assert_budget(median="500 ms")
    profile.peak_memory.assert_budget(max="600 MB")


def test_portable_kernels(edgeperf):
    image = np.full((1, 3, 32, 32), 0.5, np.float32)
    profile = edgeperf.profile("models/mv2_portable.pte", inputs=image, rounds=3)

    profile.select(op="aten::convolution").assert_budget(median="500 ms", count=14)
    profile.select(layer="classifier").assert_budget(share="10%")
    (logits,) = profile.outputs
    assert logits.shape == (1, 10)
    assert np.isfinite(logits).all()


def test_stays_on_the_delegate(edgeperf, backbone):
    profile = edgeperf.profile(backbone, threads=1)

    with profile.checks():
        profile.assert_delegated(allow=["*nms*"])  # any other op on the CPU fails
        profile.assert_no_regression(tolerance="10%", op_tolerance="25%")
