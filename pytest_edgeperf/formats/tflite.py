"""A .tflite file's graphs. The weights are never read."""

import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import EdgeperfError, UsageError, suggest
from pytest_edgeperf.formats.flatbuffer import Reader, Table, contents, damage_as
from pytest_edgeperf.formats.tflite_operators import BUILTIN_OPERATORS
from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.formats.xnnpack_labels import conv_anchor
from pytest_edgeperf.profile.category import categorise
from pytest_edgeperf.profile.op import Node
from pytest_edgeperf.profile.tensor import Tensor

_DTYPES = {
    0: "float32",
    1: "float16",
    2: "int32",
    3: "uint8",
    4: "int64",
    5: "string",
    6: "bool",
    7: "int16",
    8: "complex64",
    9: "int8",
    10: "float64",
    12: "uint64",
    15: "uint32",
    16: "uint16",
    17: "int4",
    18: "bfloat16",
}
_PARTITION = re.compile(
    r"delegate|edgetpu-custom-op|ethos-u|NeutronGraph|DISPATCH_OP|^LITERT_", re.I
)
# What the converter calls a model's outputs, in place of the layers that make them.
_RESULT = re.compile(r"(Stateful)?PartitionedCall\w*:\d+|Identity\w*")
_ANCHORS = {
    "DEPTHWISE_CONV_2D": "depthwise",
    "TRANSPOSE_CONV": "deconv",
    "FULLY_CONNECTED": "dense",
    "BATCH_MATMUL": "bmm",
}


@dataclass(frozen=True)
class Subgraph:
    steps: list[Step]
    #: The tensors that each node writes.
    written: list[list[int]]
    #: In the form that the agent takes.
    inputs: list[dict[str, Any]]
    outputs: list[int]
    input_tensors: list[Tensor]
    output_tensors: list[Tensor]
    #: The name, the type and the stored shape of each output's tensor.
    results: list[dict[str, Any]]
    #: What the agent needs to cut the file after any node.
    cutting: dict[str, Any]

    def cutting_file(self) -> Artifact:
        return Artifact.from_bytes("edgeperf-cutting.json", json.dumps(self.cutting).encode())


@dataclass(frozen=True)
class Model:
    subgraphs: list[Subgraph]
    #: The subgraph of each signature.
    signatures: dict[str, int]
    custom_ops: list[str]

    def index_of(self, signature: str | None) -> int:
        if signature and signature not in self.signatures:
            raise UsageError(
                f"the model has no signature {signature!r}. {suggest(signature, self.signatures)}"
            )
        return self.signatures.get(signature or "", 0)


def read_model(model: Artifact, error: type[EdgeperfError]) -> Model:
    reader = Reader(contents(model))
    if reader.data[4:8] != b"TFL3":
        raise error(f"{model.name} is not a TFLite model: it lacks the TFL3 marker")
    with damage_as(error, model.name):
        root = reader.root()
        for buffer in root.tables(4):
            if max(sum(buffer.span(0)), buffer.number(1, "Q") + buffer.number(2, "Q")) > model.size:
                raise ValueError("its weights end past the end of the file")
        operators = list(map(_operator, root.tables(1)))
        signatures = {table.text(2): table for table in root.tables(7)}
        names = {
            table.number(4, "I"): {
                entry.number(1, "I"): entry.text(0)
                for entry in (*table.tables(1), *table.tables(0))
            }
            for table in signatures.values()
        }
        subgraphs = []
        first_slot, no_signatures = root.span(2)[0], root.span(7)[0] - 4
        for index, table in enumerate(root.tables(2)):
            # A prefix has this subgraph as its first, and no signatures.
            patches = [[first_slot, reader.follow(first_slot + 4 * index) - first_slot]]
            patches += [[no_signatures, 0]] if signatures else []
            subgraphs.append(_subgraph(index, table, operators, names.get(index, {}), patches))
        indices = {key: table.number(4, "I") for key, table in signatures.items()}
        if not all(index < len(subgraphs) for index in (0, *indices.values())):
            raise ValueError("a graph is missing")
        custom = [code.text(1) for code in root.tables(1) if code.text(1)]
        return Model(subgraphs, indices, custom)


def _operator(code: Table) -> str:
    number = max(code.number(0, "b"), code.number(3))
    known = 0 <= number < len(BUILTIN_OPERATORS)
    return code.text(1) or (BUILTIN_OPERATORS[number] if known else f"BUILTIN_{number}")


def _subgraph(
    index: int, table: Table, operators: list[str], names: dict[int, str], patches: list[list[int]]
) -> Subgraph:
    tensors = table.tables(0)
    shapes = [
        tuple(None if size < 0 else size for size in t.numbers(7) or t.numbers(0)) for t in tensors
    ]
    steps, written = [], []
    made: dict[int, int] = {}
    last_read: dict[int, int] = {}
    for position, entry in enumerate(table.tables(3)):
        op = operators[entry.number(0, "I")]
        read, outputs = [t for t in entry.numbers(1) if t >= 0], list(entry.numbers(2))
        node = Node(
            id=f"{index}:{position}",
            op=op,
            category=categorise(op),
            layer=layer_of(tensors[outputs[0]].text(3)) if outputs else None,
            shapes=tuple(shapes[tensor] for tensor in read + outputs[:1]),
        )
        anchor, typed = _ANCHORS.get(op), read[:1]
        if (
            node.category in ("conv", "matmul")
            and read[1:]
            and (op != "BATCH_MATMUL" or read[1] not in made)
        ):
            node, typed = replace(node, weights=shapes[read[1]]), read[1:2]
            own = layer_of(tensors[read[1]].text(3)) or ""
            if _RESULT.fullmatch(node.layer or "") and "/" in own:
                node = replace(node, layer=own, alias=node.layer)
        node = replace(node, dtype=next((_dtype(tensors[tensor]) for tensor in typed), None))
        if op == "CONV_2D":
            _, height, width, channels = (size or 0 for size in node.shapes[1])
            groups = (node.shapes[0] or (1,))[-1] or 1
            anchor = conv_anchor(height * width, math.ceil(groups / (channels or 1)), channels)
        steps.append(Step(node, anchor, tuple(f"{index}:{made[t]}" for t in read if t in made)))
        written.append(outputs)
        made.update(dict.fromkeys(outputs, position))
        last_read.update(dict.fromkeys(read, position))
    last_read.update(dict.fromkeys(table.numbers(2), len(steps)))
    inputs = [
        {
            "name": names.get(tensor) or tensors[tensor].text(3),
            "tensor": tensors[tensor].text(3),
            "index": tensor,
            "dtype": _dtype(tensors[tensor]) or "object",
            "shape": shapes[tensor],
            "stored_shape": tensors[tensor].numbers(0),
            # Converters leave the batch open, and store the batch size to run with.
            "batch": tensors[tensor].numbers(0)[0] if shapes[tensor][1:] else None,
        }
        for tensor in table.numbers(1)
    ]
    cutting = {
        "tensors": [[tensor, at, last_read.get(tensor, at)] for tensor, at in made.items()],
        "outputs": table.position(2),
        "node_count": table.span(3)[0] - 4,
        "patches": patches,
    }
    ends = ([_end(tensors[t], names.get(t)) for t in table.numbers(field)] for field in (1, 2))
    outputs = list(table.numbers(2))
    results = [
        {"tensor": own.text(3), "dtype": _dtype(own), "stored_shape": own.numbers(0)}
        for own in (tensors[index] for index in outputs)
    ]
    return Subgraph(steps, written, inputs, outputs, next(ends), next(ends), results, cutting)


def _dtype(tensor: Table) -> str | None:
    return _DTYPES.get(tensor.number(1, "B"))


def _end(tensor: Table, name: str | None) -> Tensor:
    scales = tensor.table(4).numbers(2, "f") if tensor.position(4) else ()
    if len(scales) != 1:
        return Tensor(name or tensor.text(3))
    return Tensor(name or tensor.text(3), scales[0], sum(tensor.table(4).numbers(3, "q")[:1]))


def is_partition(op_type: str) -> bool:
    """Whether a node of this type stands for work that an accelerator does."""
    return _PARTITION.search(op_type) is not None


def layer_of(tensor_name: str) -> str | None:
    """A converter joins the names of fused ops with semicolons, and throws in other layers' too.

    Only the first is sure to be this node's.
    """
    return tensor_name.partition(";")[0] or None
