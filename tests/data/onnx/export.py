"""Write this folder's models. Needs onnx, and example_suite on PYTHONPATH."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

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


def sigmoids():
    net = Builder()
    net.node("Sigmoid", "sigmoid", "image")
    net.save(HERE / "sigmoid.onnx", [1, 16], [1, 16])

    def quantisation(name, scale, zero):
        values = {"scale": np.array(scale, "float32"), "zero": np.array(zero, "int8")}
        return [net.constant(f"{name}/{key}", value) for key, value in values.items()]

    net = Builder()
    x = net.node("DequantizeLinear", "in", "image", *quantisation("in", 1 / 32, 3))
    x = net.node("Sigmoid", "sigmoid", x)
    net.node("QuantizeLinear", "out", x, *quantisation("out", 1 / 256, -128))
    net.save(HERE / "sigmoid_int8.onnx", [1, 16], [1, 16], TensorProto.INT8)


def gelus():
    """Two branches, of which the second is far wider. The optimiser fuses and renames each GELU."""
    net, ends = Builder(), []
    root, one, half = (net.constant(str(v), np.array(v, "float32")) for v in (2**0.5, 1.0, 0.5))
    for name, width in {"/narrow": 2, "/wide": 512}.items():
        x = net.node("MatMul", f"{name}/fc/MatMul", "image", net.weights(name, 4, width))
        y = net.node("Erf", f"{name}/act/Erf", net.node("Div", f"{name}/act/Div", x, root))
        y = net.node("Mul", f"{name}/act/Mul", x, net.node("Add", f"{name}/act/Add", y, one))
        ends.append(net.node("Mul", f"{name}/act/Mul_1", y, half))
    net.node("Concat", "/head/Concat", *ends, axis=1)
    net.save(HERE / "gelus.onnx", [256, 4], [256, 514])


def lookup():
    """Its table has one row, so only an index of 0 is valid."""
    table = numpy_helper.from_array(np.ones((1, 4), np.float32), "table")
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "index"], ["row"], "lookup")],
        "lookup",
        [helper.make_tensor_value_info("index", TensorProto.INT64, [1])],
        [helper.make_tensor_value_info("row", TensorProto.FLOAT, [1, 4])],
        [table],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    (HERE / "lookup.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    gelus()
    sigmoids()
    dynamic()
    split()
    loop()
    lookup()
