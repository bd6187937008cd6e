"""The agent, deployed for one request and run in the board's Python."""

import io
import json
import secrets
import shlex
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pytest_edgeperf.agent.protocol import read_reply
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board, Measured, exported
from pytest_edgeperf.errors import RunnerError, TraceError
from pytest_edgeperf.measure.dissection import dissect
from pytest_edgeperf.measure.executors.base import ProcessExecutor
from pytest_edgeperf.measure.managed import install, no_python
from pytest_edgeperf.measure.plans import Plan, PythonRuntime
from pytest_edgeperf.measure.request import Request
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import METRICS, Profile
from pytest_edgeperf.profile.samples import Samples

_AGENT = Path(__file__).parents[2] / "agent"
# On the board the agent has the name that it has here, so that a driver imports it the same way.
_PACKAGE = "pytest_edgeperf.agent"
# numpy's BLAS would start a spinning thread for each core, beside the model's own.
_QUIET = {"OPENBLAS_NUM_THREADS": "1"}


class MissingRuntime(RunnerError):
    """The board's Python cannot import the runtime."""

    def __init__(self, runtime: PythonRuntime, message: str) -> None:
        super().__init__(message)
        self.runtime = runtime


@dataclass(frozen=True)
class Reply:
    facts: dict[str, Any]
    blobs: list[bytes]
    measured: Measured


class AgentExecutor(ProcessExecutor):
    def __init__(self, board: Board, runtime: PythonRuntime, request: Request, plan: Plan) -> None:
        super().__init__(board, request)
        self._runtime = runtime
        self._plan = plan
        self._exports = exported({**_QUIET, **plan.env, **request.env})
        #: The command that starts the agent, up to its job, and the job.
        self._command = ""
        self._job: dict[str, Any] = {}

    def round(self, first: bool, iterations: int | None) -> Profile:
        reply = self._ask("measure", {"first": first, "iterations": iterations})
        facts, (trace, *outputs) = reply.facts, reply.blobs
        traced = self._plan.read(trace)
        count = len(facts["total"])
        if any(op.samples and len(op.samples.values) != count for op in traced.ops):
            raise TraceError(
                f"{self._runtime.name} ran {count} inferences but did not trace them all"
            )
        metrics: dict[str, Any] = {m.name: Samples.of(facts[m.name]) for m in METRICS}
        return replace(
            traced,
            **metrics,
            traced_total=traced.traced_total or Samples.of(facts["traced_total"]),
            outputs=tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in outputs),
            inputs=tuple(facts["inputs"]),
            cycle=len(facts["inputs"]),
            software=facts["software"],
            health=(asdict(reply.measured.health),),
            incidents=reply.measured.incidents,
        )

    def _completed(self, profile: Profile) -> Profile:
        if self.request.dissect:
            with self.board.progress.doing("dissecting"):
                profile = dissect(profile, self._plan.order, self.request, self._time_prefixes)
        if self.request.native:
            profile = replace(
                profile, native=NativeProfile(self._ask("native", {}).facts["stacks"])
            )
        return profile

    def _time_prefixes(self, details: dict[str, Any]) -> dict[str, Any]:
        return self._ask("dissect", details).facts

    def _ask(self, task: str, details: dict[str, Any]) -> Reply:
        """Run the agent's module `task` once, with `details` added to what the request says."""

        def script() -> str:
            scratch = f"{self.board.workdir}/tmp/{secrets.token_hex(8)}"
            job = self._job | details | {"task": task, "scratch": scratch}
            return f"{self._command} {shlex.quote(json.dumps(job))}"

        name = self._runtime.name
        measured = self._run(script)
        result = measured.result
        try:
            facts, blobs = read_reply(result.stdout_bytes)
        except ValueError:
            if result.returncode in (126, 127) and self.board.python in result.stderr:
                raise no_python(self.board) from None
            raise self._died(name, result) from None
        if "missing" in facts:
            raise self._missing(facts)
        if "refusal" in facts:
            raise self._failed(f"cannot profile {self.title}: {facts['refusal']}")
        if "error" in facts:
            raise self._failed(f"{name} failed on {self.title}: {facts['error']}", result.stderr)
        return Reply(facts, blobs, measured)

    def _deploy(self) -> None:
        board, request, plan = self.board, self.request, self._plan
        if plan.machine and not board.info.runs(plan.machine):
            raise RunnerError(
                f"{request.model.name} was compiled for {plan.machine}, but {board.name} is "
                f"{board.info.machine}: compile it for that target"
            )
        libraries = (request.delegate, *request.custom_ops)
        if request.managed or plan.machine or any(isinstance(each, Artifact) for each in libraries):
            self._need_exec()
        agent = board.cache.deploy(_sources(plan))
        folder = board.cache.deploy([*request.deployed(), *plan.files])
        python = [board.python, "-m", _PACKAGE]
        path = f'{shlex.quote(agent)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        if request.managed:
            # -S keeps the board's own packages out.
            python.insert(1, "-S")
            path = shlex.quote(f"{agent}:{install(board, self._runtime, request.managed)}")

        def place(item: object) -> object:
            return f"{folder}/{item.name}" if isinstance(item, Artifact) else item

        self._job = {
            "first": False,
            "driver": plan.driver.stem,
            "options": dict(plan.options),
            "workdir": board.workdir,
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

    def _missing(self, facts: dict[str, Any]) -> MissingRuntime:
        name, board, why = self._runtime.name, self.board.name, facts["missing"].strip()[:400]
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


def _sources(plan: Plan) -> list[Artifact]:
    folder = _PACKAGE.replace(".", "/")
    paths = sorted({*_AGENT.glob("*.py"), plan.driver, *plan.modules})
    top = Artifact.from_bytes("pytest_edgeperf/__init__.py", b"")
    return [top, *(Artifact.from_path(path, f"{folder}/{path.name}") for path in paths)]
