"""How much of public models' op time has a layer: python -m benchmarks.layers FOLDER [GLOB]

models/export_public.py fills the folder.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.rig import capturing
from benchmarks.rules import print_row
from pytest_edgeperf.profile.layers import dotted

SHAPES = {"batch_size": 1, "sequence_length": 32}


def depth(layer):
    """A name that ends in its operator, as /encoder/fc/MatMul does, is one level less deep."""
    return len(dotted(layer).split(".")) - ("/" in layer) if layer else 0


def main(folder, glob="*"):
    print_row("Model", "Ops", "Depth 2 or more", "Depth 3 or more", "Most of the rest")
    print_row(*["---"] * 5)
    for path in sorted(Path(folder).resolve().glob(glob), key=lambda own: (own.suffix, own.name)):
        if path.suffix not in (".pte", ".onnx", ".tflite"):
            continue
        shapes = {"shapes": SHAPES} if path.name.endswith(("optimum.onnx", "int8.onnx")) else {}
        with capturing() as capture:
            profile = capture(path, rounds=1, iterations=5, **shapes).profile
        leaves = [op for op in profile.leaves(profile.children[None]) if op.samples]
        by_depth, rest = Counter(), Counter()
        for op in leaves:
            by_depth[min(depth(op.layer), 3)] += (time := op.samples.statistic("median"))
            if depth(op.layer) < 2:
                rest[f"{op.op.partition(' (')[0]} in {op.layer or 'no layer'}"] += time
        whole = by_depth.total()
        shares = (f"{time / whole:.1%}" for time in (by_depth[2] + by_depth[3], by_depth[3]))
        most = "; ".join(f"{name} {time / whole:.1%}" for name, time in rest.most_common(2))
        print_row(path.name, len(leaves), *shares, most)


if __name__ == "__main__":
    main(*sys.argv[1:])
