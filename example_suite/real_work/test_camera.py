def test_classifier_keeps_up(edgeperf):
    search = edgeperf.profile(
        "models/minilm.onnx", shapes={"batch_size": 1, "sequence_length": 32}, rate="5/s"
    )
    camera = edgeperf.profile("models/classifier.onnx", rate="10/s", beside=[search])

    with camera.checks():
        camera.missed_deadlines.assert_budget(max="5%")
        camera.cpu_time.assert_budget(median="90 ms")
        camera.assert_no_regression()
