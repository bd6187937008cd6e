"""The tasks that the host gives the agent, and the facts that come back. Times are in us."""

from __future__ import annotations

from typing import Literal, TypedDict

from .job import Job

# What is to run


class ModelJob(Job):
    """A driver's job, with what only the agent needs of it."""

    #: What a scenario calls the model. A workload's only model has None.
    name: str | None
    #: The driver's module, within the agent's package.
    driver: str
    #: The path of one .npz for each set of inputs. With none, inputs are generated.
    samples: list[str]
    #: By an input's name or position its shape, and by a dimension's name its size.
    shapes: dict[str, int | list[int]]


class WorkloadJob(TypedDict):
    """All that one side runs."""

    kind: Literal["inference", "generation", "scenario"]
    models: list[ModelJob]
    #: The path of a scenario's own code, and that of each sample which it is to get.
    script: str | None
    samples: list[str]
    #: If set, its iterations start this far apart.
    period_us: float | None
    #: What keeps running while it is measured.
    beside: list[Neighbour]
    #: The folder that its processes run in, and the board's work folder, which holds that.
    folder: str
    workdir: str
    #: The start of a path for temporary files.
    scratch: str
    #: None leaves the number to the agent.
    warmup: int | None
    #: By the name of a metric, the module that defines its `Collector`.
    collectors: dict[str, str]


class Neighbour(TypedDict):
    """A workload that runs beside the one that is measured."""

    title: str
    #: The shell command that starts its agent.
    command: str
    workload: WorkloadJob


# Tasks


class Effort(TypedDict):
    """How many iterations to run: as many as fit in a time, within bounds."""

    fewest: int
    most: int
    microseconds: float


class Task(TypedDict):
    #: The module of the agent whose `main` does it.
    module: str
    #: The cores to run on. With none, any will do.
    cpus: list[int]
    #: A shell command that prints a reading of the board's health.
    health_command: str


class WorkloadTask(Task):
    workload: WorkloadJob


class SustainTask(WorkloadTask):
    seconds: float
    traced: Effort


class EvaluateTask(WorkloadTask):
    with_inputs: bool


class ColdTask(Task):
    #: None, as this process only starts the one that is timed.
    workload: None
    timed: Neighbour
    #: The paths to take out of the page cache first.
    files: list[str]


class ImportsTask(WorkloadTask):
    #: Folders within the work folder whose modules count as imports all the same.
    pinned_folders: list[str]
    #: The paths that the test gives in `env`. What the script reads at or under them counts too.
    named_paths: list[str]


class Cutting(TypedDict):
    """Which prefixes of a graph to time. A cut is a number of nodes."""

    #: The first node of each partition, and the one after its last.
    spans: list[list[int]]
    #: The nodes that the delegate has to take.
    delegated: list[int]
    cuts: list[int]
    #: Whether to add cuts where the time is, up to `most_cuts` and for up to `seconds`.
    refine: bool
    most_cuts: int
    seconds: float


class DissectTask(WorkloadTask):
    cutting: Cutting


class SideJob(TypedDict):
    workload: WorkloadJob
    #: The shell command that starts its agent. None if it is forked from the conductor.
    command: str | None
    #: Whether its first round also brings the outputs and identifies the software.
    identify: bool
    #: The place of the first side that has the same neighbours, which the two then share.
    company: int


class SetPlan(TypedDict):
    """How to run one set of processes, which has a process for each side."""

    #: None if tracing costs so little that the traced iterations serve for the total too.
    untraced: Effort | None
    traced: Effort
    #: If set, the last side goes on by itself until it has run this much, to meet any stall.
    watch: Effort | None
    #: Whether to measure the load, the first inference and the memory, which takes longer.
    timed_start: bool
    #: If set, a slow model's turns go on for a while until the ratio has this standard error.
    wanted_error: float | None


class RoundsTask(Task):
    #: What the conductor imports, if all sides can run in it or be forked from it.
    workload: WorkloadJob | None
    sides: list[SideJob]
    sets: list[SetPlan]
    #: If set, no further set is started that would take the sides' own time past this.
    most_microseconds: float | None
    #: The time of an untraced iteration, if the last side has had the board to itself before.
    known_iteration_us: float | None
    #: The most memory that one side's process is expected to need, if anything is known of that.
    known_peak_kb: int | None
    #: Whether to go on where forking or memory would speak against turns.
    forced: bool


class ServerTask(WorkloadTask):
    #: The file descriptors of the pipes from the conductor and to it.
    orders: int
    answers: int
    #: Why the process that it was forked from should not be forked, if that is so.
    obstacle: str | None


class WorkerTask(ServerTask):
    timed_start: bool


# Replies


class Failure(TypedDict):
    kind: Literal[
        "missing runtime", "refusal", "error", "error in inference", "death", "no turns", "beside"
    ]
    #: For a death, the process's exit status.
    message: str
    #: The place of the side that failed, and whether its model had run by then.
    side: int
    had_run: bool
    #: For a missing runtime: the driver that needs it, and the Python that lacks it.
    driver: str | None
    python: str | None


class ProcessFacts(TypedDict):
    """What is known of one process, apart from the times of its iterations."""

    metrics: dict[str, list[float]]
    #: By the name of a metric, why its collector cannot measure it here.
    unmeasured: dict[str, str]
    #: Each set of inputs, in words.
    inputs: list[str]
    #: The shapes of what the first iteration returned.
    output_shapes: list[list[int]]
    #: Whether a set of inputs other than the first gave NaN or infinity.
    later_outputs_are_broken: bool
    #: Whether a script ran phases or models in threads of its own, so that they may overlap.
    is_concurrent: bool
    #: Whether only a few iterations can be traced in one process.
    trace_is_limited: bool
    #: These two are there even if the start was not timed, and then are only rough.
    load_us: float
    peak_kb: int
    software: dict[str, str]


class Laps(TypedDict):
    """For each iteration a time by the clock, and the part of it that other processes took."""

    wall: list[float]
    lost: list[float]


class Timings(TypedDict):
    total: Laps
    phases: dict[str, Laps]
    #: How many iterations each turn had. The other sides ran between two turns.
    turns: list[int]


class RoundFacts(TypedDict):
    """What one process gave. Its blobs are the trace, and then any outputs."""

    process: ProcessFacts
    untraced: Timings | None
    traced: Timings


class WindowFacts(TypedDict):
    seconds: float
    n: int
    median: float
    max: float
    #: The bytes that the process held at its end.
    memory: int


class SustainedFacts(RoundFacts):
    """Its times are a random sample. The statistics, `n`, `mean`, `min` and `max`, are of all."""

    total_statistics: dict[str, float]
    last_part_statistics: dict[str, float]
    cpu_statistics: dict[str, float]
    phase_statistics: dict[str, dict[str, float]]
    windows: list[WindowFacts]


class ColdStart(TypedDict):
    microseconds: float
    #: Whether the files had left the page cache.
    were_evicted: bool


class Evaluation(TypedDict):
    """Its blobs are this many inputs, and then the outputs."""

    input_count: int


class Imported(TypedDict):
    """Its blobs are the contents of `files`."""

    #: By name, the version of each distribution that is as an index published it.
    distributions: dict[str, str]
    #: Each by its path from a folder of sys.path.
    files: list[str]


class PrefixTimes(TypedDict):
    cuts: list[int]
    #: For each cut, the time in each pass.
    times: list[list[float]]


class CallStacks(TypedDict):
    stacks: dict[str, int]


class Call(TypedDict):
    """One run of a model, in a workload that makes several in an iteration."""

    iteration: int
    phase: str | None
    #: The model's place in the workload's `models`.
    model: int
    method: str | None


class TraceIndex(TypedDict):
    """The first line of such a workload's trace. The trace of each model follows it."""

    calls: list[Call]
    sizes: list[int]
