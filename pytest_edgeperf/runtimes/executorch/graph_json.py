"""The reader of one method's graph, from the JSON in an ETRecord.

That JSON is torch.export's, and is not checked beforehand: a part that is missing or of another
type raises one of Python's own errors, which the caller reports as a damaged record.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pytest_edgeperf.extend import Node, Shape, Shapes, categorise
from pytest_edgeperf.formats.torch_frames import sources_of
from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.formats.xnnpack_labels import conv_anchor, plain_name
from pytest_edgeperf.runtimes.executorch.graph import Graph, Partition, has_weights

_PLAIN_VALUES = ("as_int", "as_ints", "as_float", "as_bool", "as_string")
_MATRIX_PRODUCT_ANCHORS = {"linear": "dense", "addmm": "dense", "mm": "dense", "bmm": "bmm"}
# By torch.export's ScalarType, which is numbered differently from a program's.
_DTYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "float16",
    7: "float32",
    8: "float64",
    12: "bool",
    13: "bfloat16",
}
_NO_HANDLE = -1


@dataclass(frozen=True)
class _RecordedStep:
    """A step that has no source line yet, with what else the record says of its node."""

    step: Step
    handle: int
    stack_trace: str


def read_graph(module: Any, handles: Any, delegates: Any) -> Graph:
    """Read a method from its graph_module, and its parts of debug_handle_map and delegate_map."""
    steps = _steps_by_handle(module["graph"])
    return Graph(
        handles={int(index): _handle_list(value) for index, value in handles.items()},
        steps=steps,
        partitions={int(index): _read_partition(value) for index, value in delegates.items()},
        input_names=_input_names(module["signature"]),
        has_branches=any("higher_order" in node["target"] for node in module["graph"]["nodes"]),
    )


def _steps_by_handle(graph: Any) -> dict[int, list[Step]]:
    """Return the steps of a graph and of its branches, each with its source line."""
    recorded_steps = list(_ScopeReader(graph, id_prefix="").steps())
    stack_traces = [(recorded.step.node.layer, recorded.stack_trace) for recorded in recorded_steps]
    sources = sources_of(stack_traces, exporter="executorch")
    steps = defaultdict(list)
    for recorded, source in zip(recorded_steps, sources, strict=True):
        node = replace(recorded.step.node, source=source)
        steps[recorded.handle].append(replace(recorded.step, node=node))
    return dict(steps)


def _handle_list(value: Any) -> list[int]:
    """Return the handles in a value that is one handle, a list of them, or null."""
    handles = value if isinstance(value, list) else [value]
    return [int(handle) for handle in handles if handle is not None]


def _read_partition(delegate: Any) -> Partition:
    backend = str(delegate["name"])
    events = delegate["delegate_map"] or {}
    return Partition(backend, {label: _handle_list(value) for label, value in events.items()})


def _input_names(signature: Any) -> list[str]:
    """Return the name of each input that the caller gives, or "" for one that is no tensor."""
    names = []
    for spec in signature["input_specs"]:
        if "user_input" in spec:
            tensor = spec["user_input"]["arg"].get("as_tensor", {})
            names.append(tensor.get("name", ""))
    return names


class _ScopeReader:
    """A reader of the nodes that share tensors: those of the main graph, or of one branch."""

    def __init__(self, graph: Any, id_prefix: str) -> None:
        self._graph = graph
        self._id_prefix = id_prefix
        # These three are keyed by the name of a tensor.
        self._shapes: dict[str, Shape] = {}
        self._dtypes: dict[str, str | None] = {}
        self._producer_ids: dict[str, str] = {}
        for name, tensor in graph["tensor_values"].items():
            self._shapes[name] = tuple(size.get("as_int") for size in tensor["sizes"])
            self._dtypes[name] = _DTYPES.get(tensor.get("dtype"))

    def steps(self) -> Iterator[_RecordedStep]:
        """Yield a step for each node, followed by the steps of that node's branches."""
        for node in self._graph["nodes"]:
            node_id = self._id_prefix + node["name"]
            metadata = node["metadata"]
            arguments = [argument["arg"] for argument in node["inputs"]]
            yield _RecordedStep(
                step=self._read_step(node_id, node, arguments),
                handle=int(metadata.get("debug_handle", _NO_HANDLE)),
                stack_trace=metadata.get("stack_trace", ""),
            )
            for argument in arguments:
                if "as_graph" in argument:
                    branch = argument["as_graph"]
                    id_prefix = f"{node_id}/{branch['name']}/"
                    yield from _ScopeReader(branch["graph"], id_prefix).steps()

    def _read_step(self, node_id: str, node: Any, arguments: list[Any]) -> Step:
        """Return a node's step, and note what later nodes need to know of its outputs."""
        inputs = _tensor_names(arguments)
        outputs = _tensor_names(node["outputs"])
        op = _operator_name(node["target"])
        shapes = tuple(self._shapes.get(name, ()) for name in inputs + outputs[:1])
        anchor = _anchor(op, node, shapes)

        # A node has the type of its weights, or else of its first input.
        weights = None
        typed_tensor = inputs[0] if inputs else ""
        if has_weights(anchor):
            typed_tensor = _weights_name(op, inputs)
            weights = self._shapes.get(typed_tensor, ())
        dtype = self._dtypes.get(typed_tensor)

        # A back end runs what reads a dequantised tensor on the integers themselves.
        is_permutation = plain_name(op) == "permute" and typed_tensor in self._dtypes
        passes_type_on = "dequantize" in op or is_permutation
        producers = tuple(self._producer_ids[name] for name in inputs if name in self._producer_ids)
        for name in outputs:
            self._producer_ids[name] = node_id
            if passes_type_on:
                self._dtypes[name] = dtype

        described = Node(
            id=node_id,
            op=op,
            category=categorise(op),
            layer=_layer(node["metadata"].get("nn_module_stack", "")),
            shapes=shapes,
            weights=weights,
            dtype=dtype,
            attributes=_settings(node["inputs"]),
        )
        return Step(described, anchor, producers)


def _tensor_names(arguments: list[Any]) -> list[str]:
    """Return the names of the tensors among these arguments, alone or in lists."""
    names: list[str] = []
    for argument in arguments:
        if "as_tensors" in argument:
            names.extend(tensor["name"] for tensor in argument["as_tensors"])
        elif "as_tensor" in argument:
            names.append(argument["as_tensor"]["name"])
    return names


def _settings(inputs: list[Any]) -> tuple[tuple[str, str], ...]:
    """Return the arguments that are plain values, but for those that only repeat a shape."""
    settings = []
    for named in inputs:
        for kind, value in named["arg"].items():
            if kind in _PLAIN_VALUES and named["name"] not in ("size", "shape"):
                values = value if isinstance(value, list) else [value]
                settings.append((named["name"], ",".join(map(str, values))))
    return tuple(settings)


def _weights_name(op: str, inputs: list[str]) -> str:
    """Return which of its inputs holds the weights of a convolution or a dense layer."""
    if plain_name(op) == "addmm":
        # addmm(bias, input, weights)
        return inputs[2]
    return inputs[1]


def _operator_name(target: str) -> str:
    """Return aten::add for executorch.exir.dialects.edge.ops.aten.add.Tensor."""
    if target.startswith("_operator."):
        return f"executorch_prim::{target.removeprefix('_operator.')}"
    qualified_name = target.rpartition(".ops.")[2]
    namespace_and_name = qualified_name.split(".")[:2]
    return "::".join(namespace_and_name)


def _anchor(op: str, node: Any, shapes: Shapes) -> str | None:
    """Return the kind of convolution or matrix product that a node is, or None for another."""
    name = plain_name(op)
    if name != "convolution":
        return _MATRIX_PRODUCT_ANCHORS.get(name)
    arguments = {argument["name"]: argument["arg"] for argument in node["inputs"]}
    if arguments["transposed"]["as_bool"]:
        return "deconv"
    # convolution(input, weights, ...), in which a dynamic size counts as 0.
    weight_sizes = [size or 0 for size in shapes[1]]
    _, channels_per_group, *kernel_sizes = weight_sizes
    return conv_anchor(math.prod(kernel_sizes), arguments["groups"]["as_int"], channels_per_group)


def _layer(module_stack: str) -> str | None:
    """Return the innermost module's path, from `key,path,class;key,path,class`."""
    innermost = module_stack.rpartition(";")[2]
    path_and_class = innermost.partition(",")[2]
    path = path_and_class.rpartition(",")[0]
    if not path or path.startswith("_empty_nn_module_stack"):
        return None
    return path
