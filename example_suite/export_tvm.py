"""Compile models/cnn.onnx to models/cnn.so, for this machine. Needs apache-tvm and onnx.

For a 64-bit Arm board, use the target {"kind": "llvm", "mtriple": "aarch64-linux-gnu"} and pass
cc="aarch64-linux-gnu-g++" to export_library.
"""

from pathlib import Path

import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

MODELS = Path(__file__).parent / "models"


def build(module, path, target="llvm"):
    # Without this pipeline nothing is fused.
    tvm.compile(relax.get_pipeline("zero")(module), target).export_library(str(path))


if __name__ == "__main__":
    build(from_onnx(onnx.load(MODELS / "cnn.onnx")), MODELS / "cnn.so")
