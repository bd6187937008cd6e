"""Small libraries and programs that the tests compile."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.tools import DATA, RUNTIMES, tool


def _compiler_for(source):
    return tool("g++" if source.suffix == ".cpp" else "gcc")


def build(source, folder, *flags):
    """Compile a shared library into `folder`, and return its path."""
    library = Path(folder, f"lib{source.stem}.so")
    compiler = _compiler_for(source)
    subprocess.run([compiler, "-shared", "-fPIC", "-O1", source, "-o", library, *flags], check=True)
    return library


def compile_program(source, folder, *flags):
    """Compile a program into `folder`, and return its path."""
    program = Path(folder, source.stem)
    compiler = _compiler_for(source)
    subprocess.run([compiler, "-O1", source, "-o", program, *flags], check=True)
    return program


def _executorch_sdk(workdir):
    """Return ExecuTorch's folder, and the compiler's flags for it.

    The managed ExecuTorch must be installed in `workdir`: its wheel has the headers.
    """
    sdk = installed(workdir, "executorch") / "executorch"
    includes = [f"-I{sdk}/include", f"-I{sdk}/include/executorch/runtime/core/portable_type/c10"]
    return sdk, ["-std=c++17", "-DC10_USING_CUSTOM_GENERATED_MACROS", *includes, f"-L{sdk}/lib"]


def build_executorch_op(workdir, folder):
    """Compile the library of a custom op into `folder`, and return its path."""
    _, flags = _executorch_sdk(workdir)
    return build(DATA / "executorch" / "custom_op.cpp", folder, *flags, "-lexecutorch")


def build_executor_runner(workdir, folder):
    """Fill and return a folder with the program and the wheel's libraries. They need no Python."""
    sdk, flags = _executorch_sdk(workdir)
    parts = ["", "_etdump", "_threadpool", "_kernels_optimized", "_backend_xnnpack"]
    flags += ["-DET_EVENT_TRACER_ENABLED", f"-Wl,-rpath-link,{sdk}/lib", "-Wl,--no-as-needed"]
    flags += [f"-lexecutorch{part}" for part in parts]
    compile_program(DATA / "executorch" / "executor_runner.cpp", folder, *flags)
    for library in (sdk / "lib").glob("*.so*"):
        if "cuda" not in library.name:
            shutil.copy(library, folder)
    return folder


def stand_in(name, folder):
    """Write a program of this name that runs the script of this name in stand_ins/."""
    script = Path(__file__).with_name("stand_ins") / f"{name}.py"
    program = Path(folder, name)
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script)])} "$@"\n')
    program.chmod(0o755)
    return program


def installed(workdir, runtime):
    """Return the folder of the tested version, once a test has used it on this machine."""
    folders = Path(workdir).glob(f"trees/{runtime}-{RUNTIMES[runtime]}-*")
    return max(folders, key=lambda path: path.stat().st_mtime)
