def test_litert(edgeperf):
    profile = edgeperf.profile("models/mobilenet.tflite", delegate="xnnpack", rounds=3)

    with profile.checks():
        profile.select("DELEGATE_CALL").assert_budget(median="40 ms", count=1)
        profile.select(layer="block3").assert_budget(median="15 ms")
        profile.assert_delegated()


def test_layers_inside_an_opaque_delegate(edgeperf):
    """With an NPU, pass its library as the delegate, such as "/usr/lib/libvx_delegate.so"."""
    profile = edgeperf.profile("models/mobilenet.tflite", dissect=True, rounds=2)

    profile.select(category="conv").each().assert_budget(share="60%")
