"""Whether a wider layer is ranked first, with its shapes: python -m benchmarks.widening FOLDER

models/export_transformer.py fills the folder.
"""

import re
import sys
from pathlib import Path

from benchmarks.models.export_transformer import NAMES, sizes
from benchmarks.rig import own_board
from benchmarks.rules import print_row
from pytest_edgeperf import Profiler
from pytest_edgeperf.compare.causes import causes_in_words


def is_right(finding, name):
    """Runtimes differ in how they spell a layer, and in which way round its weights are."""
    block, linear = name.split("_")
    inputs, old, new = sizes(name, block)[linear]
    shapes = next((cause for cause in finding.cause if cause.what == "shapes"), None)
    return bool(
        re.search(rf"blocks?\.?{block}(_1)?[./]{linear}(_1)?(/|$)", finding.layer or "")
        and shapes
        and re.match(f"weights ({inputs}x{old}|{old}x{inputs}),", shapes.before)
        and re.match(f"weights ({inputs}x{new}|{new}x{inputs}),", shapes.after)
    )


def main(folder):
    print_row("Model", "Right", "Verdict", "First finding", "Cause")
    with own_board() as (project, board):
        profile = Profiler(project, board, "widening", Path(folder).resolve()).profile
        for suffix in ".pte", ".onnx", ".tflite":
            base = profile(f"transformer_base{suffix}", rounds=2)
            for name in NAMES[1:]:
                comparison = profile(f"transformer_{name}{suffix}", rounds=2).compare(base)
                first = next(iter(comparison.findings), None)
                found = (first.layer, causes_in_words(first)) if first else ("", "")
                print_row(
                    name + suffix, first and is_right(first, name), comparison.verdict, *found
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
