"""Load libraries of custom ops on the board, and find the functions that register their kernels."""

from __future__ import annotations

import ctypes
import os
import re
from typing import NamedTuple

from pytest_edgeperf.agent import functions, loaded, loaded_from

# Both patterns match a symbol in lower case and without underscores.
# A function that fills an op resolver: MyRegisterer, RegisterSelectedOps, or in C++,
# _Z14RegisterKernelPN6tflite17MutableOpResolverE.
_REGISTERER = re.compile(r"register(er|\w*ops)$|^z\w*register\w*6tflite17mutableopresolvere$")
# A function that returns one op's kernel: Register_MY_OP, or in C++, _Z14Register_MY_OPv.
_KERNEL_GETTER = r"register{op}(e?v)?$"


class CustomOps(NamedTuple):
    """What some libraries of custom ops provide."""

    #: By the op's name, the address of the registration that its Register_<op>() returns.
    kernels: dict[str, int]
    #: The symbols of the functions that fill an op resolver.
    registerers: list[str]


def load_custom_ops(libraries: list[str], op_names: list[str], runtime_folder: str) -> CustomOps:
    """Load `libraries`, and return what they provide for the ops that the model names."""
    custom_ops = CustomOps(kernels={}, registerers=[])
    if not libraries:
        return custom_ops
    for path in loaded_from(runtime_folder):
        # This makes the runtime's symbols global, so that a library can call into it.
        ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    for library in libraries:
        handle, path = _load_library(library)
        for _, _, symbol in functions(path, exported_only=True):
            plain_symbol = _plain(symbol)
            for op in op_names:
                if re.search(_KERNEL_GETTER.format(op=re.escape(_plain(op))), plain_symbol):
                    get_kernel = ctypes.CFUNCTYPE(ctypes.c_void_p)((symbol, handle))
                    custom_ops.kernels[op] = get_kernel()
            if _REGISTERER.search(plain_symbol):
                custom_ops.registerers.append(symbol)
    return custom_ops


def _load_library(library: str) -> tuple[ctypes.CDLL, str]:
    """Load a library, and return it with its file, which the loader finds for a bare name."""
    loaded_before = set(loaded())
    handle = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    for path in loaded():
        if path not in loaded_before and os.path.basename(library) in path:
            return handle, path
    return handle, library


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
