"""The stored formats, as they are written today. migrations.py reads the earlier ones.

A key may be added with a default. Any other change takes a new format number and a migration.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.compare.placement import Placement
from pytest_edgeperf.profile.metric import Direction, Summary
from pytest_edgeperf.profile.op import Shape, Shapes
from pytest_edgeperf.request.texts import DEFAULT
from pytest_edgeperf.request.tokens import Tokens

BASELINE_FORMAT = 2
RECORD_FORMAT = 2
WAIVER_FORMAT = 1
BOARD_LOG_FORMAT = 1
#: What reading a stored file raises if it is not as it was written.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)

_Values = Annotated[list[Annotated[float, Meta(ge=0)]], Meta(min_length=1)]
_Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
# A path that is neither absolute nor leads out of its folder.
_RELATIVE_PATH = r"(?s)\A(?!/)(?!(.*/)?\.\.(/|\Z))"


class File(Struct, frozen=True):
    """A file of a reference."""

    name: Annotated[str, Meta(pattern=_RELATIVE_PATH)]
    sha256: _Sha256
    size: int


class StoredImports(Struct, frozen=True):
    """What a scenario's script took from the board's Python. The fields are those of Imports."""

    distributions: dict[str, str] = {}
    files: tuple[File, ...] = ()


class Reference(Struct, kw_only=True, frozen=True):
    """A request as a baseline keeps it, so that it can be run again.

    Most fields are those of Request. One that is absent has its default, so that a new argument
    leaves older files valid. A text that may not be disclosed is only fingerprinted.
    """

    model: File
    runtime: Annotated[str, Meta(min_length=1)]
    managed: str | None = None
    #: The build of the managed Python that ran it, or None for the board's own Python.
    python: str | None = None
    method: str | None = None
    threads: int = 1
    rounds: int | None = None
    warmup: int | None = None
    iterations: int | None = None
    timeout: float = 300.0
    duration: float | None = None
    rate: float | None = None
    cold: bool = False
    packages: tuple[str, ...] = ()
    script_runtimes: dict[str, str] = {}
    beside: tuple["Reference", ...] = ()
    #: Identifies the samples or the prompt that the test gave. They are not kept themselves.
    inputs_digest: str | None = None
    shapes: dict[str, int | list[int]] = {}
    files: tuple[File, ...] = ()
    custom_ops: tuple[File | str, ...] = ()
    delegate: File | str | None = DEFAULT
    delegate_options: dict[str, str] = {}
    env: dict[str, str] = {}
    dissect: bool = False
    native: bool = False
    runner: File | str | None = None
    #: None if they were not kept at all.
    runner_args: tuple[str, ...] | None = ()
    runner_libraries: tuple[File, ...] = ()
    #: Those of the arguments that its runtime adds that are set.
    added_arguments: dict[str, File | str | int | bool] = {}
    #: Those of them that are options.
    added_options: dict[str, dict[str, str]] = {}
    #: By an added argument's name, the smaller copy of its file that the store keeps.
    reduced: dict[str, File] = {}
    #: By its place, the fingerprint of each text that is withheld, or None if that is unknown.
    fingerprints: dict[str, str | None] = {}
    generation: Tokens | None = None
    #: For a scenario, whose script is `model`: each of its models, by name.
    models: dict[str, "Reference"] = {}
    #: None if that is not known.
    imports: StoredImports | None = StoredImports()
    #: Whether its texts were stored without asking if they may be disclosed.
    unvetted: bool = False
    #: Whether its generated inputs had 1 for any length or position.
    had_lengths_of_one: bool = False


class Accepted(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A change that somebody accepted, for a reviewer to read."""

    #: What the comparison said, or "unknown" if there could be none.
    verdict: str
    summary: str
    #: That of the total: 0.2 is 20% slower.
    change: float | None = None
    #: The layer that changed most, and its own change.
    layer: str | None = None
    layer_change: float | None = None
    reason: str | None = None
    #: In words, the outputs that are not close to the old model's.
    outputs: tuple[str, ...] = ()


class Creep(Struct, frozen=True):
    """What the updates since the last accepted change have added to the total."""

    change: float
    #: Half the width of its interval.
    margin: float


class StoredWaiver(Struct, kw_only=True, frozen=True):
    """A change that a branch accepts against a run in the store."""

    format: int
    test: str
    board: str
    name: str | None
    #: The commit of the run that it was compared with.
    against: str | None
    accepted: Accepted
    #: By what got worse, the most that it may have changed by. None sets no limit.
    up_to: dict[str, float | None]


class Totals(Struct):
    """One value for each round."""

    low: _Values
    median: _Values
    tail: _Values
    #: Of all rounds together.
    usual: float | None


class OpTimes(Struct):
    """One value for each round, which is None if the op did not run in it."""

    low: list[float | None]
    median: list[float | None]
    tail: list[float | None]
    #: Of all rounds together.
    usual: float | None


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
    #: The ids of its nodes.
    nodes: Sequence[str]
    times: OpTimes


class StoredMetric(Struct, kw_only=True, omit_defaults=True):
    """An extension's definition of a metric, so that its values can be read without it."""

    unit: str | None
    better: Direction = "lower"
    resolution: float = 0.0
    tolerance: str | None = None
    floor: float = 0.0
    summary: Summary = "median"
    exact: bool = False
    steady: bool = False
    by_difference: bool = False


class StoredBaseline(Struct, kw_only=True):
    format: int
    test: str
    board: str
    name: str | None
    #: The last change that an update accepted, and what smaller ones have added since.
    accepted: Accepted | None = None
    creep: Creep | None = None
    #: A fingerprint of the test's parameters that pytest only numbered.
    parameters: str | None = None
    #: The model or the trace, from the root folder, and the commit that it was recorded at.
    file: str | None = None
    #: False if `file` is only a name, which may be that of a file in any folder.
    folder_known: bool = True
    commit: str | None = None
    dirty: bool = False
    runtime: str
    software: Mapping[str, str]
    hardware: BoardInfo | None
    reference: Reference | None
    #: A live model's baseline has these two in place of its ops. `details` is a file's SHA-256.
    placement: Placement | None = None
    details: _Sha256 | None = None
    inputs: tuple[str, ...] | None
    #: What else a trace states about its run.
    settings: Mapping[str, str] = {}
    unit: str
    exact: bool
    #: Whether the time that other processes took is known to be left out.
    undisturbed: bool = False
    total: Totals
    traced_total: Totals
    quantiles: tuple[float, ...]
    #: By name, a value for each round.
    metrics: Mapping[str, Annotated[list[float], Meta(min_length=1)]] = {}
    added_metrics: Mapping[str, StoredMetric] = {}
    phases: Mapping[str, Totals] = {}
    ops: list[StoredOp] = []
    nodes: list[StoredNode] = []


class PairedChange(Struct, kw_only=True, frozen=True):
    """What a run's paired comparison found."""

    #: The start of the other model's SHA-256. A whole one would keep that file from being pruned.
    against: str
    #: Its `subject`, if it was the baseline or an earlier run.
    against_subject: str | None = None
    total: float
    #: By name, the change of each layer that takes a noticeable part of the time.
    layers: Mapping[str, float] = {}


class Step(Struct, frozen=True, array_like=True):
    """The range of how much worse a figure got, as the logarithm of a ratio."""

    least: float
    most: float

    def reversed(self) -> "Step":
        return Step(-self.most, -self.least)


class Found(Struct, kw_only=True, frozen=True):
    """The findings of a run's comparison with its baseline or an earlier run, paired or not."""

    #: The other side's `subject`.
    against: str
    #: By the name of each layer, phase or metric that surely changed, and of the total.
    steps: Mapping[str, Step]
    #: The one of those that reports name, and what became of it in words.
    blamed: str | None = None
    happened: str | None = None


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
    #: Whether its test did not pass, and whether it was an update of its baseline.
    failed: bool
    is_update: bool
    #: The SHA-256 of the details that its update put into the store.
    details: str | None = None
    against: str | None = None
    paired: PairedChange | None = None
    origin: Origin | None = None
    #: A digest that is equal for two runs of the same files with the same options.
    subject: str | None = None
    found: Found | None = None
    #: The latest accepted change that the run knew of.
    accepted: Accepted | None = None
    owner: str | None = None
    run: StoredBaseline


class BoardUse(Struct, frozen=True):
    """What one run of pytest did on one board."""

    tests: int
    #: How many of them ended in a BoardError, and the first line of the first.
    errors: int
    error: str | None


class StoredBoardLog(Struct, kw_only=True):
    format: int
    time: datetime
    origin: Origin
    boards: Mapping[str, BoardUse]
