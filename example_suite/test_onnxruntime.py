def test_onnxruntime(edgeperf):
    profile = edgeperf.profile("models/cnn.onnx", rounds=3)

    with profile.checks():
        profile.total.assert_budget(median="20 ms")
        profile.select(layer="block1").assert_budget(median="5 ms")
        profile.select(category="conv").assert_budget(count=4)
