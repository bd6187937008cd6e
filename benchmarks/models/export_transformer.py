"""A small transformer, and copies with a wider layer: export_transformer.py RUNTIME FOLDER [NAME]

A wider layer computes more features and keeps only as many as before, so that no other changes.
RUNTIME is executorch or onnx, which need torch, or litert, which needs tensorflow. The first needs
example_suite on PYTHONPATH.
"""

import sys
from pathlib import Path

WIDTH, HEADS, TOKENS, WIDER = 32, 2, 96, 12
LINEARS = ("query", "key", "value", "output", "up", "down")
NAMES = ("base", *(f"{block}_{linear}" for block in range(2) for linear in LINEARS))
HERE = Path(__file__).resolve().parent


def sizes(name, block):
    """Each linear layer's inputs, the outputs that are kept, and the outputs that it computes."""
    plain = dict.fromkeys(LINEARS, (WIDTH, WIDTH))
    plain |= {"up": (WIDTH, 2 * WIDTH), "down": (2 * WIDTH, WIDTH)}
    return {
        linear: (inputs, outputs, outputs * (WIDER if name == f"{block}_{linear}" else 1))
        for linear, (inputs, outputs) in plain.items()
    }


def in_torch(name):
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self, sizes):
            super().__init__()
            self.sizes, self.norm1, self.norm2 = sizes, nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
            for linear, (inputs, _, outputs) in sizes.items():
                self.add_module(linear, nn.Linear(inputs, outputs))

        def linear(self, name, x):
            y, (_, kept, outputs) = getattr(self, name)(x), self.sizes[name]
            return y[..., :kept] if outputs > kept else y

        def forward(self, x):
            heads = (self.linear(own, x).unflatten(-1, (HEADS, -1)) for own in LINEARS[:3])
            y = nn.functional.scaled_dot_product_attention(*(own.transpose(1, 2) for own in heads))
            x = self.norm1(x + self.linear("output", y.transpose(1, 2).flatten(2)))
            y = nn.functional.gelu(self.linear("up", x))
            return self.norm2(x + self.linear("down", y))

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.Sequential(*(Block(sizes(name, block)) for block in range(2)))

        def forward(self, x):
            return self.blocks(x)

    torch.manual_seed(0)
    return Transformer().eval(), (torch.rand(1, TOKENS, WIDTH),)


def executorch(name, stem):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    from export_executorch import save

    edge = to_edge_transform_and_lower(
        torch.export.export(*in_torch(name)),
        partitioner=[XnnpackPartitioner()],
        generate_etrecord=True,
    )
    save(edge.to_executorch(), stem, HERE)


def onnx(name, stem):
    import sysconfig

    import torch

    model = torch.onnx.export(*in_torch(name), verbose=False).model_proto
    for entry in (entry for node in model.graph.node for entry in node.metadata_props):
        entry.value = entry.value.replace(f"{HERE}/", "")
        entry.value = entry.value.replace(sysconfig.get_path("purelib"), "site-packages")
    stem.with_suffix(".onnx").write_bytes(model.SerializeToString())


def litert(name, stem):
    import tempfile

    import keras
    import tensorflow as tf
    from keras import layers, ops

    class Block(layers.Layer):
        def __init__(self, block):
            super().__init__(name=f"block{block}")
            self.kept = {key: own[1] for key, own in sizes(name, block).items()}
            self.dense = {k: layers.Dense(own[2], name=k) for k, own in sizes(name, block).items()}
            self.norms = [layers.LayerNormalization(name=f"norm{index}") for index in (1, 2)]

        def linear(self, name, x):
            return self.dense[name](x)[..., : self.kept[name]]

        def call(self, x):
            heads = (
                ops.reshape(self.linear(own, x), (1, TOKENS, HEADS, -1)) for own in LINEARS[:3]
            )
            y = ops.reshape(ops.dot_product_attention(*heads), (1, TOKENS, WIDTH))
            x = self.norms[0](x + self.linear("output", y))
            return self.norms[1](x + self.linear("down", ops.gelu(self.linear("up", x))))

    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    x = keras.Input((TOKENS, WIDTH), batch_size=1)
    with tempfile.TemporaryDirectory() as saved:
        keras.Model(x, Block(1)(Block(0)(x)), name="net").export(saved, verbose=False)
        flat = tf.lite.TFLiteConverter.from_saved_model(saved).convert()
    stem.with_suffix(".tflite").write_bytes(flat)


if __name__ == "__main__":
    runtime, folder, *names = sys.argv[1:]
    for name in names or NAMES:
        exporter = {"executorch": executorch, "onnx": onnx, "litert": litert}[runtime]
        exporter(name, Path(folder) / f"transformer_{name}")
