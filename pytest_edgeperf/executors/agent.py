"""The agent, run for one request in the board's Python."""

import functools
import io
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.agent.inputs import shapes_of
from pytest_edgeperf.agent.protocol import Refusal, read_replies
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.posix.access import Measured, Throttled
from pytest_edgeperf.contract.plans import PythonRuntime
from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.executors.base import ProcessExecutor, RoundTimeout
from pytest_edgeperf.executors.deployment import Deployment, Planned, with_job
from pytest_edgeperf.executors.dissection import dissect
from pytest_edgeperf.executors.phases import check_traced, read_phased
from pytest_edgeperf.install.platforms import no_python
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, TIME_TO_FIRST_TOKEN
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import Profile, Window
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.request import Request

Arrays = tuple[NDArray[Any], ...]
Reply = tuple[dict[str, Any], list[bytes]]
_GENERATED = "\nIts inputs were generated. If it needs certain values, pass real ones with inputs=."


class MissingRuntime(RunnerError):
    """The board's Python cannot import the runtime."""

    def __init__(self, runtime: PythonRuntime, message: str) -> None:
        super().__init__(message)
        self.runtime = runtime


class _Refused(RunnerError):
    """The driver turned the request down, and would again."""


class AgentExecutor(ProcessExecutor):
    def __init__(self, board: Board, request: Request, models: Mapping[str, Planned]) -> None:
        super().__init__(board, request)
        self.models = models
        self.deployment = Deployment(board, request, models)
        self.plan = next(iter(models.values())).plan
        specs = self.plan.inputs if request.workload == "inference" else ()
        try:
            if specs and not request.samples and all(own["dtype"] for own in specs):
                shapes_of(list(specs), dict(request.shapes))
        except Refusal as error:
            raise RunnerError(f"cannot profile {self.title}: {error}") from error

    def round(self, first: bool, iterations: int | None) -> Profile:
        return self._rounds(1, first, iterations)[0]

    def sustain(self) -> Profile:
        """One process that runs for the request's duration."""
        details = {"duration": self.request.duration, "iterations": self.request.iterations}
        (reply,), measured = self._ask("sustain", details, longer=self.request.duration or 0)
        timeline = tuple(
            Window(**own, mhz=health.mhz, celsius=health.celsius, throttled=health.throttled)
            for own, health in zip(reply[0]["windows"], measured.readings, strict=False)
        )
        hot = next((window for window in timeline if window.throttled), None)
        incidents = [f"Throttling began by {hot.seconds:.3g} s: {hot.throttled}."] if hot else []
        profile = self._profile(reply, measured, -1)
        return replace(profile, timeline=timeline, incidents=(*profile.incidents, *incidents))

    def evaluate(self, with_inputs: bool = False) -> list[tuple[Arrays, Arrays]]:
        """The inputs, if they are asked for, and the outputs of each set."""
        with self.board.progress.doing(f"running {self.title}"), self.board.hold():
            replies = self._ask("evaluate", {"with_inputs": with_inputs})[0]
        return [(_arrays(b[: f["inputs"]]), _arrays(b[f["inputs"] :])) for f, b in replies]

    def with_samples(self, samples: tuple[Artifact, ...]) -> "AgentExecutor":
        request = replace(self.request, samples=samples, shapes={})
        return AgentExecutor(self.board, request, {"": replace(self.models[""], request=request)})

    def read(self, trace: bytes, count: int) -> Profile:
        """The ops of `count` traced iterations."""
        if self.request.workload == "inference":
            return check_traced(self.plan.read(trace), count)
        return read_phased(trace, {name: own.plan for name, own in self.models.items()}, count)

    def with_facts(self, traced: Profile, facts: dict[str, Any]) -> Profile:
        """What the agent measured overrules a trace, which is of a second, traced load."""

        def samples(values: Any, of_all: Any = None) -> Samples:
            return replace(Samples.of(values), of_all=of_all)

        whole, parts = facts.get("of_all", {}), facts.get("phases_of_all", {})
        metrics = {
            metric: samples(facts[name], whole.get(name)) if name in facts else None
            for name, metric in BUILT_IN_METRICS.items()
        }
        phases = {name: samples(own, parts.get(name)) for name, own in facts["phases"].items()}
        profile = replace(
            traced.with_metrics(metrics),
            total=samples(facts["total"], whole.get("total")),
            traced_total=traced.traced_total or samples(facts["traced_total"]),
            phases=phases,
            traced_phases={name: samples(own) for name, own in facts["traced_phases"].items()},
            inputs=tuple(facts["inputs"]),
            cycle=len(facts["inputs"]),
            software=facts["software"],
        )
        if not (asked := self.request.generation):
            return profile
        profile = profile.with_metrics({TIME_TO_FIRST_TOKEN: phases["prefill"]})
        return profile.with_rates(prefill=asked.prompt_tokens, decode=asked.new_tokens - 1)

    def _first_rounds(self, most: int) -> list[Profile]:
        if self.request.duration:
            return [self.sustain()]
        iterations, incidents = self.request.iterations, list[str]()
        if most > 1 and self.board.settings.turns is not False:
            try:
                return self._rounds(most, True, iterations)
            except Throttled as throttled:
                incidents.append(str(throttled))
            except (MissingRuntime, RoundTimeout, _Refused):
                raise
            except RunnerError:
                # If the fork was not to blame, the same error comes again.
                incidents.append("A forked process failed, so each round started Python anew.")
        profile = self.round(True, iterations)
        return [replace(profile, incidents=(*incidents, *profile.incidents))]

    def _rounds(self, count: int, first: bool, iterations: int | None) -> list[Profile]:
        details = {"rounds": count, "first": first, "iterations": iterations}
        replies, measured = self._ask("measure", details, several=count > 1)
        last = len(measured.readings) - 1
        return [self._profile(own, measured, min(i, last)) for i, own in enumerate(replies)]

    def _profile(self, reply: Reply, measured: Measured, reading: int) -> Profile:
        facts, (trace, *outputs) = reply
        return replace(
            self.with_facts(self.read(trace, len(facts["traced_total"])), facts),
            outputs=_arrays(outputs),
            health=(asdict(measured.readings[reading]),),
            incidents=measured.incidents,
        )

    def _completed(self, profile: Profile) -> Profile:
        if self.request.dissect:
            with self.board.progress.doing("dissecting"):
                ask = functools.partial(self._facts, "dissect")
                profile = dissect(profile, self.plan.order, self.request, ask)
        if self.request.native:
            profile = replace(profile, native=NativeProfile(self._facts("native", {})["stacks"]))
        return profile

    def _facts(self, task: str, details: dict[str, Any]) -> dict[str, Any]:
        return self._ask(task, details)[0][0][0]

    def _ask(
        self, task: str, details: dict[str, Any], several: bool = False, longer: float = 0
    ) -> tuple[list[Reply], Measured]:
        """Run the agent's module `task` once, with `details` added to what the request says."""

        def script() -> str:
            job = self.deployment.fresh_job() | details | {"task": task}
            return with_job(self.deployment.command, job)

        name, measured = self.request.runtime, self._run(script, several, longer)
        result = measured.result
        replies = read_replies(result.stdout_bytes)
        facts = replies[-1][0] if replies else {}
        if "missing" in facts:
            raise self._missing(facts, result.stderr)
        if "refusal" in facts:
            error = self._failed(f"cannot profile {self.title}: {facts['refusal']}")
            raise _Refused(str(error)) if isinstance(error, RunnerError) else error
        if "error" in facts:
            generated = self.request.workload == "inference" and not self.request.samples
            why = facts["error"].strip()[:1200] + _GENERATED * (facts["running"] and generated)
            raise self._failed(f"{name} failed on {self.title}: {why}", result.stderr)
        if result.returncode or not replies:
            if result.returncode in (126, 127) and self.board.need_shell().python in result.stderr:
                raise no_python(self.board)
            raise self._died(name, result)
        return replies, measured

    def _deploy(self) -> None:
        if self.deployment.has_native_code:
            self._need_exec()
        self.deployment.deploy()

    def _missing(self, facts: dict[str, Any], log: str) -> MissingRuntime:
        jobs = self.deployment.job.get("models", {"": self.deployment.job})
        own = next(
            self.models[key] for key, job in jobs.items() if job["driver"] == facts["driver"]
        )
        name, board = own.runtime.name, self.board.name
        # A module that was built for another numpy prints why, and raises an error with no text.
        why = self._masked(facts["missing"].strip() or log.strip().rpartition("\n")[2])[:400]
        setting = f'runtimes = {{ {name} = "{own.runtime.tested_version}" }}'
        if own.request.managed:
            return MissingRuntime(
                own.runtime,
                f"{name} {own.request.managed} was installed on {board} but does not "
                f"import there by itself: {why}\nThe version known to do so: {setting}",
            )
        return MissingRuntime(
            own.runtime,
            f"{facts['python']} on {board} cannot import {name}: {why}\n"
            f"To have the plugin install it, add this to pyproject.toml:\n\n"
            f"  [tool.edgeperf]\n  {setting}\n\n"
            "Or install it yourself, and set python for the board if it is in another environment.",
        )


def _arrays(blobs: list[bytes]) -> Arrays:
    return tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in blobs)
