"""Export the test programs in this folder. Needs torch 2.13.0 and executorch 1.5.1.

Run it with example_suite on PYTHONPATH.
"""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from export_executorch import save

HERE = Path(__file__).resolve().parent


class Branches(nn.Module):
    """Parallel convolutions of one kind, with costs far enough apart to expose a swapped name."""

    def __init__(self):
        super().__init__()
        self.heavy = nn.Sequential(nn.Conv2d(8, 16, 5, padding=2), nn.Conv2d(16, 8, 9, padding=4))
        self.light = nn.Conv2d(8, 8, 3, padding=1)
        self.pool = nn.MaxPool2d(2)

    def forward(self, x):
        return self.pool(self.heavy(x) + self.light(x))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.block = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)

    def forward(self, ids):
        return self.block(self.embed(ids))


class Affine(nn.Module):
    """y = 2x + 1, so that tests know the right answer."""

    def __init__(self):
        super().__init__()
        self.scale = nn.Linear(4, 4)
        self.scale.weight.data = 2 * torch.eye(4)
        self.scale.bias.data = torch.ones(4)

    def forward(self, x):
        return self.scale(x)


class Times(nn.Module):
    def forward(self, x, factor: int):
        return x * factor


def quantised(model, example):
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    prepared = prepare_pt2e(torch.export.export(model, example).module(), quantizer)
    prepared(*example)
    return convert_pt2e(prepared)


def export(name, methods, xnnpack=True, config=None):
    partitioners = [XnnpackPartitioner()] if xnnpack else None
    edge = to_edge_transform_and_lower(methods, partitioner=partitioners, generate_etrecord=True)
    program = edge.to_executorch(config)
    save(program, HERE / name, HERE)
    return program


if __name__ == "__main__":
    torch.manual_seed(0)
    trace = torch.export.export
    image, row = (torch.ones(1, 8, 48, 48),), (torch.ones(1, 4),)
    export("branches", trace(Branches().eval(), image))
    export("branches_int8", trace(quantised(Branches().eval(), image), image))
    export("attention", trace(Attention().eval(), (torch.randint(50, (1, 8)),)))
    batch = {"x": {0: torch.export.Dim("batch", max=8)}}
    methods = {
        "forward": trace(Affine(), row),
        "batched": trace(Affine(), (torch.ones(2, 4),), dynamic_shapes=batch),
        "times": trace(Times(), (*row, 3)),
    }
    export("affine", methods, xnnpack=False)
    external = ExecutorchBackendConfig(external_constants=True)
    program = export("external", trace(Affine(), row), xnnpack=False, config=external)
    program.write_tensor_data_to_file(HERE)
    (HERE / "_default_external_constant.ptd").rename(HERE / "external.ptd")
