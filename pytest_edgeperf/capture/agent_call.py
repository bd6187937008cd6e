"""The agent, deployed for one request and run in the board's Python."""

import io
import json
import secrets
import shlex
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from pytest_edgeperf.agent.protocol import read_reply
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board, Measured, exported
from pytest_edgeperf.capture.launch import Launcher
from pytest_edgeperf.capture.managed import install, no_python
from pytest_edgeperf.errors import RunnerError, TraceError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.runtimes.base import AGENT, Plan, PythonRuntime
from pytest_edgeperf.runtimes.request import Library, Request

_PACKAGE = "edgeperf_agent"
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


class AgentCall:
    def __init__(self, board: Board, runtime: PythonRuntime, request: Request, plan: Plan) -> None:
        self._board = board
        self._runtime = runtime
        self._request = request
        self._plan = plan
        self._exports = exported({**_QUIET, **plan.env, **request.env})
        self._launcher = Launcher(board, request, self._deploy)
        self.order = plan.order

    def round(self, first: bool, iterations: int | None) -> Profile:
        reply = self._ask("measure", {"first": first, "iterations": iterations})
        facts, (trace, *outputs) = reply.facts, reply.blobs
        traced = self._plan.read(trace)
        count = len(facts["total"])
        if any(op.samples and len(op.samples.values) != count for op in traced.ops):
            raise TraceError(
                f"{self._runtime.name} ran {count} inferences but did not trace them all"
            )
        return replace(
            traced,
            total=Samples.of(facts["total"]),
            traced_total=traced.traced_total or Samples.of(facts["traced_total"]),
            load_time=Samples.of([facts["load_time"]]),
            first_inference=Samples.of([facts["first_inference"]]),
            peak_memory=Samples.of([facts["peak_memory"]]),
            outputs=tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in outputs),
            inputs=tuple(facts["inputs"]),
            cycle=len(facts["inputs"]),
            software=facts["software"],
            health=(asdict(reply.measured.health),),
            incidents=reply.measured.incidents,
        )

    def time_prefixes(self, details: dict[str, Any]) -> dict[str, Any]:
        return self._ask("dissect", details).facts

    def stacks(self) -> dict[str, int]:
        return dict(self._ask("native", {}).facts["stacks"])

    def _ask(self, task: str, details: dict[str, Any]) -> Reply:
        """Run the agent's module `task` once, with `details` added to what the request says."""

        def script(deployed: tuple[str, dict[str, Any]]) -> str:
            scratch = f"{self._board.workdir}/tmp/{secrets.token_hex(8)}"
            job = deployed[1] | details | {"task": task, "scratch": scratch}
            return f"{deployed[0]} {shlex.quote(json.dumps(job))}"

        launcher, name = self._launcher, self._runtime.name
        measured = launcher.run(script)
        result = measured.result
        try:
            facts, blobs = read_reply(result.stdout_bytes)
        except ValueError:
            if result.returncode in (126, 127) and self._board.python in result.stderr:
                raise no_python(self._board) from None
            raise launcher.died(name, result) from None
        if "missing" in facts:
            raise self._missing(facts)
        if "refusal" in facts:
            raise launcher.failed(f"cannot profile {launcher.title}: {facts['refusal']}")
        if "error" in facts:
            raise launcher.failed(
                f"{name} failed on {launcher.title}: {facts['error']}", result.stderr
            )
        return Reply(facts, blobs, measured)

    def _deploy(self) -> tuple[str, dict[str, Any]]:
        """The command that starts the agent, up to its job, and the job."""
        board, request, plan = self._board, self._request, self._plan
        if plan.machine and not board.info.runs(plan.machine):
            raise RunnerError(
                f"{request.model.name} was compiled for {plan.machine}, but {board.name} is "
                f"{board.info.machine}: compile it for that target"
            )
        libraries = (request.delegate, *request.custom_ops)
        if request.managed or plan.machine or any(isinstance(each, Artifact) for each in libraries):
            self._launcher.need_exec()
        sources = sorted({*AGENT.glob("*.py"), plan.driver})
        agent = board.cache.deploy(Artifact.from_path(p, f"{_PACKAGE}/{p.name}") for p in sources)
        folder = board.cache.deploy([*request.deployed(), *plan.files])
        python = [board.python, "-m", _PACKAGE]
        path = f'{shlex.quote(agent)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        if request.managed:
            # -S keeps the board's own packages out.
            python.insert(1, "-S")
            path = shlex.quote(f"{agent}:{install(board, self._runtime, request.managed)}")

        def place(item: Library | None) -> str | None:
            return f"{folder}/{item.name}" if isinstance(item, Artifact) else item

        job = {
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
        }
        # Without its bytecode cache a managed numpy would be compiled again in every round.
        setup = f"unset PYTHONDONTWRITEBYTECODE; {self._exports}cd {shlex.quote(folder)}"
        return f"{setup} && PYTHONPATH={path} exec {shlex.join(python)}", job

    def _missing(self, facts: dict[str, Any]) -> MissingRuntime:
        name, board, why = self._runtime.name, self._board.name, facts["missing"].strip()[:400]
        setting = f'runtimes = {{ {name} = "{self._runtime.tested_version}" }}'
        if self._request.managed:
            return MissingRuntime(
                self._runtime,
                f"{name} {self._request.managed} was installed on {board} but does not "
                f"import there by itself: {why}\nThe version known to do so: {setting}",
            )
        return MissingRuntime(
            self._runtime,
            f"{facts['python']} on {board} cannot import {name}: {why}\n"
            f"To have the plugin install it, add this to pyproject.toml:\n\n"
            f"  [tool.edgeperf]\n  {setting}\n\n"
            "Or install it yourself, and set python for the board if it is in another environment.",
        )
