"""TVM: a Relax library through its VM's instrument hook, a Relay one through its debug executor."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
import json
import os
import re
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, Callable, TypedDict

import numpy as np

from pytest_edgeperf.agent import InputSpec, Job, Refusal, loaded_from, need_version

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

_OLDEST = "0.8"


class Trace(TypedDict):
    """What a traced session recorded. Times are in nanoseconds."""

    #: For each inference, the name and the time of each call of a kernel.
    runs: list[list[tuple[str, float]]]
    #: For each position in an inference, the shapes of the arguments of the first call there.
    shapes: list[list[list[int]]]
    #: The time of each inference, where the clock around it would give a wrong one.
    totals: list[float] | None


def preload(job: Job) -> None:
    """Import TVM, set to use the job's number of threads."""
    os.environ["TVM_NUM_THREADS"] = str(job["threads"])
    importlib.import_module("tvm")


class Driver:
    """Loads the job's library."""

    def __init__(self, job: Job) -> None:
        import tvm

        self._job = job
        self.version = str(tvm.__version__)
        need_version("TVM", self.version, _OLDEST)
        self.libraries = loaded_from(os.path.dirname(tvm.__file__))

    def load(self, traced: bool) -> RelaxSession | RelaySession:
        """Load the library. Raise Refusal if it holds nothing that this TVM can run."""
        import tvm

        for path in self._job["custom_ops"]:
            ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        library = tvm.runtime.load_module(self._job["model"])
        if _has_function(library, "vm_load_executable"):
            return RelaxSession(library, self._job, traced)
        if hasattr(tvm, "nd") and _has_function(library, "get_graph_json"):
            return RelaySession(library, self._job, traced)
        raise Refusal(
            f"TVM {self.version} finds no Relax executable in the library. If it was built with "
            "Relay, run it on a board whose own TVM still has Relay (before 0.20)"
        )


def _has_function(library: Any, name: str) -> bool:
    try:
        library[name]
    except (AttributeError, KeyError):
        return False
    return True


class RelaxSession:
    """A function of a Relax executable, in its virtual machine."""

    def __init__(self, library: Any, job: Job, traced: bool) -> None:
        import tvm

        self._vm = _import_relax_vm().VirtualMachine(library, tvm.cpu())
        self._to_tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
        name = job["method"] or "main"
        try:
            self._function = self._vm[name]
        except (AttributeError, KeyError) as error:
            raise Refusal(f"the library has no function {name!r}") from error
        self.inputs = self._input_specs(library, name)
        self._runs: list[list[tuple[str, float]]] = []
        self._shapes: list[list[list[int]]] = []
        self._traced = traced
        if traced:
            self._vm.set_instrument(self._make_hook())

    def _input_specs(self, library: Any, function: str) -> list[InputSpec]:
        statistics = library["stats"]()
        specs = []
        for index in range(self._vm.module["get_function_arity"](function)):
            name = str(self._vm.module["get_function_param_name"](function, index))
            specs.append(_relax_input_spec(statistics, function, index, name))
        return specs

    def _make_hook(self) -> Callable[..., None]:
        """Return the function that times kernels. The VM calls it before and after each call."""
        started: int | None = None

        def hook(function: Any, name: str, before: bool, result: Any, *arguments: Any) -> None:
            nonlocal started
            # The clock is read first at a kernel's end and last at its start, to leave us out.
            ended = perf_counter_ns()
            if name.startswith("vm.builtin."):
                return
            if before:
                # Only the innermost call is a kernel: a Relax function fires around its own.
                started = perf_counter_ns()
            elif started is not None:
                calls = self._runs[-1]
                calls.append((str(name), ended - started))
                started = None
                if len(calls) > len(self._shapes):
                    tensors = [argument for argument in arguments if hasattr(argument, "shape")]
                    self._shapes.append([list(tensor.shape) for tensor in tensors])

        return hook

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Make these the inputs, and return what runs one inference."""
        tensors = [self._to_tensor(array) for array in arrays]
        infer = functools.partial(self._function, *tensors)
        if not self._traced:
            return infer

        def infer_as_new_run() -> object:
            self._runs.append([])
            return infer()

        return infer_as_new_run

    def outputs(self, result: Any) -> list[Array]:
        """Return the arrays in a result, which is a tensor, a number, None or a tuple of those."""
        if result is None:
            return []
        if hasattr(result, "numpy"):
            return [result.numpy()]
        if not hasattr(result, "__iter__"):
            return [np.array(result)]
        arrays = []
        for item in result:
            arrays.extend(self.outputs(item))
        return arrays

    def start_trace(self) -> None:
        """Forget the warm-up."""
        self._runs.clear()

    def take_trace(self) -> bytes:
        """Return the Trace, as JSON."""
        return json.dumps(Trace(runs=self._runs, shapes=self._shapes, totals=None)).encode()


def _import_relax_vm() -> Any:
    # Up to 0.20 Relax's is relax_vm, and until Relay went, vm was Relay's.
    if importlib.util.find_spec("tvm.runtime.relax_vm"):
        return importlib.import_module("tvm.runtime.relax_vm")
    return importlib.import_module("tvm.runtime.vm")


def _relax_input_spec(statistics: str, function: str, index: int, name: str) -> InputSpec:
    """Describe a function's parameter, as far as the library's statistics tell.

    Shapes and types survive only in the text of the library's own error messages, which those list:
    fn=main, loc=param[0], param=x, annotation=R.Tensor(("batch", 4), dtype="float32")
    """
    pattern = (
        rf"fn={re.escape(function)}, loc=param\[{index}\], param=\w+, "
        r'annotation=R\.Tensor\(\((?P<sizes>.*?)\), dtype="(?P<dtype>\w+)"'
    )
    match = re.search(pattern, statistics)
    if not match:
        return InputSpec(name=name, dtype=None, shape=[])
    shape: list[int | str | None] = []
    for text in match["sizes"].split(","):
        # A shape of one dimension ends in a comma.
        if not text:
            continue
        size = text.strip(" \"'")
        shape.append(int(size) if size.isdigit() else size)
    return InputSpec(name=name, dtype=match["dtype"], shape=shape)


class RelaySession:
    """A Relay graph in its executor or, if it is traced, in the debug executor."""

    def __init__(self, library: Any, job: Job, traced: bool) -> None:
        import tvm
        from tvm.contrib import graph_executor
        from tvm.contrib.debugger import debug_executor

        device = tvm.cpu()
        name = job["method"] or "default"
        graph_json = library["get_graph_json"]()
        if traced:
            debugger = library["debug_create"](name, device)
            self._module = debug_executor.GraphModuleDebug(
                debugger, [device], graph_json, job["scratch"]
            )
        else:
            self._module = graph_executor.GraphModule(library[name](device))
        self.inputs = self._input_specs(json.loads(graph_json))
        self._traced = traced
        self._reports: list[Any] = []

    def _input_specs(self, graph: dict[str, Any]) -> list[InputSpec]:
        shapes, dtypes = self._module.get_input_info()
        specs = []
        for index in graph["arg_nodes"]:
            name = graph["nodes"][index]["name"]
            # The weights are listed among the inputs, as p0, p1 and so on.
            if name not in shapes or re.fullmatch(r"p\d+", name):
                continue
            shape: list[int | str | None] = [int(size) for size in shapes[name]]
            specs.append(InputSpec(name=name, dtype=str(dtypes[name]), shape=shape))
        return specs

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Make these the inputs, and return what runs one inference."""
        for spec, array in zip(self.inputs, arrays):
            self._module.set_input(spec["name"], array)
        if self._traced:
            return self._profile
        infer: Callable[[], object] = self._module.run
        return infer

    def _profile(self) -> None:
        self._reports.append(self._module.profile())

    def outputs(self, result: Any) -> list[Array]:
        """Return the arrays of the last inference, which the executor holds."""
        count = self._module.get_num_outputs()
        return [self._module.get_output(index).numpy() for index in range(count)]

    def start_trace(self) -> None:
        """Forget the warm-up."""
        self._reports.clear()

    def take_trace(self) -> bytes:
        """Close the debug executor, and return the Trace, as JSON."""
        reports = [json.loads(report.json()) for report in self._reports]
        runs = []
        totals = []
        for report in reports:
            runs.append([(call["Name"]["string"], _nanoseconds(call)) for call in report["calls"]])
            # profile() also runs the model to warm up, so the time around it is not an inference's.
            totals.append(sum(_nanoseconds(device) for device in report["device_metrics"].values()))
        shapes = [_argument_shapes(call) for call in reports[0]["calls"]]
        self._module.exit()
        return json.dumps(Trace(runs=runs, shapes=shapes, totals=totals)).encode()


def _nanoseconds(metrics: dict[str, Any]) -> float:
    """Return the duration among the metrics that a report has for a call or a device."""
    return float(metrics["Duration (us)"]["microseconds"]) * 1000


def _argument_shapes(call: dict[str, Any]) -> list[list[int]]:
    """Return the shapes of a call, which a report gives as "float32[1, 3], float32[1]"."""
    lists = re.findall(r"\[[\d, ]*\]", call["Argument Shapes"]["string"])
    return [json.loads(sizes) for sizes in lists]
