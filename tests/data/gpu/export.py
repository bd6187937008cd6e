"""Write this folder's models. Needs onnx and ai-edge-litert, and example_suite on PYTHONPATH."""

from pathlib import Path

import export_litert
import export_onnx

HERE = Path(__file__).parent


def onnx(name, kernel=1, fallback=False):
    """WebGPU does not take Hardmax."""
    net = export_onnx.Builder()
    x = net.conv_relu("mid", net.conv_relu("stem", "image", 3, 16, 3), 16, 16, kernel)
    x = net.node("Hardmax" if fallback else "Softmax", "odd", x)
    net.conv_relu("head", x, 16, 8, 1)
    net.save(HERE / f"{name}.onnx", [1, 3, 16, 16], [1, 8, 16, 16])


def litert(name, kernel=1, fallback=False):
    """The GPU takes one partition, so XNNPACK gets all that follows a fallback."""
    net = export_litert.Builder()
    x = net.conv("stem", net.input("image", (1, 16, 16, 3)), 16, kernel=3)
    x = net.conv("mid", x, 16, kernel=kernel)
    kind, options = (
        "LOCAL_RESPONSE_NORMALIZATION",
        export_litert.schema.LocalResponseNormalizationOptionsT(1, 1, 1, 1),
    )
    x = net.op(kind, "odd", [x], net.shape(x), options) if fallback else x
    net.conv("head", x, 8, kernel=1)
    net.save(HERE / f"{name}.tflite")


if __name__ == "__main__":
    for write in onnx, litert:
        write("plain")
        write("heavy", kernel=7)
        write("fallback", fallback=True)
