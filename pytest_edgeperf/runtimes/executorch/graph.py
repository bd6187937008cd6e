"""One method's graph, from the JSON in an ETRecord."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pytest_edgeperf.extend import Node, categorise
from pytest_edgeperf.formats.torch_frames import sources_of
from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.formats.xnnpack_labels import conv_anchor, plain_name

_ANCHORS = {"linear": "dense", "addmm": "dense", "mm": "dense", "bmm": "bmm"}
_DTYPES = {1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float16", 7: "float32"}
_DTYPES |= {8: "float64", 12: "bool", 13: "bfloat16"}


@dataclass(frozen=True)
class Partition:
    backend: str
    #: The handles of each inner event, from back ends that record them.
    events: dict[str, list[int]]


@dataclass(frozen=True)
class Graph:
    """One method. Instructions lead to debug handles, and handles to nodes."""

    handles: dict[int, list[int]]
    steps: dict[int, list[Step]]
    partitions: dict[int, Partition]
    input_names: list[str]
    has_branches: bool

    @functools.cached_property
    def shared_handles(self) -> set[int]:
        """Those that lead to more than one instruction."""
        counts = Counter(handle for handles in self.handles.values() for handle in set(handles))
        return {handle for handle, count in counts.items() if count > 1}

    def steps_of(self, handles: list[int]) -> list[Step]:
        return [step for handle in dict.fromkeys(handles) for step in self.steps.get(handle, [])]


def in_branch(step: Step) -> bool:
    return "/" in step.node.id


def weight_count(step: Step) -> int | None:
    """How many weights a convolution or a dense layer has, where the graph says."""
    shape = step.node.weights or ()
    return None if None in shape else math.prod(filter(None, shape))


def read_graph(module: Any, handles: Any, delegates: Any) -> Graph:
    steps = defaultdict(list)
    found = list(_steps(module["graph"], ""))
    sources = sources_of([(step.node.layer, trace) for _, step, trace in found], "executorch")
    for (handle, step, _), source in zip(found, sources, strict=True):
        steps[handle].append(replace(step, node=replace(step.node, source=source)))
    user_inputs = [
        spec["user_input"] for spec in module["signature"]["input_specs"] if "user_input" in spec
    ]
    return Graph(
        handles={int(key): _ints(value) for key, value in handles.items()},
        steps=dict(steps),
        partitions={
            int(key): Partition(
                str(value["name"]),
                {label: _ints(own) for label, own in (value["delegate_map"] or {}).items()},
            )
            for key, value in delegates.items()
        },
        input_names=[spec["arg"].get("as_tensor", {}).get("name", "") for spec in user_inputs],
        has_branches=any("higher_order" in node["target"] for node in module["graph"]["nodes"]),
    )


def _ints(value: Any) -> list[int]:
    return [
        int(item) for item in (value if isinstance(value, list) else [value]) if item is not None
    ]


def _steps(graph: Any, scope: str) -> Iterator[tuple[int, Step, str]]:
    """Each with its debug handle and its stack trace."""
    shapes = {
        name: tuple(size.get("as_int") for size in value["sizes"])
        for name, value in graph["tensor_values"].items()
    }
    dtypes = {name: _DTYPES.get(own.get("dtype")) for name, own in graph["tensor_values"].items()}
    producers: dict[str, str] = {}
    for node in graph["nodes"]:
        key, metadata = scope + node["name"], node["metadata"]
        arguments = [argument["arg"] for argument in node["inputs"]]
        read, written = list(_tensors(arguments)), list(_tensors(node["outputs"]))
        op = _operator(node["target"])
        own = Node(
            id=key,
            op=op,
            category=categorise(op),
            layer=_layer(metadata.get("nn_module_stack", "")),
            shapes=tuple(shapes.get(name, ()) for name in read + written[:1]),
        )
        anchor, typed = _anchor(own, node), next(iter(read), "")
        if anchor not in (None, "bmm"):
            typed = read[2 if plain_name(op) == "addmm" else 1]
            own = replace(own, weights=shapes.get(typed, ()))
        own = replace(own, dtype=dtypes.get(typed))
        if "dequantize" in op or (plain_name(op) == "permute" and typed in dtypes):
            # A back end runs what reads this on the integers themselves.
            dtypes.update(dict.fromkeys(written, own.dtype))
        inputs = tuple(producers[name] for name in read if name in producers)
        handle = int(metadata.get("debug_handle", -1))
        yield handle, Step(own, anchor, inputs), metadata.get("stack_trace", "")
        producers.update(dict.fromkeys(written, key))
        for branch in (argument["as_graph"] for argument in arguments if "as_graph" in argument):
            yield from _steps(branch["graph"], f"{key}/{branch['name']}/")


def _tensors(arguments: list[Any]) -> Iterator[str]:
    for argument in arguments:
        tensors = [argument["as_tensor"]] if "as_tensor" in argument else []
        yield from (tensor["name"] for tensor in argument.get("as_tensors", tensors))


def _operator(target: str) -> str:
    """aten::add from executorch.exir.dialects.edge.ops.aten.add.Tensor."""
    if target.startswith("_operator."):
        return f"executorch_prim::{target.partition('.')[2]}"
    return "::".join(target.rpartition(".ops.")[2].split(".")[:2])


def _anchor(own: Node, node: Any) -> str | None:
    name = plain_name(own.op)
    if name != "convolution":
        return _ANCHORS.get(name)
    arguments = {argument["name"]: argument["arg"] for argument in node["inputs"]}
    if arguments["transposed"]["as_bool"]:
        return "deconv"
    _, channels, *kernel = (size or 0 for size in own.shapes[1])
    return conv_anchor(math.prod(kernel), arguments["groups"]["as_int"], channels)


def _layer(module_stack: str) -> str | None:
    """The innermost module's path, from `key,path,class;key,path,class`."""
    path = module_stack.rpartition(";")[2].partition(",")[2].rpartition(",")[0]
    return None if path.startswith("_empty_nn_module_stack") else path or None
