"""Write this folder's models. Needs onnx, and example_suite on PYTHONPATH."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from export_onnx import Builder

HERE = Path(__file__).parent


def dynamic():
    net = Builder()
    net.node("Add", "double", "image", "image")
    net.save(HERE / "dynamic.onnx", ["batch", 4], ["batch", 4])


def split():
    """OpenVINO does not take Det, which leaves it two partitions."""
    net = Builder()
    x = net.conv_relu("a", "image", 3, 4, 3)
    x = net.node(
        "Unsqueeze", "grow", net.node("Det", "det", x), net.constant("axes", np.array([2, 3]))
    )
    net.conv_relu("b", x, 4, 4, 1)
    net.save(HERE / "split.onnx", [1, 3, 8, 8], [1, 4, 1, 1])


def loop():
    def value(name, kind, shape):
        return helper.make_tensor_value_info(name, kind, shape)

    steps = [
        helper.make_node("Identity", ["go"], ["again"], "body/go"),
        helper.make_node("Sigmoid", ["x"], ["y"], "body/sigmoid"),
    ]
    flags = [value(name, TensorProto.BOOL, []) for name in ("go", "again")]
    x, y = (value(name, TensorProto.FLOAT, [64, 64]) for name in "xy")
    body = helper.make_graph(
        steps, "body", [value("i", TensorProto.INT64, []), flags[0], x], [flags[1], y]
    )
    net = Builder()
    net.node("Loop", "loop", net.constant("trips", np.array(3)), "", "image", body=body)
    net.save(HERE / "loop.onnx", [64, 64], [64, 64])


if __name__ == "__main__":
    dynamic()
    split()
    loop()
