"""What passes between the host and the drivers, as JSON: a plan's options, and a round's trace.

The board has no `formats`, so the types that describe a graph are declared here again. mypy checks
that the two agree where a plan is made.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

from pytest_edgeperf.agent import InputSpec


class GraphInput(InputSpec):
    """An input of a subgraph."""

    #: The name and the index of its tensor.
    tensor: str
    index: int
    #: The shape in the file, which has a size for each dynamic dimension too.
    stored_shape: list[int]


class GraphResult(TypedDict):
    """The tensor of a subgraph's output."""

    tensor: str
    dtype: str | None
    stored_shape: list[int]


class Method(TypedDict):
    """A subgraph that can be run by itself."""

    subgraph: int
    inputs: list[GraphInput]
    #: The index of each output's tensor.
    outputs: list[int]


class CacheTensors(TypedDict):
    """The indices of the two tensors by which a signature reads and writes one cache."""

    input: int
    output: int


class DecoderSignature(TypedDict):
    """A prefill or decode signature of a language model. Tensors are given by index."""

    #: How many tokens one run takes.
    length: int
    tokens: int
    positions: int
    mask: int | None
    logits: int | None
    caches: dict[str, CacheTensors]
    #: Whether one buffer can be both the input and the output of each cache.
    in_place: bool


class DecoderOptions(TypedDict):
    """What the decoder has to know of a language model."""

    signatures: dict[str, DecoderSignature]
    #: How many tokens its caches hold.
    context: int


class Options(TypedDict):
    """The options of the interpreter's plan."""

    #: The Python packages that can provide the interpreter, in order of preference.
    packages: list[str]
    #: The one that the request names.
    method: Method
    #: Every signature, if the request may run several.
    methods: dict[str, Method]
    #: Set if the model is to generate.
    decoder: DecoderOptions | None
    uses_xnnpack: bool
    #: Whether the job's delegate is a shared library.
    loads_delegate: bool
    custom_op_names: list[str]
    #: The file that says how to cut the model. It is deployed only for a dissection.
    cutting_file: str


class Slot(TypedDict):
    """A node of the interpreter's execution plan, as the probe saw it."""

    #: The place of its subgraph among those that the probe saw, which may not be all the model's.
    subgraph: int
    node: int
    outputs: list[int]
    #: For a partition, the nodes that it replaced and the name of its delegate.
    members: list[int] | None
    name: str
    timed: bool


class ProbeTrace(TypedDict):
    """The trace of the interpreter."""

    slots: list[Slot]
    #: The events of each inference, in the order in which they ended. A node's is
    #: (slot, start, end) in nanoseconds, and that of an op inside a delegate (label, microseconds).
    #: They are plain tuples because they are made while the model is timed.
    runs: list[list[tuple[Any, ...]]]


class GpuOptions(TypedDict):
    """The options of the GPU's plan."""

    inputs: list[GraphInput]
    results: list[GraphResult]
    signature_index: int


class GpuEvent(NamedTuple):
    """An event of LiteRT's profiler. JSON makes a list of it."""

    #: Whether it is a node of the execution plan, and not a kernel inside a delegate.
    is_node: bool
    #: The node's index, or the kernel's place in its delegate.
    number: int
    microseconds: int
    tag: str


class GpuRun(TypedDict, total=False):
    """One traced inference on the GPU."""

    #: Absent if the profiler failed.
    events: list[GpuEvent]
    #: The microseconds that no event holds: the copy from the GPU, or with no events, everything.
    rest: float


class GpuTrace(TypedDict):
    """The trace of the GPU."""

    runs: list[GpuRun]
    #: The nodes of the execution plan without XNNPACK: the CPU's, and the GPU's partition.
    nodes: list[int]
