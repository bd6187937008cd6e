"""An ETRecord: the graph that a program was made from. Its pickled parts are never opened."""

import json
import math
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_edgeperf.extend import Artifact, Node, Source, TraceError, categorise
from pytest_edgeperf.formats.xnnpack import Step, conv_anchor, plain_name

#: Of its graphs, unpacked. Its weights are never read.
MAX_GRAPH_BYTES = 256 * 2**20
_GRAPH = "edge_dialect_exported_program"
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_LIBRARY = re.compile(r"(site|dist)-packages[/\\]")
_TORCH = re.compile(
    r"^<|(^|[/\\])(torch|torchao|executorch)[/\\](nn|_\w+|ao|fx|exir|export|utils)\b"
)
_ANCHORS = {"linear": "dense", "addmm": "dense", "mm": "dense", "bmm": "bmm"}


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

    def steps_of(self, handles: list[int]) -> list[Step]:
        return [step for handle in dict.fromkeys(handles) for step in self.steps.get(handle, [])]


def in_branch(step: Step) -> bool:
    return "/" in step.node.id


def weight_count(step: Step) -> int | None:
    """How many weights a convolution or a dense layer has, where the graph says."""
    position = 2 if plain_name(step.node.op) == "addmm" else 1
    shape = step.node.shapes[position]
    return None if None in shape else math.prod(filter(None, shape))


def read_etrecord(record: Artifact) -> dict[str, Graph]:
    try:
        with record.open() as file, zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            if "ETRECORD_V0" not in names:
                raise TraceError(f"{record.name} is a zip file but not an ETRecord")
            entry = _Entries(archive, record.name).read
            handles, delegates = entry("debug_handle_map"), entry("delegate_map")
            graphs = {}
            for method in handles:
                # Older records hold one graph, with no method in its name.
                name = _GRAPH if method == "forward" and _GRAPH in names else f"{_GRAPH}/{method}"
                if name in names:
                    module = entry(name)["graph_module"]
                    graphs[method] = _graph(module, handles[method], delegates.get(method, {}))
            return graphs
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise TraceError(f"{record.name} is damaged or is not an ETRecord: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise TraceError(f"{record.name} is not laid out as an ETRecord: {error!r}") from error


class _Entries:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive = archive
        self._name = name
        self._room = MAX_GRAPH_BYTES

    def read(self, name: str) -> Any:
        info = self._archive.getinfo(name)
        self._room -= info.file_size
        if self._room < 0:
            raise TraceError(
                f"{self._name} has graphs of over {MAX_GRAPH_BYTES >> 20} MiB unpacked"
            )
        # With these two, and with a size given, zipfile unpacks no more than an entry claims.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise TraceError(f"{self._name} is compressed with another method than deflate")
        with self._archive.open(info) as file:
            return json.loads(file.read(info.file_size))


def _graph(module: Any, handles: Any, delegates: Any) -> Graph:
    steps = defaultdict(list)
    for handle, step in _steps(module["graph"], ""):
        steps[handle].append(step)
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


def _steps(graph: Any, scope: str) -> Iterator[tuple[int, Step]]:
    shapes = {
        name: tuple(size.get("as_int") for size in value["sizes"])
        for name, value in graph["tensor_values"].items()
    }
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
            source=_source(metadata.get("stack_trace", "")),
            shapes=tuple(shapes.get(name, ()) for name in read + written[:1]),
        )
        inputs = tuple(producers[name] for name in read if name in producers)
        yield int(metadata.get("debug_handle", -1)), Step(own, _anchor(own, node), inputs)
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


def _source(stack_trace: str) -> Source | None:
    """The innermost line of the user's own code, or else of the library that defines the model."""
    frames = [Source(file, int(line)) for file, line in _FRAME.findall(stack_trace)]
    frames = [frame for frame in frames if not _TORCH.search(frame.file)]
    own = [frame for frame in frames if not _LIBRARY.search(frame.file)]
    return next(reversed(own or frames), None)
