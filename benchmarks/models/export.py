"""Export the benchmarks' models: export.py executorch|litert, with example_suite on PYTHONPATH.

Each is a stack of equal convolutions, so that a layer holds about 5% of the time.
"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHANNELS, SIZE = 16, 32
# The seed of the weights, and each layer's kernel width.
VARIANTS = {
    "base": (0, [7] * 20),
    "reweighted": (1, [7] * 20),
    "longer": (1, [7] * 22),
    "one_wider": (1, [7] * 11 + [9] + [7] * 8),
}


def executorch(name, seed, widths):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    from export_executorch import save

    torch.manual_seed(seed)
    layers = [torch.nn.Conv2d(CHANNELS, CHANNELS, (1, w), padding=(0, w // 2)) for w in widths]
    image = torch.zeros(1, CHANNELS, SIZE, SIZE)
    exported = torch.export.export(torch.nn.Sequential(*layers).eval(), (image,))
    edge = to_edge_transform_and_lower(
        exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
    )
    save(edge.to_executorch(), HERE / name, HERE)


def litert(name, seed, widths):
    from export_litert import RELU6, Builder, schema

    net = Builder(seed)
    x = net.input("image", (1, SIZE, SIZE, CHANNELS))
    for index, width in enumerate(widths):
        weights = net.weights(str(index), (CHANNELS, 1, width, CHANNELS), CHANNELS)
        options = schema.Conv2DOptionsT(strideW=1, strideH=1, fusedActivationFunction=RELU6)
        x = net.op("CONV_2D", str(index), [x, *weights], net.shape(x), options)
    net.save(HERE / f"{name}.tflite")


if __name__ == "__main__":
    for variant, recipe in VARIANTS.items():
        {"executorch": executorch, "litert": litert}[sys.argv[1]](variant, *recipe)
