"""Write language models. Needs onnx and ai-edge-litert, and example_suite on PYTHONPATH."""

from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export_litert import Builder
from onnx_decoder import HEADS, VOCABULARY, Decoder

HERE = Path(__file__).parent


def onnx_decoder(path, decode=8, prefill=8, **sizes):
    """The layer `only_decode` reads the past, and `only_prefill` all new tokens but the first."""
    net = Decoder(**sizes)
    one, end = net.constant("from", np.array([1])), net.constant("to", np.array([2**20]))
    rest = net.node("Slice", "rest", net.x, one, end, one)
    for name, x, size, width in (
        ("only_decode", "past_key_values.0.key", net.size // HEADS, decode),
        ("only_prefill", rest, net.size, prefill),
    ):
        y = net.linear(f"{name}/up", x, size, width)
        y = net.node(
            "ReduceSum", f"sum_of_{name}", net.linear(f"{name}/down", y, width, 1), keepdims=0
        )
        net.x = net.node(
            "Add",
            f"add_{name}",
            net.x,
            net.node("Mul", f"drop_{name}", y, net.constant(name, np.float32(1e-9))),
        )
    net.save(path)


def litert_decoder(path, decode=64, prefill=64, size=32, context=64, seed=0, in_place=True):
    """Two layers. `decode` and `prefill` are the widths of layers/0/up in those signatures."""
    net = Builder()
    net.model.signatureDefs = []

    def numbers(*values):
        return net.tensor("numbers", [len(values)], np.array(values, "int32"))

    def linear(name, x, outputs):
        random = np.random.default_rng([seed, *name.encode()])
        data = 0.3 * random.standard_normal((outputs, net.shape(x)[-1]), "float32")
        options = schema.FullyConnectedOptionsT(keepNumDims=True)
        inputs = [x, net.tensor(f"{name}:w", data.shape, data), -1]
        return net.op("FULLY_CONNECTED", name, inputs, [*net.shape(x)[:-1], outputs], options)

    def whole(tensor):
        net.graph.tensors[tensor].type = schema.TensorType.INT32
        return tensor

    for key, length in {"decode": 1, "prefill_8": 8, "prefill_24": 24}.items():
        if net.graph.operators:
            net.new_graph()
        shape, cache = [1, 1, length, size], [1, 1, context, size]
        ends = {
            "tokens": whole(net.input("tokens", [1, length])),
            "input_pos": whole(net.input("input_pos", [length])),
        }
        ends["mask"], outputs = net.input("mask", [1, 1, length, context]), {}
        table = np.random.default_rng(seed).standard_normal((VOCABULARY, size), "float32")
        x = net.op(
            "GATHER",
            "embed",
            [net.tensor("embed:w", table.shape, table), ends["tokens"]],
            shape[1:],
            schema.GatherOptionsT(),
        )
        x = net.op("RESHAPE", "embed/heads", [x, numbers(*shape)], shape)
        start = whole(net.op("SLICE", "start", [ends["input_pos"], numbers(0), numbers(1)], [1]))
        start = whole(
            net.op(
                "CONCATENATION",
                "corner",
                [numbers(0, 0), start, numbers(0)],
                [4],
                schema.ConcatenationOptionsT(),
            )
        )
        for index in range(2):
            name, held = f"layers/{index}", {}
            for part in "kv":
                own = f"kv_cache_{part}_{index}"
                ends[own] = net.input(own, cache)
                inputs = [ends[own], linear(f"{name}/{part}", x, size), start]
                held[part] = net.op("DYNAMIC_UPDATE_SLICE", f"{name}/{part}_cache", inputs, cache)
                outputs[own] = (
                    held[part]
                    if in_place
                    else net.op("MAXIMUM", f"{name}/{part}_copy", [held[part]] * 2, cache)
                )
            if index and key != "decode":
                break
            wide = [1, 1, length, context]
            y = net.op(
                "BATCH_MATMUL",
                f"{name}/scores",
                [linear(f"{name}/q", x, size), held["k"]],
                wide,
                schema.BatchMatMulOptionsT(adjY=True),
            )
            y = net.op("ADD", f"{name}/mask", [y, ends["mask"]], wide, schema.AddOptionsT())
            y = net.op("SOFTMAX", f"{name}/softmax", [y], wide, schema.SoftmaxOptionsT(beta=0.1))
            y = net.op(
                "BATCH_MATMUL", f"{name}/mix", [y, held["v"]], shape, schema.BatchMatMulOptionsT()
            )
            width = 64 if index else decode if key == "decode" else prefill
            y = net.op(
                "TANH", f"{name}/tanh", [linear(f"{name}/up", y, width)], [*shape[:-1], width]
            )
            x = net.op(
                "ADD",
                f"{name}/add",
                [x, linear(f"{name}/down", y, size)],
                shape,
                schema.AddOptionsT(),
            )
        if key == "decode":
            outputs["logits"] = linear("head", x, VOCABULARY)
        net.graph.outputs = list(outputs.values())
        maps = (
            [schema.TensorMapT(name, at) for name, at in own.items()] for own in (ends, outputs)
        )
        net.model.signatureDefs.append(
            schema.SignatureDefT(*maps, key, len(net.model.subgraphs) - 1)
        )
    net.save(path)


if __name__ == "__main__":
    for name, widths in {
        "base": {},
        "slow_decode": {"decode": 1024},
        "slow_prefill": {"prefill": 1024},
    }.items():
        onnx_decoder(HERE / f"{name}.onnx", **widths)
        litert_decoder(HERE / f"{name}.tflite", size=16, **widths)
    litert_decoder(HERE / "two_caches.tflite", size=16, in_place=False)
