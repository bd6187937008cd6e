import numpy as np

LENIENT = {"tolerance": "300%", "op_tolerance": "900%"}


def test_python(edgeperf):
    arguments = {"inputs": [np.ones((1, 4), "float32")], "env": {"MODE": "a", "LAB_TOKEN": "b"}}
    profile = edgeperf.profile("dynamic.onnx", name="onnx", rounds=2, **arguments)
    profile.assert_no_regression(**LENIENT)
    profile = edgeperf.profile("affine.pte", etrecord="affine.etrecord", method="forward", rounds=2)
    profile.total.assert_budget(median="1 s")
    profile.assert_no_regression(**LENIENT)


def test_runner(edgeperf):
    profile = edgeperf.profile("affine.pte", runner="executor_runner", rounds=2, warmup=3)
    profile.assert_no_regression(**LENIENT)


def test_trace(edgeperf):
    profile = edgeperf.load("split_xnnpack.etdp", model="split_xnnpack.pte", warmup=2)
    profile.select(layer="norm").assert_budget(median="1 ms", max_count=3)
    profile.assert_no_regression(**LENIENT)


def test_vela(edgeperf):
    profile = edgeperf.profile("quantised.tflite", runtime="vela", delegate="ethos-u55-128")
    profile.assert_no_regression()
