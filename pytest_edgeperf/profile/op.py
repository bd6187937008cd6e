"""The parts of a profile."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

from msgspec import Struct

from pytest_edgeperf.profile.samples import Samples

OPERATOR_CALL = "OPERATOR_CALL"
DELEGATE_CALL = "DELEGATE_CALL"
DELEGATE_OP = "DELEGATE_OP"
KINDS = (OPERATOR_CALL, DELEGATE_CALL, DELEGATE_OP)

Shape = tuple[int | None, ...]
#: Those of the inputs, and then that of the first output.
Shapes = tuple[Shape, ...]


class Source(Struct, frozen=True, omit_defaults=True):
    file: str
    line: int
    #: Where many layers share that line, one that tells them apart: a line of the library that it
    #: calls, or one of the user's own that leads to it.
    library: "Source | None" = None
    caller: "Source | None" = None

    def __str__(self) -> str:
        # A Windows path splits at either slash, and models are exported on every system.
        return f"{PureWindowsPath(self.file).name}:{self.line}"

    @property
    def in_full(self) -> str:
        return " > ".join(str(line) for line in (self.caller, self, self.library) if line)


@dataclass(frozen=True)
class Node:
    """An operation in the model's graph, whether or not the trace times it alone."""

    id: str
    op: str
    category: str
    layer: str | None = None
    source: Source | None = None
    shapes: Shapes = ()
    #: The shape of a convolution's or a dense layer's weights.
    weights: Shape | None = None
    #: The type of its weights, or else of its data.
    dtype: str | None = None
    #: Another name by which it can be selected as a layer.
    alias: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Op:
    """One row of a trace. `id` is unique in its profile, but does not survive a new export."""

    id: str
    kind: str
    op: str
    category: str
    layer: str | None = None
    source: Source | None = None
    shapes: Shapes = ()
    #: What the runtime chose to run it with, where that is not simply `op`.
    kernel: str | None = None
    delegate: str | None = None
    parent: str | None = None
    basis: str = "measured"
    calls: float = 1
    #: The graph nodes whose work this time holds: a partition's members, or a layer and the
    #: neighbours that were fused into it.
    nodes: tuple[Node, ...] = ()
    #: Where it is not known which nodes it ran: all that it may have. Its layer holds them all.
    candidates: tuple[Node, ...] = ()
    #: For a partition, why some of its nodes have no time of their own.
    hidden_because: str | None = None
    #: For an estimate, the range that its median probably lies in.
    interval: tuple[float, float] | None = None
    #: The part of the iteration that it ran in, and in a scenario, the model that it belongs to.
    phase: str | None = None
    model: str | None = None
    samples: Samples | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<{self.kind} {describe(self)}>"

    @classmethod
    def of(cls, node: Node, kind: str) -> "Op":
        """The op that runs one node of the graph."""
        names = "id", "op", "category", "layer", "source", "shapes"
        return cls(kind=kind, nodes=(node,), **{name: getattr(node, name) for name in names})

    @property
    def is_partition(self) -> bool:
        """A delegate call that names its kernel is a single node, which a GPU runs by itself."""
        return self.kind == DELEGATE_CALL and not self.kernel

    def standing_alone(self) -> "Op":
        """This op as a node of its own, for a trace that names layers but comes with no graph."""
        node = Node(self.id, self.op, self.category, self.layer, self.source, self.shapes)
        return replace(self, nodes=(node,))


def describe(item: Op | Node) -> str:
    """The best short name for an op or a node, with its source line where that is known."""
    name = f"{item.layer} ({item.op})" if item.layer else item.op
    return f"{name} at {item.source.in_full}" if item.source else name


def listed(items: Iterable[Op | Node], limit: int = 5) -> str:
    names = [describe(item) for item in items]
    rest = f" and {len(names) - limit} more" if names[limit:] else ""
    return ", ".join(names[:limit]) + rest
