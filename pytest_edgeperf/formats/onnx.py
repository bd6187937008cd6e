"""An ONNX model's nodes, with the modules and lines that its exporter recorded."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import EdgeperfError, RunnerError
from pytest_edgeperf.formats.flatbuffer import contents, damage_as
from pytest_edgeperf.formats.protobuf import Message
from pytest_edgeperf.formats.torch_frames import sources_of
from pytest_edgeperf.profile.category import categorise
from pytest_edgeperf.profile.op import Node
from pytest_edgeperf.profile.tensor import Tensor

_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64"}
_DTYPES |= {9: "bool", 10: "float16", 11: "float64", 16: "bfloat16", 21: "uint4", 22: "int4"}
# What weights may pass through on the way to their layer.
_PASSING = ("DequantizeLinear", "Transpose", "Cast", "Identity")
# The position of the scale of an op's first input, and of its output. Zero points follow them.
_INPUT_SCALE = {"DequantizeLinear": 1, "QLinearConv": 1, "QLinearMatMul": 1, "QLinearAdd": 1}
_OUTPUT_SCALE = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6, "QLinearAdd": 6}


@dataclass
class Graph:
    #: By name; a node that has none goes by the one that the profiler makes up.
    nodes: dict[str, Node] = field(default_factory=dict)
    #: The node that writes each tensor, and the nodes whose output each node reads.
    writers: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)
    #: Each node's first output.
    outputs: dict[str, str] = field(default_factory=dict)
    #: The nodes that read only weights, and so run when the model is loaded.
    constant: set[str] = field(default_factory=set)
    #: In a model that records modules, the nodes for which it records none.
    unplaced: set[str] = field(default_factory=set)
    #: The model's own inputs, if all of them are tensors of a known rank.
    feeds: list[dict[str, Any]] = field(default_factory=list)
    input_tensors: list[Tensor] = field(default_factory=list)
    output_tensors: list[Tensor] = field(default_factory=list)


def read_graph(model: Artifact, error: type[EdgeperfError]) -> Graph:
    with damage_as(error, model.name):
        graphs = Message(memoryview(contents(model))).messages(7)
        if not graphs:
            raise error(f"{model.name} is not an ONNX model: it holds no graph")
        return _graph(graphs[0])


def _graph(message: Message) -> Graph:
    graph, entries = Graph(), message.messages(1)
    stored = {tensor.text(8): tensor for tensor in message.messages(5)}
    weights, constants = dict(stored), {"", *stored}
    notes = [{own.text(1): own.text(2) for own in entry.messages(9)} for entry in entries]
    modules = [_module(own.get("pkg.torch.onnx.name_scopes")) for own in notes]
    traces = (own.get("pkg.torch.onnx.stack_trace", "") for own in notes)
    sources, has_modules = sources_of(list(zip(modules, traces, strict=True))), any(modules)
    for index, (entry, module, source) in enumerate(zip(entries, modules, sources, strict=True)):
        op, read, written = entry.text(4), entry.texts(1), entry.texts(2)
        name = entry.text(3) or f"{op}_{index}"
        node = Node(name, op, categorise(op), name, source)
        own = weights.get(_at(read, 3 if op.startswith("QLinear") else 1))
        if own and node.category in ("conv", "matmul"):
            node = replace(node, weights=tuple(own.numbers(1)), dtype=_DTYPES.get(own.number(2)))
            if has_modules and module is None and own.text(8).endswith(".weight"):
                module = own.text(8).removesuffix(".weight")
        if has_modules and module is None:
            graph.unplaced.add(name)
        graph.nodes[name] = replace(node, layer=module, alias=name) if module else node
        graph.inputs[name] = [graph.writers[tensor] for tensor in read if tensor in graph.writers]
        graph.outputs[name] = _at(written, 0)
        graph.writers.update(dict.fromkeys(written, name))
        # The body of a loop or a branch can read more than the node lists.
        if constants.issuperset(read) and op not in ("Loop", "If", "Scan"):
            graph.constant.add(name)
            constants.update(written)
        if op in _PASSING and _at(read, 0) in weights:
            weights[_at(written, 0)] = weights[read[0]]
    inputs = [own for own in message.messages(11) if own.text(1) not in stored]
    graph.feeds = feeds if all(feeds := list(map(_feed, inputs))) else []
    for ends, tensors, side, scales in (
        (inputs, graph.input_tensors, 1, _INPUT_SCALE),
        (message.messages(12), graph.output_tensors, 2, _OUTPUT_SCALE),
    ):
        quantising = {_at(e.texts(side), 0): e for e in entries if e.text(4) in scales}
        for name in (own.text(1) for own in ends):
            user = quantising.get(name)
            tensors.append(
                _tensor(name, user.texts(1)[scales[user.text(4)] :] if user else [], stored)
            )
    return graph


def _at(names: list[str], index: int) -> str:
    return names[index] if index < len(names) else ""


def _module(scopes: str | None) -> str | None:
    """From ['', 'encoder', 'encoder.fc', 'linear'], whose last is the op. Empty at the top."""
    found = re.findall(r"'([^']*)'", scopes or "")
    return found[-2] if found[1:] and not found[-2].startswith("_empty_nn_module") else None


def _tensor(name: str, quantisation: list[str], stored: Mapping[str, Message]) -> Tensor:
    """`quantisation` starts with the names of its scale and its zero point, if it has them."""
    scale, zero = (stored.get(_at(quantisation, index)) for index in (0, 1))
    if not scale or scale.number(2) != 1 or len(data := scale.data(9) or scale.data(4)) != 4:
        return Tensor(name)
    point = 0
    if zero:
        raw = zero.data(9) or b"".join(own.to_bytes(8, "little") for own in zero.numbers(5)[:1])
        point = int.from_bytes(raw, "little", signed=zero.number(2) in (3, 5, 6))
    return Tensor(name, struct.unpack("<f", data)[0], point)


def _feed(value: Message) -> dict[str, Any]:
    for tensor in (own for kind in value.messages(2) for own in kind.messages(1)):
        for shape in tensor.messages(2):
            # Some exporters write -1, which is a very large number here, for an unknown size.
            sizes = [own.text(2) or own.number(1) or None for own in shape.messages(1)]
            known = [None if isinstance(size, int) and size >> 62 else size for size in sizes]
            return {
                "name": value.text(1),
                "dtype": _DTYPES.get(tensor.number(1), "object"),
                "shape": known,
            }
    return {}


def external_data(path: Path) -> list[Artifact]:
    """The files beside a model that hold its weights. None outside its folder is taken."""
    with damage_as(RunnerError, path.name):
        graphs = Message(memoryview(contents(Artifact.from_path(path)))).messages(7)
        entries = (own for graph in graphs[:1] for t in graph.messages(5) for own in t.messages(13))
        names = sorted({own.text(2) for own in entries if own.text(1) == "location"})
    inside = (name for name in names if not (name.startswith("/") or ".." in name or ":" in name))
    return [Artifact.from_path(path.parent / n, n) for n in inside if (path.parent / n).is_file()]
