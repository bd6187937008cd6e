def test_chat(edgeperf):
    chat = edgeperf.generate("models/chat.pte", prompt_tokens=16, new_tokens=8, rounds=2)

    with chat.checks():
        chat.time_to_first_token.assert_budget(median="100 ms")
        chat.decode_rate.assert_budget(at_least="20 tokens/s")
        chat.phase("decode").select(category="matmul").assert_budget(share="80%")
        chat.assert_no_regression()


def test_two_stages(edgeperf):
    models = {"finder": "models/cnn.onnx", "classifier": "models/mobilenet.tflite"}
    pipeline = edgeperf.scenario("two_stages.py", models=models, rounds=2)

    with pipeline.checks():
        pipeline.total.assert_budget(median="100 ms")
        pipeline.phase("classify").select(category="conv").assert_budget(median="50 ms")
