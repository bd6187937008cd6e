"""The stored formats. A key may be added with a default; any other change takes a new format.

Baseline 1 and history record 1 are all that there have been.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.profile.op import Shape, Shapes

BASELINE_FORMAT = RECORD_FORMAT = 1
#: What reading a stored file raises if it is not as it was written.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)

_Times = Annotated[list[Annotated[float, Meta(ge=0)]], Meta(min_length=1)]


class File(Struct, frozen=True):
    """A file of a reference. Its name is neither absolute nor leads out of its folder."""

    name: Annotated[str, Meta(pattern=r"(?s)\A(?!/)(?!(.*/)?\.\.(/|\Z))")]
    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    size: int


#: How a reference holds each kind of argument. None stands for a value that is not kept.
ARGUMENT_TYPES: dict[str, Any] = {
    "switch": bool,
    "count": int | None,
    "seconds": float,
    "duration": float | None,
    "text": str | None,
    "file": File | None,
    "files": list[File],
    "inputs": list[File],
    "library": File | str | None,
    "libraries": list[File | str],
    "options": dict[str, str | None],
    "shapes": dict[str, int | list[int]],
    "words": list[str] | None,
}


class Totals(Struct):
    """One value for each round."""

    low: _Times
    median: _Times
    tail: _Times


class OpTimes(Struct):
    """None for a round in which the op did not run."""

    low: list[float | None]
    median: list[float | None]
    tail: list[float | None]


class StoredNode(Struct, kw_only=True, omit_defaults=True):
    id: str = ""
    op: str = ""
    category: str
    layer: str | None = None
    source: tuple[str, int] | None = None
    shapes: Shapes = ()
    weights: Shape | None = None
    dtype: str | None = None


class StoredOp(Struct, kw_only=True, omit_defaults=True):
    id: str = ""
    kind: str
    op: str = ""
    category: str
    layer: str | None = None
    source: tuple[str, int] | None = None
    shapes: Shapes = ()
    kernel: str | None = None
    delegate: str | None = None
    parent: str | None = None
    basis: str
    calls: int | float
    hidden_because: str | None = None
    phase: str | None = None
    model: str | None = None
    nodes: Sequence[str]
    times: OpTimes


class StoredBaseline(Struct, kw_only=True):
    format: int
    test: str
    board: str
    name: str | None
    #: The model or the trace, from the root folder, and the commit that it was recorded at.
    file: str | None = None
    commit: str | None = None
    dirty: bool = False
    runtime: str
    software: Mapping[str, str]
    hardware: BoardInfo | None
    #: The arguments of the capture by name, as ARGUMENT_TYPES has them. One that is absent has its
    #: default, so that a new argument leaves older files valid.
    reference: Mapping[str, Any] | None
    inputs: tuple[str, ...] | None
    unit: str
    exact: bool
    total: Totals
    traced_total: Totals
    quantiles: tuple[float, ...]
    #: By name, a value for each round.
    metrics: Mapping[str, _Times] = {}
    phases: Mapping[str, Totals] = {}
    ops: list[StoredOp]
    nodes: list[StoredNode]


class PairedChange(Struct, kw_only=True, frozen=True):
    """What a run's paired comparison found."""

    #: The start of the other model's SHA-256. A whole one would keep that file from being pruned.
    against: str
    total: float
    #: By name, the change of each layer that takes a noticeable part of the time.
    layers: Mapping[str, float] = {}


class Origin(Struct, kw_only=True, frozen=True):
    """Where a run was made. It tells a project's records from others' in a shared store."""

    #: The project's folder, from the top of its git checkout.
    folder: str
    #: A digest of the checkout's remote in CI, and elsewhere of the machine and the folder.
    place: str


class StoredRecord(Struct, kw_only=True):
    format: int
    time: datetime
    commit: str | None
    branch: str | None
    committed: int | None
    dirty: bool
    verdict: str | None
    against: str | None = None
    paired: PairedChange | None = None
    origin: Origin | None = None
    run: StoredBaseline
