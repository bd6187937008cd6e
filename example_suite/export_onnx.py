"""Write models/cnn.onnx, with random weights. Needs onnx."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """An ONNX model, put together node by node."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.nodes, self.constants = [], []

    def node(self, kind, name, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"{name}:out"], name, **attributes))
        return f"{name}:out"

    def constant(self, name, array):
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, name, *shape):
        return self.constant(f"{name}:w", 0.1 * self.random.standard_normal(shape, "float32"))

    def conv_relu(self, name, x, inputs, outputs, kernel, stride=1):
        weights = self.weights(name, outputs, inputs, kernel, kernel)
        x = self.node(
            "Conv", f"{name}/conv", x, weights, strides=[stride] * 2, pads=[kernel // 2] * 4
        )
        return self.node("Relu", f"{name}/relu", x)

    def save(self, path, input_shape, output_shape, dtype=TensorProto.FLOAT):
        ends = ("image", input_shape), (self.nodes[-1].output[0], output_shape)
        first, last = (helper.make_tensor_value_info(n, dtype, s) for n, s in ends)
        graph = helper.make_graph(self.nodes, "net", [first], [last], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, path)


if __name__ == "__main__":
    net = Builder()
    x = net.conv_relu("stem", "image", 3, 16, 3, stride=2)
    x = net.conv_relu("block1", x, 16, 16, 3)
    x = net.conv_relu("block2", x, 16, 16, 3)
    x = net.conv_relu("wide", x, 16, 32, 5)
    x = net.node("Flatten", "head/flatten", net.node("GlobalAveragePool", "head/pool", x))
    net.node("MatMul", "head/fc", x, net.weights("head/fc", 32, 10))
    net.save(Path(__file__).parent / "models" / "cnn.onnx", [1, 3, 32, 32], [1, 10])
