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
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from pytest_edgeperf.agent import Refusal, loaded_from, need_version

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

_TENSOR = r'loc=param\[{}\], param=\w+, annotation=R\.Tensor\(\((.*?)\), dtype="(\w+)"'


def preload(job: dict[str, Any]) -> None:
    os.environ["TVM_NUM_THREADS"] = str(job["threads"])
    importlib.import_module("tvm")


class Driver:
    def __init__(self, job: dict[str, Any]) -> None:
        import tvm

        self._job = job
        self.version = str(tvm.__version__)
        need_version("TVM", self.version, "0.8")
        self.libraries = loaded_from(os.path.dirname(tvm.__file__))

    def load(self, traced: bool) -> RelaxSession | RelaySession:
        import tvm

        for path in self._job["custom_ops"]:
            ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        library = tvm.runtime.load_module(self._job["model"])
        if _has(library, "vm_load_executable"):
            return RelaxSession(library, self._job, traced)
        if hasattr(tvm, "nd") and _has(library, "get_graph_json"):
            return RelaySession(library, self._job, traced)
        raise Refusal(
            f"TVM {self.version} finds no Relax executable in the library. If it was built with "
            "Relay, run it on a board whose own TVM still has Relay (before 0.20)"
        )


class RelaxSession:
    def __init__(self, library: Any, job: dict[str, Any], traced: bool) -> None:
        import tvm

        # Up to 0.20 Relax's is relax_vm, and until Relay went, vm was Relay's.
        old = importlib.util.find_spec("tvm.runtime.relax_vm")
        machine = importlib.import_module(old.name if old else "tvm.runtime.vm")
        self._vm = machine.VirtualMachine(library, tvm.cpu())
        self._tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
        name = job["method"] or "main"
        try:
            self._function = self._vm[name]
        except (AttributeError, KeyError) as error:
            raise Refusal(f"the library has no function {name!r}") from error
        self.inputs = self._specs(library, name)
        self._runs: list[list[tuple[str, int]]] = []
        self._shapes: list[list[list[int]]] = []
        self._traced = traced
        if traced:
            self._vm.set_instrument(self._instrument())

    def _specs(self, library: Any, function: str) -> list[dict[str, Any]]:
        # Shapes and types survive only in the text of the library's own error messages.
        text, specs = library["stats"](), []
        for index in range(self._vm.module["get_function_arity"](function)):
            name = str(self._vm.module["get_function_param_name"](function, index))
            match = re.search(f"fn={re.escape(function)}, {_TENSOR.format(index)}", text)
            sizes = [size.strip(" \"'") for size in match[1].split(",") if size] if match else []
            shape = [int(size) if size.isdigit() else size for size in sizes]
            specs.append({"name": name, "dtype": match and match[2], "shape": shape})
        return specs

    def _instrument(self) -> Callable[..., None]:
        starts: list[int] = []

        def hook(function: Any, name: str, before: bool, result: Any, *arguments: Any) -> None:
            now = perf_counter_ns()
            if name.startswith("vm.builtin."):
                return
            if before:
                # Only the innermost call is a kernel: a Relax function fires around its own.
                starts[:] = [perf_counter_ns()]
            elif starts:
                calls = self._runs[-1]
                calls.append((str(name), now - starts.pop()))
                if len(calls) > len(self._shapes):
                    self._shapes.append([list(a.shape) for a in arguments if hasattr(a, "shape")])

        return hook

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        infer = functools.partial(self._function, *map(self._tensor, arrays))
        if not self._traced:
            return infer

        def traced() -> object:
            self._runs.append([])
            return infer()

        return traced

    def outputs(self, result: Any) -> list[Array]:
        if hasattr(result, "numpy"):
            return [result.numpy()]
        if hasattr(result, "__iter__"):
            return [array for item in result for array in self.outputs(item)]
        return [] if result is None else [np.array(result)]

    def start_trace(self) -> None:
        self._runs.clear()

    def take_trace(self) -> bytes:
        return json.dumps({"runs": self._runs, "shapes": self._shapes}).encode()


class RelaySession:
    def __init__(self, library: Any, job: dict[str, Any], traced: bool) -> None:
        import tvm
        from tvm.contrib import graph_executor
        from tvm.contrib.debugger import debug_executor

        device, name = tvm.cpu(), job["method"] or "default"
        graph = library["get_graph_json"]()
        if traced:
            debugger = library["debug_create"](name, device)
            self._module = debug_executor.GraphModuleDebug(
                debugger, [device], graph, job["scratch"]
            )
        else:
            self._module = graph_executor.GraphModule(library[name](device))
        shapes, dtypes = self._module.get_input_info()
        parsed = json.loads(graph)
        # The weights are listed among the inputs, as p0, p1 and so on.
        names = [parsed["nodes"][index]["name"] for index in parsed["arg_nodes"]]
        self.inputs = [
            {"name": key, "dtype": str(dtypes[key]), "shape": list(map(int, shapes[key]))}
            for key in names
            if key in shapes and not re.fullmatch(r"p\d+", key)
        ]
        self._reports: list[Any] | None = [] if traced else None

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        for spec, array in zip(self.inputs, arrays):
            self._module.set_input(spec["name"], array)
        reports = self._reports
        infer: Callable[[], object] = self._module.run
        return infer if reports is None else lambda: reports.append(self._module.profile())

    def outputs(self, result: Any) -> list[Array]:
        return [self._module.get_output(i).numpy() for i in range(self._module.get_num_outputs())]

    def start_trace(self) -> None:
        assert self._reports is not None
        self._reports.clear()

    def take_trace(self) -> bytes:
        reports = [json.loads(report.json()) for report in self._reports or ()]
        runs = [[(c["Name"]["string"], _ns(c)) for c in report["calls"]] for report in reports]
        # profile() also runs the model to warm up, so the time around it is not an inference's.
        totals = [sum(map(_ns, report["device_metrics"].values())) for report in reports]
        texts = (call["Argument Shapes"]["string"] for call in reports[0]["calls"])
        shapes = [list(map(json.loads, re.findall(r"\[[\d, ]*\]", text))) for text in texts]
        self._module.exit()
        return json.dumps({"runs": runs, "shapes": shapes, "totals": totals}).encode()


def _ns(metrics: dict[str, Any]) -> float:
    return float(metrics["Duration (us)"]["microseconds"]) * 1000


def _has(library: Any, function: str) -> bool:
    try:
        library[function]
    except (AttributeError, KeyError):
        return False
    return True
