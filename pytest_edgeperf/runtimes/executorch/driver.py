"""ExecuTorch through its Python bindings, with or without torch."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from pytest_edgeperf.agent import Refusal, installed_version, loaded_from

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

_NO_TRACER = (
    "this build of ExecuTorch has no event tracer: it ran the model but wrote no ETDump. Set "
    'runtimes = { executorch = "1.6.0" } for the board, or build ExecuTorch with '
    "-DEXECUTORCH_BUILD_DEVTOOLS=ON -DEXECUTORCH_ENABLE_EVENT_TRACER=ON"
)


def preload(job: dict[str, Any]) -> None:
    warnings.simplefilter("ignore")
    importlib.import_module("executorch.runtime")


class Driver:
    def __init__(self, job: dict[str, Any]) -> None:
        from executorch import runtime
        from executorch.extension.pybindings import portable_lib

        # Before any method is loaded: a later reset leaves it with a dangling pool.
        portable_lib._unsafe_reset_threadpool(job["threads"])
        for library in job["custom_ops"]:
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self._runtime = runtime.Runtime.get()
        self._job = job
        folder = os.path.dirname(os.path.dirname(runtime.__file__))
        self.version = installed_version(folder, "executorch")
        self.libraries = loaded_from(folder)

    def load(self, traced: bool) -> Session:
        options = self._job["options"]
        # Releases before 1.5 lack this argument.
        data = {"data_path": options["data_file"]} if options["data_file"] else {}
        program = self._runtime.load_program(self._job["model"], enable_etdump=traced, **data)
        return Session(program, options, self._job["scratch"] + ".etdp")


class Session:
    def __init__(self, program: Any, options: dict[str, Any], trace_path: str) -> None:
        self.inputs: list[dict[str, Any]] = options["inputs"]
        self._program = program
        self._method = program.load_method(options["method"])
        self._trace_path = trace_path

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        arguments = [_argument(spec, array) for spec, array in zip(self.inputs, arrays)]
        return functools.partial(self._method.execute, arguments)

    def outputs(self, result: Any) -> list[Array]:
        return [np.array(value) for value in result if value is not None]

    def start_trace(self) -> None:
        # Writing is the only way to clear what was recorded.
        self.take_trace()

    def take_trace(self) -> bytes:
        try:
            self._program.write_etdump_result_to_file(self._trace_path, "")
            # Without a tracer that call neither writes nor raises.
            with open(self._trace_path, "rb") as file:
                trace = file.read()
        except (FileNotFoundError, RuntimeError, AttributeError) as error:
            raise Refusal(_NO_TRACER) from error
        os.remove(self._trace_path)
        return trace


def _argument(spec: dict[str, Any], array: Array) -> object:
    if "scalar" in spec:
        return array.item()
    order = spec.get("dim_order") or list(range(array.ndim))
    laid_out = array.transpose(order).copy(order="C").transpose(np.argsort(order).tolist())
    # Releases that need torch have imported it by now, and take nothing else.
    torch = sys.modules.get("torch")
    return torch.from_numpy(laid_out) if torch else laid_out
