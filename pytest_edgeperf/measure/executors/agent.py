"""The agent, deployed for one request and run in the board's Python."""

import functools
import io
import json
import secrets
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.agent.inputs import shapes_of
from pytest_edgeperf.agent.protocol import Refusal, read_replies
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board, Measured, Throttled, exported
from pytest_edgeperf.boards.posix.health import READING
from pytest_edgeperf.errors import RunnerError, TraceError
from pytest_edgeperf.measure.dissection import dissect
from pytest_edgeperf.measure.executors.base import ProcessExecutor, RoundTimeout
from pytest_edgeperf.measure.managed import install, tree_key
from pytest_edgeperf.measure.plans import Plan, PythonRuntime
from pytest_edgeperf.measure.platforms import no_python, platform_of
from pytest_edgeperf.measure.request import Request
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import METRICS, Profile
from pytest_edgeperf.profile.samples import Samples

Arrays = tuple[NDArray[Any], ...]
Reply = tuple[dict[str, Any], list[bytes]]
_AGENT = Path(__file__).parents[2] / "agent"
# On the board the agent has the name that it has here, so that a driver imports it the same way.
PACKAGE = "pytest_edgeperf.agent"
# numpy's BLAS would start a spinning thread for each core, beside the model's own.
_QUIET = {"OPENBLAS_NUM_THREADS": "1"}
_GENERATED = "\nIts inputs were generated. If it needs certain values, pass real ones with inputs=."


class MissingRuntime(RunnerError):
    """The board's Python cannot import the runtime."""

    def __init__(self, runtime: PythonRuntime, message: str) -> None:
        super().__init__(message)
        self.runtime = runtime


class _Refused(RunnerError):
    """The driver turned the request down, and would again."""


class AgentExecutor(ProcessExecutor):
    def __init__(self, board: Board, runtime: PythonRuntime, request: Request, plan: Plan) -> None:
        super().__init__(board, request)
        self._runtime = runtime
        self.plan = plan
        self._exports = exported({**_QUIET, **plan.env, **request.env})
        #: The command that starts the agent, up to its job, and the job.
        self._command = ""
        self._job: dict[str, Any] = {}
        try:
            if plan.inputs and not request.samples and all(own["dtype"] for own in plan.inputs):
                shapes_of(list(plan.inputs), dict(request.shapes))
        except Refusal as error:
            raise RunnerError(f"cannot profile {self.title}: {error}") from error

    def round(self, first: bool, iterations: int | None) -> Profile:
        return self._rounds(1, first, iterations)[0]

    def evaluate(self, with_inputs: bool = False) -> list[tuple[Arrays, Arrays]]:
        """The inputs, if they are asked for, and the outputs of each set."""
        with self.board.progress.doing(f"running {self.title}"), self.board.hold():
            replies = self._ask("evaluate", {"with_inputs": with_inputs})[0]
        return [(_arrays(b[: f["inputs"]]), _arrays(b[f["inputs"] :])) for f, b in replies]

    def with_samples(self, samples: tuple[Artifact, ...]) -> "AgentExecutor":
        request = replace(self.request, samples=samples, shapes={})
        return AgentExecutor(self.board, self._runtime, request, self.plan)

    def _first_rounds(self, most: int) -> list[Profile]:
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
        rounds = []
        for index, (facts, (trace, *outputs)) in enumerate(replies):
            traced = self._read(trace, len(facts["traced_total"]))
            profile = replace(
                traced,
                **metrics_in(facts),
                traced_total=traced.traced_total or Samples.of(facts["traced_total"]),
                outputs=_arrays(outputs),
                inputs=tuple(facts["inputs"]),
                cycle=len(facts["inputs"]),
                software=facts["software"],
                health=(asdict(measured.readings[min(index, len(measured.readings) - 1)]),),
                incidents=measured.incidents,
            )
            rounds.append(profile)
        return rounds

    def _read(self, trace: bytes, count: int) -> Profile:
        traced = self.plan.read(trace)
        if any(op.samples and len(op.samples.values) != count for op in traced.ops):
            raise TraceError(
                f"{self._runtime.name} ran {count} inferences but did not trace them all"
            )
        return traced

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
        self, task: str, details: dict[str, Any], several: bool = False
    ) -> tuple[list[Reply], Measured]:
        """Run the agent's module `task` once, with `details` added to what the request says."""

        def script() -> str:
            job = self._fresh_job() | details | {"task": task}
            return with_job(self._command, job)

        name, measured = self._runtime.name, self._run(script, several)
        result = measured.result
        replies = read_replies(result.stdout_bytes)
        facts = replies[-1][0] if replies else {}
        if "missing" in facts:
            raise self._missing(facts, result.stderr)
        if "refusal" in facts:
            error = self._failed(f"cannot profile {self.title}: {facts['refusal']}")
            raise _Refused(str(error)) if isinstance(error, RunnerError) else error
        if "error" in facts:
            hint = _GENERATED * (facts["running"] and not self.request.samples)
            why = facts["error"].strip()[:1200]
            raise self._failed(f"{name} failed on {self.title}: {why}{hint}", result.stderr)
        if result.returncode or not replies:
            if result.returncode in (126, 127) and self.board.python in result.stderr:
                raise no_python(self.board)
            raise self._died(name, result)
        return replies, measured

    def _fresh_job(self) -> dict[str, Any]:
        return self._job | {"scratch": f"{self.board.workdir}/tmp/{secrets.token_hex(8)}"}

    def _needs(self) -> tuple[list[list[Artifact]], list[str]]:
        """The sets of files, the agent's first, and the installed runtime."""
        request = self.request
        sets = [_sources(self.plan), [*request.deployed(), *self.plan.files]]
        return sets, [
            tree_key(self.board, self._runtime, request.managed)
        ] if request.managed else []

    def _deploy(self) -> None:
        board, request, plan = self.board, self.request, self.plan
        if plan.machine and not board.info.runs(plan.machine):
            raise RunnerError(
                f"{request.model.name} was compiled for {plan.machine}, but {board.name} is "
                f"{board.info.machine}: compile it for that target"
            )
        libraries = (request.delegate, *request.custom_ops)
        if request.managed or plan.machine or any(isinstance(each, Artifact) for each in libraries):
            self._need_exec()
        sets, trees = self._needs()
        board.cache.look_for(sets, trees)
        agent, folder = map(board.cache.deploy, sets)
        python = [board.python, "-m", PACKAGE]
        path = f'{shlex.quote(agent)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        if request.managed:
            # -S keeps the board's own packages out. For 32 bits there is no numpy but the board's.
            python[1:1] = [] if platform_of(board).bits == 32 else ["-S"]
            path = shlex.quote(f"{agent}:{install(board, self._runtime, request.managed)}")

        def place(item: object) -> object:
            return f"{folder}/{item.name}" if isinstance(item, Artifact) else item

        self._job = {
            "first": False,
            "driver": plan.driver.stem,
            "options": dict(plan.options),
            "workdir": board.workdir,
            "folder": folder,
            "agent": agent,
            "health": f". {shlex.quote(f'{agent}/health.sh')}",
            "cpus": list(board.settings.cpus),
            "model": place(request.model),
            "files": list(map(place, request.files)),
            "samples": list(map(place, request.samples)),
            "custom_ops": list(map(place, request.custom_ops)),
            "delegate": place(request.delegate),
            "delegate_options": dict(request.delegate_options),
            "shapes": dict(request.shapes),
            "method": request.method,
            "threads": request.threads,
            "warmup": request.warmup,
            "own": {
                each.name: place(value) for each, value in request.own.items() if each.deployed
            },
        }
        # Without its bytecode cache a managed numpy would be compiled again in every round.
        setup = f"unset PYTHONDONTWRITEBYTECODE; {self._exports}cd {shlex.quote(folder)}"
        self._command = f"{setup} && PYTHONPATH={path} exec {shlex.join(python)}"

    def _missing(self, facts: dict[str, Any], log: str) -> MissingRuntime:
        name, board = self._runtime.name, self.board.name
        # A module that was built for another numpy prints why, and raises an error with no text.
        why = self._masked(facts["missing"].strip() or log.strip().rpartition("\n")[2])[:400]
        setting = f'runtimes = {{ {name} = "{self._runtime.tested_version}" }}'
        if self.request.managed:
            return MissingRuntime(
                self._runtime,
                f"{name} {self.request.managed} was installed on {board} but does not "
                f"import there by itself: {why}\nThe version known to do so: {setting}",
            )
        return MissingRuntime(
            self._runtime,
            f"{facts['python']} on {board} cannot import {name}: {why}\n"
            f"To have the plugin install it, add this to pyproject.toml:\n\n"
            f"  [tool.edgeperf]\n  {setting}\n\n"
            "Or install it yourself, and set python for the board if it is in another environment.",
        )


def with_job(command: str, job: dict[str, Any]) -> str:
    return f"{command} <<'edgeperf-job'\n{json.dumps(job)}\nedgeperf-job\n"


def metrics_in(facts: dict[str, Any]) -> dict[str, Any]:
    """What the agent measured. It overrules a trace, which is of a second, traced load."""
    return {m.name: Samples.of(facts[m.name]) if m.name in facts else None for m in METRICS}


def _arrays(blobs: list[bytes]) -> Arrays:
    return tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in blobs)


def _sources(plan: Plan) -> list[Artifact]:
    folder = PACKAGE.replace(".", "/")
    paths = sorted({*_AGENT.glob("*.py"), plan.driver, *plan.modules})
    top = Artifact.from_bytes("pytest_edgeperf/__init__.py", b"")
    health = Artifact.from_bytes("health.sh", READING.encode())
    return [top, health, *(Artifact.from_path(path, f"{folder}/{path.name}") for path in paths)]
