"""Compile the test libraries into the folder given. Needs example_suite on PYTHONPATH."""

import sys
from pathlib import Path

import onnx
import tvm
from tvm import relax
from tvm.relax.dpl import is_op, wildcard
from tvm.relax.frontend.onnx import from_onnx

from export_tvm import MODELS, build

FOLDER = Path(sys.argv[1])
# The wheel has no BYOC back end, so this is one: its "NPU" leaves the output as it finds it.
KERNEL = 'extern "C" __attribute__((visibility("default"))) int __tvm_ffi_%s() { return 0; }'


@tvm.register_global_func("relax.ext.toynpu")
def generate(functions, options, constants):
    create = tvm.get_global_func("runtime.CSourceModuleCreate")
    names = [str(function.attrs["global_symbol"]) for function in functions]
    return [create(KERNEL % name, "cc", [name], []) for name in names]


def cnn():
    return from_onnx(onnx.load(MODELS / "cnn.onnx"))


build(cnn(), FOLDER / "cnn.so")
patterns = [("toynpu.matmul", is_op("relax.matmul")(wildcard(), wildcard()))]
offloaded = relax.transform.FuseOpsByPattern(patterns, bind_constants=False, annotate_codegen=True)(
    cnn()
)
build(relax.transform.RunCodegen()(offloaded), FOLDER / "byoc.so")
build(
    from_onnx(onnx.load(Path(__file__).parents[1] / "onnx" / "dynamic.onnx")), FOLDER / "dynamic.so"
)
