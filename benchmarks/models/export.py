"""Export the benchmarks' models: export.py executorch|litert|onnx|tvm FOLDER

It needs that runtime's exporter, and example_suite on PYTHONPATH. Most models are stacks of equal
convolutions, so that a layer holds about 5% of the time. Those in this folder are the first four.
"""

import sys
from pathlib import Path

CHANNELS = 16
# The seed of the weights, each layer's kernel width, and the image's size in ExecuTorch and LiteRT.
STACKS = {
    "base": (0, [7] * 20, (32, 32)),
    "reweighted": (1, [7] * 20, (32, 32)),
    "longer": (1, [7] * 22, (32, 32)),
    "one_wider": (1, [7] * 11 + [9] + [7] * 8, (32, 32)),
    "small": (0, [11] * 20, (20, 28)),
    "small_retrained": (1, [11] * 20, (20, 28)),
    "small_one_wider": (1, [11] * 11 + [13] + [11] * 8, (20, 28)),
    "small_four_wider": (1, [11, 11, 13, 11, 11] * 4, (20, 28)),
    "small_longer": (1, [11] * 22, (20, 28)),
}
# Dense layers read each weight once, so their speed is that of the cache that holds them.
DENSE = {
    "fits": (10, 140),
    "fits_longer": (11, 140),
    "spills": (10, 1100),
    "spills_longer": (11, 1100),
}


def executorch(folder):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    from export_executorch import save

    def export(name, layers, shape):
        exported = torch.export.export(torch.nn.Sequential(*layers).eval(), (torch.zeros(shape),))
        edge = to_edge_transform_and_lower(
            exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
        )
        save(edge.to_executorch(), folder / name, Path(__file__).resolve().parent)

    for name, (seed, widths, (size, _)) in STACKS.items():
        torch.manual_seed(seed)
        layers = [torch.nn.Conv2d(CHANNELS, CHANNELS, (1, w), padding=(0, w // 2)) for w in widths]
        export(name, layers, (1, CHANNELS, size, size))
    for name, (count, width) in DENSE.items():
        export(name, [torch.nn.Linear(width, width) for _ in range(count)], (1, width))
        (folder / f"{name}.etrecord").unlink()


def litert(folder):
    from export_litert import RELU6, Builder, schema

    for name, (seed, widths, (_, size)) in STACKS.items():
        net = Builder(seed)
        x = net.input("image", (1, size, size, CHANNELS))
        for index, width in enumerate(widths):
            weights = net.weights(str(index), (CHANNELS, 1, width, CHANNELS), CHANNELS)
            options = schema.Conv2DOptionsT(strideW=1, strideH=1, fusedActivationFunction=RELU6)
            x = net.op("CONV_2D", str(index), [x, *weights], net.shape(x), options)
        net.save(folder / f"{name}.tflite")
    for name, (count, width) in DENSE.items():
        net = Builder()
        x = net.input("features", (1, width))
        for index in range(count):
            inputs = [x, *net.weights(str(index), (width, width), width)]
            options = schema.FullyConnectedOptionsT(fusedActivationFunction=RELU6)
            x = net.op("FULLY_CONNECTED", str(index), inputs, (1, width), options)
        net.save(folder / f"{name}.tflite")


def onnx(folder, size=32):
    import numpy as np

    from export_onnx import Builder

    for name in ("small", "small_retrained", "small_longer"):
        net, x = Builder(), "image"
        net.random = np.random.default_rng(STACKS[name][0])
        for index in range(len(STACKS[name][1])):
            x = net.conv_relu(str(index), x, CHANNELS, CHANNELS, 3)
        net.save(folder / f"{name}.onnx", *[[1, CHANNELS, size, size]] * 2)


def tvm(folder):
    import tempfile

    from onnx import load

    from export_tvm import build, from_onnx

    with tempfile.TemporaryDirectory() as scratch:
        onnx(Path(scratch), size=8)
        for path in Path(scratch).iterdir():
            build(from_onnx(load(path)), folder / f"{path.stem}.so")


if __name__ == "__main__":
    exporters = {"executorch": executorch, "litert": litert, "onnx": onnx, "tvm": tvm}
    exporters[sys.argv[1]](Path(sys.argv[2]))
