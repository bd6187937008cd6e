import numpy as np

LENIENT = {"tolerance": "300%", "op_tolerance": "900%"}
FEW = {"rounds": 2, "iterations": 5}


def test_etrecord(edgeperf):
    samples = [np.full((1, 4), value, "float32") for value in (1, 2)]
    profile = edgeperf.profile("affine.pte", samples=samples, **FEW)
    profile.total.assert_budget(median="10 s")
    profile.select(layer="scale").assert_budget(median="10 s", max_count=3)
    profile.assert_outputs_close(min_snr="30 dB")
    profile.assert_no_regression(metrics={"peak_memory": "300%", "model_size": "0%"}, **LENIENT)


def test_scenario(edgeperf):
    models = {"double": "dynamic.onnx", "squash": "sigmoid.onnx"}
    profile = edgeperf.scenario("two_models.py", models=models, **FEW)
    profile.phase("squash").total.assert_budget(median="10 s")
    profile.assert_no_regression(**LENIENT)


def test_generation(edgeperf):
    chat = edgeperf.generate("base.tflite", prompt_tokens=4, new_tokens=2, **FEW)
    chat.decode_rate.assert_budget(at_least="0.01 tokens/s")
    chat.assert_no_regression(**LENIENT)


def test_sustained(edgeperf):
    profile = edgeperf.profile("sigmoid.onnx", name="hot", duration="0.2 s")
    profile.sustained.assert_budget(median="10 s")
    profile.assert_no_regression(**LENIENT)


def test_secrets(edgeperf):
    profile = edgeperf.profile(
        "costs.tflite",
        delegate="libnpu.so",
        delegate_options={"us_per_channel": 5, "api_token": "not-a-real-token"},
        env={"MODE": "a", "LAB_PASSWORD": "not-a-real-password"},
        **FEW,
    )
    profile.assert_no_regression(**LENIENT)


def test_changed(edgeperf):
    profile = edgeperf.profile("changed.tflite", delegate=None, **FEW)
    profile.assert_no_regression(metrics={"model_size": "0%"})


def test_ranking(edgeperf):
    first = edgeperf.profile("conv3.tflite", name="small", **FEW)
    second = edgeperf.profile("conv5.tflite", name="large", **FEW)
    edgeperf.rank({"small": first, "large": second}, tolerance="50%")


def test_trace(edgeperf):
    profile = edgeperf.load("split_xnnpack.etdp", model="split_xnnpack.pte", warmup=2)
    profile.select(layer="norm").assert_budget(median="1 ms", max_count=3)
    profile.assert_no_regression(**LENIENT)
