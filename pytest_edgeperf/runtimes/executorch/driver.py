"""ExecuTorch through its Python bindings, with or without torch. This runs on the board."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any, Callable, TypedDict

import numpy as np

from pytest_edgeperf.agent import InputSpec, Job, Refusal, installed_version, loaded_from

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


class MethodInput(InputSpec, total=False):
    """One input of a method."""

    #: For a tensor of static shape: its dimensions as they lie in memory, the outermost first.
    dim_order: list[int]


class DecodingOptions(TypedDict):
    """How a language model takes its tokens."""

    #: The most tokens that one call takes.
    chunk: int
    #: Whether a call takes the position of every token, or only that of the first.
    every_position: bool


class Options(TypedDict):
    """What the host's plan tells this driver."""

    method: str
    #: By name, the inputs of each method that may be called.
    inputs: dict[str, list[MethodInput]]
    #: The name of the .ptd file that holds the weights, if there is one.
    data_file: str | None
    #: The operators that those methods run outside any delegate, such as aten::add.
    kernels: list[str]
    #: Set if the model is to generate.
    decoding: DecodingOptions | None


def preload(job: Job) -> None:
    """Import the runtime, ahead of the rounds that use it."""
    warnings.simplefilter("ignore")
    importlib.import_module("executorch.runtime")


class Driver:
    """The runtime, set up with a job's threads and kernels."""

    def __init__(self, job: Job) -> None:
        from executorch import runtime
        from executorch.extension.pybindings import portable_lib

        # Before any method is loaded: a later reset leaves it with a dangling pool.
        portable_lib._unsafe_reset_threadpool(job["threads"])
        for library in job["custom_ops"]:
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self._runtime = runtime.Runtime.get()
        self._job = job
        self._options: Options = job["options"]
        package_folder = os.path.dirname(os.path.dirname(runtime.__file__))
        self.version = installed_version(package_folder, "executorch")
        self._register_optional_kernels(package_folder)
        self.libraries = loaded_from(package_folder)

    def load(self, traced: bool) -> Session:
        """Load the program and the job's method."""
        keywords: dict[str, object] = {"enable_etdump": traced}
        data_file = self._options["data_file"]
        if data_file:
            # Releases before 1.5 lack this argument.
            keywords["data_path"] = f"{self._job['folder']}/{data_file}"
        program = self._runtime.load_program(self._job["model"], **keywords)
        trace_path = self._job["scratch"] + ".etdp"
        return Session(program, self._options["method"], self._options["inputs"], trace_path)

    def load_decoder(self, traced: bool, called: Callable[[None], None]) -> Decoder:
        """Load the program as a language model, which tells `called` of each call that it makes."""
        decoding = self._options["decoding"]
        assert decoding is not None, "the plan of a request that generates has these options"
        return Decoder(self.load(traced), decoding, called)

    def _register_optional_kernels(self, package_folder: str) -> None:
        """Register the kernels of quantised and language models, as the wheel does not."""
        needed = self._options["kernels"]
        if not any(name.startswith(("quantized_decomposed::", "llama::")) for name in needed):
            return
        overloads = self._runtime.operator_registry.operator_names
        registered = {overload.partition(".")[0] for overload in overloads}
        missing_namespaces = {name.partition("::")[0] for name in needed if name not in registered}
        if "quantized_decomposed" in missing_namespaces:
            _register_quantised_kernels(package_folder)
        if "llama" in missing_namespaces:
            _register_llama_kernels()


class Session:
    """One loaded method of a program."""

    def __init__(
        self,
        program: Any,
        method_name: str,
        inputs_by_method: dict[str, list[MethodInput]],
        trace_path: str,
    ) -> None:
        self.inputs = inputs_by_method[method_name]
        self.execute = program.load_method(method_name).execute
        self._program = program
        self._method_name = method_name
        self._inputs_by_method = inputs_by_method
        self._trace_path = trace_path

    def method(self, name: str) -> Session:
        """Return the session of a method of the same program."""
        if name not in self._inputs_by_method:
            known = ", ".join(self._inputs_by_method)
            raise Refusal(f"the model has no method {name!r}, only {known}")
        if name == self._method_name:
            return self
        return Session(self._program, name, self._inputs_by_method, self._trace_path)

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Return a function that runs one inference on these inputs."""
        arguments = [_as_argument(spec, array) for spec, array in zip(self.inputs, arrays)]
        return functools.partial(self.execute, arguments)

    def outputs(self, result: Any) -> list[Array]:
        """Return a copy of each output in an inference's result."""
        return [np.array(value) for value in result if value is not None]

    def start_trace(self) -> None:
        """Discard what was traced so far."""
        # Writing is the only way to clear what was recorded.
        self.take_trace()

    def take_trace(self) -> bytes:
        """Return the ETDump of what ran since the last one was taken."""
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
    """A language model whose method takes tokens and their position, and keeps its own cache."""

    def __init__(
        self, session: Session, options: DecodingOptions, called: Callable[[None], None]
    ) -> None:
        self.start_trace = session.start_trace
        self.take_trace = session.take_trace
        self._execute = session.execute
        self._called = called
        tokens, positions = session.inputs
        self._token_dtype = tokens["dtype"]
        self._position_dtype = positions["dtype"]
        self._chunk = options["chunk"]
        self._every_position = options["every_position"]

    def prefill(self, prompt: list[int]) -> Array:
        """Run the prompt, as many tokens at a time as fit, and return its last token's logits."""
        for start in range(0, len(prompt), self._chunk):
            logits = self._run(prompt[start : start + self._chunk], start)
        return logits

    def decode(self, token: int, position: int) -> Array:
        """Run one token, and return its logits."""
        return self._run([token], position)

    def _run(self, tokens: list[int], start: int) -> Array:
        """Run tokens from the position `start` on, and return the last one's logits as one row."""
        position_count = len(tokens) if self._every_position else 1
        token_array = np.array([tokens], self._token_dtype)
        position_array = np.arange(start, start + position_count, dtype=self._position_dtype)
        self._called(None)
        result = self._execute([_as_tensor(token_array), _as_tensor(position_array)])[0]
        if hasattr(result, "float"):
            # A tensor of torch's may have a type that numpy lacks.
            result = result.float()
        logits: Array = np.asarray(result)
        vocabulary = logits.shape[-1]
        return logits.reshape(-1, vocabulary)[-1:]


def _register_quantised_kernels(package_folder: str) -> None:
    library = f"{package_folder}/lib/libexecutorch_kernels_quantized.so"
    if os.path.exists(library):
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    else:
        importlib.import_module("executorch.kernels.quantized")


def _register_llama_kernels() -> None:
    try:
        importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
    except ImportError as error:
        raise Refusal(_NEEDS_TORCH) from error


def _as_argument(spec: MethodInput, array: Array) -> object:
    """Return an input as a method takes it: a number, or a tensor in its order in memory."""
    if "scalar" in spec:
        return array.item()
    dim_order = spec.get("dim_order") or list(range(array.ndim))
    in_memory_order = array.transpose(dim_order).copy(order="C")
    inverse_order = np.argsort(dim_order).tolist()
    return _as_tensor(in_memory_order.transpose(inverse_order))


def _as_tensor(array: Array) -> object:
    """Return an array in the type that this release of the bindings takes."""
    # Releases that need torch have imported it by now, and take nothing else.
    torch = sys.modules.get("torch")
    if torch is None:
        return array
    return torch.from_numpy(array)
