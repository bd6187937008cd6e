"""Write models/mobilenet.tflite, with random weights. Needs ai-edge-litert, but no converter."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

RELU6 = schema.ActivationFunctionType.RELU6


class Builder:
    """A TFLite model, put together op by op. Tensors are known by their index."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.model = schema.ModelT(
            version=3, buffers=[schema.BufferT()], operatorCodes=[], subgraphs=[]
        )
        self.new_graph()

    def new_graph(self):
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, name, shape, data=None):
        tensor = schema.TensorT(name=name, shape=list(shape))
        if data is not None:
            tensor.type = getattr(schema.TensorType, data.dtype.name.upper())
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, name, shape):
        self.graph.inputs.append(self.tensor(name, shape))
        return self.graph.inputs[-1]

    def shape(self, tensor):
        return self.graph.tensors[tensor].shape

    def op(self, kind, name, inputs, shape, options=None):
        """A kind that TFLite does not know is a custom op. The last op's output is the graph's."""
        number = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code = schema.OperatorCodeT(deprecatedBuiltinCode=min(number, 127), builtinCode=number)
        code.customCode = kind if number == schema.BuiltinOperator.CUSTOM else None
        self.graph.outputs = [self.tensor(name, shape)]
        operator = schema.OperatorT(len(self.model.operatorCodes), inputs, self.graph.outputs)
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return self.graph.outputs[0]

    def weights(self, name, shape, outputs):
        values = (0.1 * self.random.standard_normal(size, "float32") for size in (shape, outputs))
        return [
            self.tensor(f"{name}/{key}", v.shape, v) for key, v in zip("wb", values, strict=True)
        ]

    def conv(self, name, x, outputs, kernel=1, stride=1):
        batch, height, width, channels = self.shape(x)
        inputs = [x, *self.weights(name, (outputs, kernel, kernel, channels), outputs)]
        options = schema.Conv2DOptionsT(
            strideW=stride, strideH=stride, fusedActivationFunction=RELU6
        )
        return self.op(
            "CONV_2D", name, inputs, (batch, height // stride, width // stride, outputs), options
        )

    def depthwise(self, name, x, kernel=3, stride=1):
        batch, height, width, channels = self.shape(x)
        inputs = [x, *self.weights(name, (1, kernel, kernel, channels), channels)]
        options = schema.DepthwiseConv2DOptionsT(strideW=stride, strideH=stride, depthMultiplier=1)
        shape = (batch, height // stride, width // stride, channels)
        return self.op("DEPTHWISE_CONV_2D", name, inputs, shape, options)

    def head(self, x):
        channels = self.shape(x)[-1]
        axes = self.tensor("head/axes", [2], np.array([1, 2], "int32"))
        x = self.op("MEAN", "head/pool", [x, axes], (1, channels), schema.ReducerOptionsT())
        inputs = [x, *self.weights("head/fc", (10, channels), 10)]
        return self.op(
            "FULLY_CONNECTED", "head/fc", inputs, (1, 10), schema.FullyConnectedOptionsT()
        )

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        Path(path).write_bytes(builder.Output())


def mobilenet():
    net = Builder()
    x = net.conv("stem/conv", net.input("image", (1, 128, 128, 3)), 16, kernel=3, stride=2)
    for block, (outputs, stride) in enumerate([(32, 1), (48, 2), (48, 1), (96, 2)], 1):
        x = net.conv(
            f"block{block}/pw", net.depthwise(f"block{block}/dw", x, stride=stride), outputs
        )
    net.head(x)
    return net


if __name__ == "__main__":
    mobilenet().save(Path(__file__).parent / "models" / "mobilenet.tflite")
