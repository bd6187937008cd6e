"""A language model with random weights, in Optimum's form."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from export_onnx import Builder

HEADS, VOCABULARY, CONTEXT = 2, 128, 256


class Decoder(Builder):
    def __init__(self, size=32, layers=2, seed=0):
        super().__init__()
        self.random, self.size, self.layers = np.random.default_rng(seed), size, layers
        tokens = self.node("Gather", "embed", self.weights("embed", VOCABULARY, size), "input_ids")
        places = self.node("Gather", "place", self.weights("place", CONTEXT, size), "position_ids")
        self.x = self.node("Add", "embed/add", tokens, places)
        one = self.constant("one", np.array(1))
        seen = self.node("CumSum", "mask/count", "attention_mask", one)
        now = self.node("Transpose", "mask/now", self.node("Add", "mask/add", "position_ids", one))
        ahead = self.node("Cast", "mask/cast", self.node("Greater", "mask/ahead", seen, now), to=1)
        self.mask = self.node("Mul", "mask/mul", ahead, self.constant("low", np.float32(-1e9)))
        for index in range(layers):
            self.block(index)

    def linear(self, name, x, inputs, outputs):
        return self.node("MatMul", name, x, self.weights(name, inputs, outputs))

    def reshape(self, name, x, *shape):
        return self.node("Reshape", name, x, self.constant(f"{name}:to", np.array(shape)))

    def block(self, index):
        name, size, parts = f"layers/{index}", self.size, {}
        x = self.node(
            "LayerNormalization",
            f"{name}/norm",
            self.x,
            self.constant(f"{name}:g", np.ones(size, "f")),
        )
        for part in "query", "key", "value":
            own = self.linear(f"{name}/attention/{part}", x, size, size)
            own = self.reshape(f"{name}/attention/{part}_heads", own, 1, -1, HEADS, size // HEADS)
            parts[part] = self.node(
                "Transpose", f"{name}/attention/{part}_order", own, perm=[0, 2, 1, 3]
            )
            if part != "query":
                past, present = (f"{end}.{index}.{part}" for end in ("past_key_values", "present"))
                self.node("Concat", f"{name}/attention/{part}_cache", past, parts[part], axis=2)
                self.nodes[-1].output[0] = parts[part] = present
        keys = self.node("Transpose", f"{name}/attention/keys", parts["key"], perm=[0, 1, 3, 2])
        scores = self.node("MatMul", f"{name}/attention/scores", parts["query"], keys)
        scores = self.node("Add", f"{name}/attention/mask", scores, self.mask)
        y = self.node(
            "MatMul",
            f"{name}/attention/mix",
            self.node("Softmax", f"{name}/attention/softmax", scores),
            parts["value"],
        )
        y = self.node("Transpose", f"{name}/attention/order", y, perm=[0, 2, 1, 3])
        x = self.node(
            "Add",
            f"{name}/attention/add",
            x,
            self.reshape(f"{name}/attention/join", y, 1, -1, size),
        )
        y = self.node("Relu", f"{name}/relu", self.linear(f"{name}/up", x, size, 4 * size))
        self.x = self.node("Add", f"{name}/add", x, self.linear(f"{name}/down", y, 4 * size, size))

    def save(self, path):
        def value(name, *shape, kind=TensorProto.FLOAT):
            return helper.make_tensor_value_info(name, kind, shape)

        def caches(end, length):
            names = (f"{end}.{i}.{part}" for i in range(self.layers) for part in ("key", "value"))
            return [value(name, 1, HEADS, length, self.size // HEADS) for name in names]

        self.linear("head", self.x, self.size, VOCABULARY)
        self.nodes[-1].output[0] = "logits"
        lengths = {"input_ids": "new", "attention_mask": "total", "position_ids": "new"}
        inputs = [value(name, 1, own, kind=TensorProto.INT64) for name, own in lengths.items()]
        inputs += caches("past_key_values", "past")
        outputs = [value("logits", 1, "new", VOCABULARY), *caches("present", "total")]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.constants)
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9),
            path,
        )
