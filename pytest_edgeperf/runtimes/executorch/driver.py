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
_NEEDS_TORCH = (
    "the model uses the llama:: kernels, which ExecuTorch has only together with torch. Export it "
    "with model.use_sdpa_with_kv_cache=false, or install executorch and torch on the board and "
    "leave executorch out of its runtimes"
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
        self._add_kernels(folder)
        self.libraries = loaded_from(folder)

    def load(self, traced: bool) -> Session:
        job, options = self._job, self._job["options"]
        # Releases before 1.5 lack this argument.
        data = (
            {"data_path": f"{job['folder']}/{options['data_file']}"} if options["data_file"] else {}
        )
        program = self._runtime.load_program(job["model"], enable_etdump=traced, **data)
        return Session(program, options["method"], options["inputs"], job["scratch"] + ".etdp")

    def load_decoder(self, traced: bool, called: Callable[[None], None]) -> Decoder:
        return Decoder(self.load(traced), self._job["options"], called)

    def _add_kernels(self, folder: str) -> None:
        """The wheel registers those of quantised and language models only when it is asked to."""
        wanted = self._job["options"]["kernels"]
        if not any(name.startswith(("quantized_decomposed::", "llama::")) for name in wanted):
            return
        have = {name.partition(".")[0] for name in self._runtime.operator_registry.operator_names}
        lacking = {name.partition("::")[0] for name in wanted if name not in have}
        if "quantized_decomposed" in lacking:
            library = f"{folder}/lib/libexecutorch_kernels_quantized.so"
            if os.path.exists(library):
                ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
            else:
                importlib.import_module("executorch.kernels.quantized")
        if "llama" in lacking:
            try:
                importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
            except ImportError as error:
                raise Refusal(_NEEDS_TORCH) from error


class Session:
    def __init__(self, program: Any, name: str, inputs: dict[str, Any], trace_path: str) -> None:
        self.inputs: list[dict[str, Any]] = inputs[name]
        self.execute = program.load_method(name).execute
        self._program, self._name, self._all_inputs = program, name, inputs
        self._trace_path = trace_path

    def method(self, name: str) -> Session:
        if name not in self._all_inputs:
            raise Refusal(f"the model has no method {name!r}, only {', '.join(self._all_inputs)}")
        if name == self._name:
            return self
        return Session(self._program, name, self._all_inputs, self._trace_path)

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        arguments = [_argument(spec, array) for spec, array in zip(self.inputs, arrays)]
        return functools.partial(self.execute, arguments)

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


class Decoder:
    def __init__(
        self, session: Session, options: dict[str, Any], called: Callable[[None], None]
    ) -> None:
        self.start_trace, self.take_trace = session.start_trace, session.take_trace
        self._execute, self._called = session.execute, called
        self._dtypes = [spec["dtype"] for spec in session.inputs]
        self._chunk, self._every_position = options["chunk"], options["every_position"]

    def prefill(self, prompt: list[int]) -> Array:
        for start in range(0, len(prompt), self._chunk):
            logits = self._run(prompt[start : start + self._chunk], start)
        return logits

    def decode(self, token: int, position: int) -> Array:
        return self._run([token], position)

    def _run(self, tokens: list[int], start: int) -> Array:
        end = start + (len(tokens) if self._every_position else 1)
        arrays = np.array([tokens], self._dtypes[0]), np.arange(start, end, dtype=self._dtypes[1])
        self._called(None)
        result = self._execute(list(map(_tensor, arrays)))[0]
        logits: Array = np.asarray(result.float() if hasattr(result, "float") else result)
        return logits.reshape(-1, logits.shape[-1])[-1:]


def _argument(spec: dict[str, Any], array: Array) -> object:
    if "scalar" in spec:
        return array.item()
    order = spec.get("dim_order") or list(range(array.ndim))
    laid_out = array.transpose(order).copy(order="C").transpose(np.argsort(order).tolist())
    return _tensor(laid_out)


def _tensor(array: Array) -> object:
    # Releases that need torch have imported it by now, and take nothing else.
    torch = sys.modules.get("torch")
    return torch.from_numpy(array) if torch else array
