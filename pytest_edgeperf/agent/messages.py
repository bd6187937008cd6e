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
    #: The path of a scenario's own code.
    script: str | None
    #: The folder that its processes run in, and the board's work folder, which holds that.
    folder: str
    workdir: str
    #: The start of a path for temporary files.
    scratch: str
    #: None leaves the number to the agent.
    warmup: int | None
    #: By the name of a metric, the module that defines its `Collector`.
    collectors: dict[str, str]


# Tasks


class Task(TypedDict):
    #: The module of the agent whose `main` does it.
    module: str
    #: The cores to run on. With none, any will do.
    cpus: list[int]
    #: A shell command that prints a reading of the board's health.
    health_command: str


class WorkloadTask(Task):
    workload: WorkloadJob


class RoundsTask(WorkloadTask):
    rounds: int
    #: Whether the first round also brings the outputs and identifies the software.
    identify: bool
    iterations: int | None


class SustainTask(WorkloadTask):
    seconds: float
    traced_iterations: int | None


class EvaluateTask(WorkloadTask):
    with_inputs: bool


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
    identify: bool


class SetPlan(TypedDict):
    """How to run one set of processes, which has a process for each side."""

    untraced_turns: int
    traced_turns: int
    #: Whether to add turns, without tracing and with it, until a stall could be met.
    long_untraced: bool
    long_traced: bool
    #: Whether to measure the start of its processes too, which takes longer.
    timed_start: bool


class TurnsTask(Task):
    #: What the conductor imports, if all sides can be forked from it.
    workload: WorkloadJob | None
    sides: list[SideJob]
    sets: list[SetPlan]
    iterations: int | None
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
    kind: Literal["missing runtime", "refusal", "error", "error in inference", "no turns"]
    message: str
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
    software: dict[str, str]


class Timings(TypedDict):
    """The time of each iteration, and that of each phase in it."""

    total: list[float]
    phases: dict[str, list[float]]


class RoundFacts(TypedDict):
    """Its blobs are the trace, and then any outputs."""

    process: ProcessFacts
    untraced: Timings
    traced: Timings


class WindowFacts(TypedDict):
    seconds: float
    n: int
    median: float
    max: float


class SustainedFacts(RoundFacts):
    """Its times are a random sample. The statistics, `n`, `mean`, `min` and `max`, are of all."""

    total_statistics: dict[str, float]
    last_part_statistics: dict[str, float]
    phase_statistics: dict[str, dict[str, float]]
    windows: list[WindowFacts]


class Turn(Timings):
    #: Each time, less that in which other work had the core. None where that is not known.
    undisturbed: list[float | None]


class SideFacts(TypedDict):
    """What one process gave in its turns. Its blob is the trace, if it has one."""

    process: ProcessFacts
    untraced: list[Turn]
    traced: list[Turn]
    #: How many iterations at the start of each turn refill the caches.
    dropped: int
    #: How many sets of inputs take turns.
    cycle: int
    #: Whether every side runs on one thread.
    single_threaded: bool


class Evaluation(TypedDict):
    """Its blobs are this many inputs, and then the outputs."""

    input_count: int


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
