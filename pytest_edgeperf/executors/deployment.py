"""The agent, the drivers and the files of one request, put on a board."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.posix.access import exported
from pytest_edgeperf.boards.posix.cache import temporary_name
from pytest_edgeperf.boards.posix.health import READING
from pytest_edgeperf.contract.plans import Plan, PythonRuntime
from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.executors.generation import checked_prompt
from pytest_edgeperf.install.platforms import platform_of
from pytest_edgeperf.install.runtimes import Choice, install, tree_key
from pytest_edgeperf.request.request import Request, is_code

_AGENT = Path(__file__).parents[1] / "agent"
# On the board the agent has the name that it has here, so that a driver imports it the same way.
PACKAGE = "pytest_edgeperf.agent"
# numpy's BLAS would start a spinning thread for each core, beside the model's own.
_QUIET = {"OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Planned:
    """One model, with how to run it."""

    runtime: PythonRuntime
    request: Request
    plan: Plan

    @property
    def files(self) -> list[Artifact]:
        return [*self.request.deployed(), *self.plan.files]


class Deployment:
    def __init__(self, board: Board, request: Request, models: Mapping[str, Planned]) -> None:
        """Outside a scenario there is one model, whose name is empty."""
        self._board, self._request, self._models = board, request, models
        env = {key: value for own in models.values() for key, value in own.plan.env.items()}
        self.exports = exported({**_QUIET, **env, **request.env})
        self._generation = request.generation and {
            "prompt": checked_prompt(request, models[""].plan.language_model),
            "new_tokens": request.generation.new_tokens,
        }
        #: Once it is deployed: the command that starts the agent, and what all its jobs hold.
        self.command = ""
        self.job: dict[str, Any] = {}

    @property
    def has_native_code(self) -> bool:
        return any(
            own.request.managed
            or own.plan.machine
            or any(isinstance(n, Artifact) for n in (own.request.delegate, *own.request.custom_ops))
            for own in self._models.values()
        )

    @property
    def process(self) -> object:
        """All that can shape a process before its driver is made."""
        requests = (own.request for own in self._models.values())
        each = [(r.runtime, r.managed, r.threads, r.custom_ops, r.delegate) for r in requests]
        libraries = [file for file in self._request.files if is_code(file.name)]
        return each, libraries, self.exports, self.job["agent"]

    def needs(self) -> tuple[list[list[Artifact]], list[str]]:
        """The sets of files and the installed runtimes. The agent's set is first."""
        script = [list(self._request.deployed())] if self._request.models else []
        sets = [list(self._sources()), *script, *(own.files for own in self._models.values())]
        return sets, [tree_key(self._board, *own) for own in self._managed()]

    def deploy(self) -> None:
        board = self._board
        for own in self._models.values():
            if own.plan.machine and not board.info.runs(own.plan.machine):
                raise RunnerError(
                    f"{own.request.model.name} was compiled for {own.plan.machine}, but "
                    f"{board.name} is {board.info.machine}: compile it for that target"
                )
        sets, trees = self.needs()
        board.need_shell().cache.look_for(sets, trees)
        agent, *folders = map(board.need_shell().cache.deploy, sets)
        places = zip(self._models.items(), folders[-len(self._models) :], strict=True)
        jobs = {name: self._job(own, folder, agent) for (name, own), folder in places}
        self.job = next(iter(jobs.values()))
        if self._request.models:
            script = f"{folders[0]}/{self._request.model.name}"
            self.job = self.job | {"models": jobs, "folder": folders[0], "model": script}
        python = [board.need_shell().python, "-m", PACKAGE]
        path = shlex.quote(":".join([agent, *(install(board, *own) for own in self._managed())]))
        # For 32 bits there is no numpy but the board's.
        if (
            all(own.request.managed for own in self._models.values())
            and platform_of(board).bits > 32
        ):
            # This keeps the board's own packages out.
            python.insert(1, "-S")
        else:
            path += '"${PYTHONPATH:+:$PYTHONPATH}"'
        # Without its bytecode cache a managed numpy would be compiled again in every round.
        setup = f"unset PYTHONDONTWRITEBYTECODE; {self.exports}cd {shlex.quote(folders[0])}"
        self.command = f"{setup} && PYTHONPATH={path} exec {shlex.join(python)}"

    def fresh_job(self) -> dict[str, Any]:
        def fresh(job: dict[str, Any]) -> dict[str, Any]:
            return job | {"scratch": f"{self._board.need_shell().workdir}/tmp/{temporary_name()}"}

        models = {name: fresh(own) for name, own in self.job.get("models", {}).items()}
        return fresh(self.job) | ({"models": models} if models else {})

    def _managed(self) -> list[tuple[PythonRuntime, str, Choice]]:
        found = {
            own.runtime.name: (own.runtime, own.request.managed, own.plan.packages)
            for own in self._models.values()
            if own.request.managed
        }
        return list(found.values())

    def _module(self, own: Planned) -> str:
        """In a scenario, the drivers of two runtimes may have one name."""
        package = f"of_{own.runtime.name.encode().hex()}." * bool(self._request.models)
        return package + own.plan.driver.stem

    def _sources(self) -> Iterator[Artifact]:
        folder = PACKAGE.replace(".", "/")
        yield Artifact.from_bytes("pytest_edgeperf/__init__.py", b"")
        yield Artifact.from_bytes("health.sh", READING.encode())
        for path in sorted(_AGENT.glob("*.py")):
            yield Artifact.from_path(path, f"{folder}/{path.name}")
        for own in self._models.values():
            *package, _ = self._module(own).split(".")
            for path in (own.plan.driver, *own.plan.modules):
                yield Artifact.from_path(path, "/".join([folder, *package, path.name]))

    def _job(self, own: Planned, folder: str, agent: str) -> dict[str, Any]:
        def place(item: object) -> object:
            return f"{folder}/{item.name}" if isinstance(item, Artifact) else item

        request = own.request
        return {
            "first": False,
            "workload": self._request.workload,
            "generation": self._generation,
            "driver": self._module(own),
            "options": dict(own.plan.options),
            "workdir": self._board.need_shell().workdir,
            "folder": folder,
            "agent": agent,
            "health": f". {shlex.quote(f'{agent}/health.sh')}",
            "cpus": list(self._board.settings.cpus),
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
            "own": {a.name: place(value) for a, value in request.own.items() if a.deployed},
        }


def with_job(command: str, job: dict[str, Any]) -> str:
    return f"{command} <<'edgeperf-job'\n{json.dumps(job)}\nedgeperf-job\n"
