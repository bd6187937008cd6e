"""Small libraries and programs that the tests compile."""

import subprocess
from pathlib import Path

from tests.support.tools import DATA, tool


def build(source, folder, *flags):
    library = Path(folder, f"lib{source.stem}.so")
    compiler = tool("g++" if source.suffix == ".cpp" else "gcc")
    subprocess.run([compiler, "-shared", "-fPIC", "-O1", source, "-o", library, *flags], check=True)
    return library


def compile_program(source, folder, *flags):
    program = Path(folder, source.stem)
    compiler = tool("g++" if source.suffix == ".cpp" else "gcc")
    subprocess.run([compiler, "-O1", source, "-o", program, *flags], check=True)
    return program


def build_executorch_op(workdir, folder):
    """Needs the managed ExecuTorch to be installed in `workdir`: its wheel has the headers."""
    sdk = next(Path(workdir).glob("trees/executorch-1.6.0-*")) / "executorch"
    includes = [f"-I{sdk}/include", f"-I{sdk}/include/executorch/runtime/core/portable_type/c10"]
    flags = ["-std=c++17", "-DC10_USING_CUSTOM_GENERATED_MACROS", *includes]
    return build(
        DATA / "executorch" / "custom_op.cpp", folder, *flags, f"-L{sdk}/lib", "-lexecutorch"
    )
