"""The agent, run for one request in the board's Python."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pytest_edgeperf.agent.channel import Message, read_messages
from pytest_edgeperf.agent.inputs import shapes_of
from pytest_edgeperf.agent.messages import (
    CallStacks,
    Cutting,
    DissectTask,
    EvaluateTask,
    Evaluation,
    Failure,
    Imported,
    ImportsTask,
    PrefixTimes,
    RoundsTask,
    SetPlan,
    SustainedFacts,
    SustainTask,
    Task,
    WorkloadTask,
)
from pytest_edgeperf.agent.protocol import Refusal
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.posix.access import Measured, Throttled
from pytest_edgeperf.boards.posix.shell import Result
from pytest_edgeperf.contract.runtime import PythonRuntime
from pytest_edgeperf.errors import EdgeperfError, RunnerError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.capabilities import Arrays, Evaluated
from pytest_edgeperf.executors.deployment import Deployment, PlannedModel, with_task
from pytest_edgeperf.executors.dissection import dissect
from pytest_edgeperf.executors.lengths import alone_plan
from pytest_edgeperf.executors.replies import ReplyReader, read_arrays
from pytest_edgeperf.executors.scripts import NOT_EXECUTABLE, NOT_FOUND, ScriptRunner
from pytest_edgeperf.install.platforms import no_python
from pytest_edgeperf.profile.metric import Metric
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import Profile, Window
from pytest_edgeperf.request.imports import Imports
from pytest_edgeperf.request.inputs import pack_inputs
from pytest_edgeperf.request.request import Request

_LONGEST_ERROR = 1200
_LONGEST_IMPORT_ERROR = 400


class MissingRuntime(RunnerError):
    """The board's Python cannot import the runtime."""

    def __init__(self, runtime: PythonRuntime, message: str) -> None:
        super().__init__(message)
        self.runtime = runtime


class _ForkFailed(Exception):
    """A forked process failed before its model had run, which a new process might not."""


class AgentExecutor(Executor):
    def __init__(
        self,
        board: Board,
        request: Request,
        models: Sequence[PlannedModel],
        metrics: Sequence[Metric],
    ) -> None:
        """`metrics` are those that extensions add."""
        super().__init__(board, request)
        self.turns = self
        self.sustaining = self
        self.outputs = self
        self.deployment = Deployment(board, request, models, metrics)
        self.runner = ScriptRunner(board, request, self.deployment.deploy)
        self.input_tensors = models[0].plan.input_tensors
        self.output_tensors = models[0].plan.output_tensors
        self._models = models
        self._reader = ReplyReader(request.workload, models, metrics)
        self._has_generated_inputs = request.workload.is_one_call and not request.samples
        self._may_fork = board.settings.turns is not False
        self.iteration_us: float | None = None
        self.peak_kb: int | None = None
        self._check_shapes()

    def round(self, first: bool, plan: SetPlan) -> Profile:
        (profile,) = self._run_rounds(first, [plan], most_us=None)
        return profile

    def rounds(self, first: bool, plan: SetPlan, most: int, most_us: float | None) -> list[Profile]:
        """Fork all rounds from one process. Where that fails, run only one, in a new Python."""
        incidents = []
        if most > 1 and self._may_fork:
            try:
                return self._run_rounds(first, [plan] * most, most_us)
            except Throttled as throttled:
                incidents.append(str(throttled))
            except _ForkFailed:
                # If the fork was not to blame, the same error comes again.
                incidents.append("A forked process failed, so each round started Python anew.")
            self._may_fork = False
        profile = self.round(first, plan)
        return [replace(profile, incidents=(*incidents, *profile.incidents))]

    def measure_extras(self, capture: Profile) -> Callable[[Profile], Profile]:
        with_estimates = super().measure_extras(capture)
        if self.request.dissect:
            order = self._models[0].plan.order
            with self.board.progress.doing("dissecting"):
                with_estimates = dissect(capture, order, self.request, self._time_prefixes)
        if not self.request.native:
            return with_estimates
        replies, _ = self._ask(lambda: self._task("native"))
        facts: CallStacks = replies[0].facts
        native = NativeProfile(facts["stacks"])
        return lambda profile: replace(with_estimates(profile), native=native)

    def sustain(self) -> Profile:
        seconds = self.request.duration or 0

        def task() -> SustainTask:
            traced = alone_plan(self.request)["traced"]
            return {**self._task("sustain"), "seconds": seconds, "traced": traced}

        (reply,), measured = self._ask(task, extra_seconds=seconds)
        facts: SustainedFacts = reply.facts
        timeline = []
        for window, health in zip(facts["windows"], measured.readings, strict=False):
            timeline.append(
                Window(**window, mhz=health.mhz, celsius=health.celsius, throttled=health.throttled)
            )
        return replace(
            self._reader.read_sustained(facts, reply.blobs),
            timeline=tuple(timeline),
            health=(asdict(measured.health),),
            incidents=(*measured.incidents, *_throttling_in(timeline)),
        )

    def read_round(self, reply: Message) -> Profile:
        return self._reader.read_round(reply.facts, reply.blobs)

    def evaluate(self, with_inputs: bool = False) -> list[Evaluated]:
        def task() -> EvaluateTask:
            return {**self._task("evaluate"), "with_inputs": with_inputs}

        with self.board.progress.doing(f"running {self.title}"), self.board.hold():
            replies, _ = self._ask(task)
        evaluated = []
        for reply in replies:
            facts: Evaluation = reply.facts
            arrays = read_arrays(reply.blobs)
            count = facts["input_count"]
            evaluated.append(Evaluated(inputs=arrays[:count], outputs=arrays[count:]))
        return evaluated

    def evaluate_on(self, input_sets: Sequence[Arrays]) -> list[Evaluated]:
        request = replace(self.request, samples=pack_inputs(None, input_sets, Path()), shapes={})
        (model,) = self._models
        return AgentExecutor(self.board, request, [replace(model, request=request)], ()).evaluate()

    def find_imports(self) -> Imports:
        if not self.request.workload.parts:
            return Imports()

        def task() -> ImportsTask:
            return {
                **self._task("imports"),
                "pinned_folders": self.deployment.pinned_folders,
                "named_paths": [text for text in self.request.env.values() if text.startswith("/")],
            }

        with self.board.progress.doing(f"running {self.title}"), self.board.hold():
            (reply,), _ = self._ask(task)
        facts: Imported = reply.facts
        files = map(Artifact.from_bytes, facts["files"], reply.blobs)
        return Imports(facts["distributions"], tuple(files))

    def _check_shapes(self) -> None:
        """Refuse inputs that cannot be generated, before a board is touched."""
        specs = self._models[0].plan.inputs
        if not (self._has_generated_inputs and specs and all(spec["dtype"] for spec in specs)):
            return
        try:
            shapes_of(specs, self.request.shapes)
        except Refusal as error:
            raise RunnerError(f"cannot profile {self.title}: {error}") from error

    def _run_rounds(
        self, identify: bool, plans: list[SetPlan], most_us: float | None
    ) -> list[Profile]:
        def task() -> RoundsTask:
            workload = self.deployment.workload_job()
            return {
                **self.deployment.task("rounds"),
                "workload": workload,
                "sides": [{"workload": workload, "command": None, "identify": identify}],
                "sets": plans,
                "most_microseconds": most_us,
                "known_iteration_us": None,
                "known_peak_kb": None,
                "forced": False,
            }

        replies, measured = self._ask(task, several=len(plans) > 1)
        profiles = []
        for index, reply in enumerate(replies):
            health = measured.readings[min(index, len(measured.readings) - 1)]
            profile = self.read_round(reply)
            profiles.append(
                replace(profile, health=(asdict(health),), incidents=measured.incidents)
            )
        assert profiles[-1].total
        self.iteration_us = profiles[-1].total.statistic("median")
        self.peak_kb = replies[-1].facts["process"]["peak_kb"]
        return profiles

    def _time_prefixes(self, cutting: Cutting) -> PrefixTimes:
        def task() -> DissectTask:
            return {**self._task("dissect"), "cutting": cutting}

        replies, _ = self._ask(task)
        times: PrefixTimes = replies[0].facts
        return times

    def _task(self, module: str) -> WorkloadTask:
        return {**self.deployment.task(module), "workload": self.deployment.workload_job()}

    def _ask(
        self, make_task: Callable[[], Task], several: bool = False, extra_seconds: float = 0
    ) -> tuple[list[Message], Measured]:
        """Have the agent do a task, which can only be made once the files are deployed."""

        def script() -> str:
            return with_task(self.deployment.command, make_task())

        measured = self.runner.run(script, several, extra_seconds)
        result = measured.result
        replies = read_messages(result.stdout_bytes)
        failure = replies[-1].failure if replies else None
        if failure:
            would_fail_again = failure["kind"] in ("missing runtime", "refusal")
            if several and not failure["had_run"] and not would_fail_again:
                raise _ForkFailed
            raise self.error_for(failure, result.stderr)
        if result.returncode == 0 and replies:
            return replies, measured
        could_not_start = result.returncode in (NOT_EXECUTABLE, NOT_FOUND)
        if could_not_start and self.runner.shell.python in result.stderr:
            raise no_python(self.board)
        raise self.runner.death(self.request.runtime, result)

    def error_for(self, failure: Failure, log: str) -> EdgeperfError:
        if failure["kind"] == "missing runtime":
            return self._missing_runtime(failure, log)
        if failure["kind"] == "death":
            ending = Result(int(failure["message"]), b"", log)
            return self.runner.death(self.request.runtime, ending)
        if failure["kind"] == "refusal":
            return self.runner.failure(f"cannot profile {self.title}: {failure['message']}")
        why = self.runner.without_secrets(failure["message"]).strip()[:_LONGEST_ERROR]
        if failure["kind"] == "error in inference" and self._has_generated_inputs:
            why += (
                "\nIts inputs were generated. If it needs certain values, pass real ones with "
                "inputs=."
            )
        return self.runner.failure(f"{self.request.runtime} failed on {self.title}: {why}", log)

    def _missing_runtime(self, failure: Failure, log: str) -> MissingRuntime:
        models_by_driver = {model.driver_module: model for model in self._models}
        model = models_by_driver[failure["driver"] or ""]
        name = model.runtime.name
        # A module that was built for another numpy prints why, and raises an error with no text.
        why = failure["message"].strip() or log.strip().rpartition("\n")[2]
        why = self.runner.without_secrets(why)[:_LONGEST_IMPORT_ERROR]
        setting = f'runtimes = {{ {name} = "{model.runtime.tested_version}" }}'
        if model.request.managed:
            return MissingRuntime(
                model.runtime,
                f"{name} {model.request.managed} was installed on {self.board.name} but does not "
                f"import there by itself: {why}\nThe version known to do so: {setting}",
            )
        return MissingRuntime(
            model.runtime,
            f"{failure['python']} on {self.board.name} cannot import {name}: {why}\n"
            f"To have the plugin install it, add this to pyproject.toml:\n\n"
            f"  [tool.edgeperf]\n  {setting}\n\n"
            "Or install it yourself, and set python for the board if it is in another environment.",
        )


def _throttling_in(timeline: Sequence[Window]) -> list[str]:
    """Say when throttling began, if it did."""
    for window in timeline:
        if window.throttled:
            return [f"Throttling began by {window.seconds:.3g} s: {window.throttled}."]
    return []
