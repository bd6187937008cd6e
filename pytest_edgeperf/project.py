"""What one process shares among its tests: boards, captures and the store."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.against import Against
from pytest_edgeperf.baselines.git import Checkout, Git
from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.ownership import origin_of
from pytest_edgeperf.baselines.recovery import Recovery
from pytest_edgeperf.baselines.reference import Reference
from pytest_edgeperf.baselines.schema import File, Origin
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.contract.plans import HostPlan, Plan, PythonRuntime, ToolPlan, ToolRuntime
from pytest_edgeperf.contract.registry import PathLike, Registry
from pytest_edgeperf.errors import EdgeperfError, UsageError
from pytest_edgeperf.executors.agent import AgentExecutor
from pytest_edgeperf.executors.base import Executor, HostExecutor
from pytest_edgeperf.executors.deployment import Planned
from pytest_edgeperf.executors.firmware import FirmwareExecutor
from pytest_edgeperf.executors.generation import checked_prompt
from pytest_edgeperf.executors.tool import ToolExecutor
from pytest_edgeperf.masking import masked
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.request.building import build_request, build_scenario
from pytest_edgeperf.request.request import Generation, Request
from pytest_edgeperf.schedule.pairing import CannotPair
from pytest_edgeperf.settings import Settings


class Project:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings = settings
        self.registry = Registry(settings.plugins)
        self.store = Store(settings.store, settings.root)
        self.history = History(self.store, settings.root)
        #: From each secret that was given so far to its name.
        self.secrets = settings.secrets_in_environment()
        self._progress = progress
        self._boards: dict[str, Board] = {}
        self._captures: list[tuple[Executor, Profile]] = []
        self._scratch = tempfile.TemporaryDirectory(prefix="edgeperf-", ignore_cleanup_errors=True)

    @functools.cached_property
    def checkout(self) -> Checkout:
        root = self.settings.root
        return Checkout.at(root, [root / self.settings.baselines, root / self.settings.store])

    @functools.cached_property
    def origin(self) -> Origin:
        return origin_of(self.settings.root)

    @functools.cached_property
    def against(self) -> Against | None:
        ref, git = self.settings.against, Git(self.settings.root)
        return Against(ref, self.history, git, self.checkout) if ref else None

    def board(self, settings: BoardSettings) -> Board:
        if settings.name not in self._boards:
            # Each xdist worker starts at another member of a pool.
            worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
            kinds, root = self.settings.kinds, self.settings.root
            self._boards[settings.name] = kinds.board(settings, root, self._progress, worker)
        return self._boards[settings.name]

    def capture(
        self,
        board: Board,
        model: str | os.PathLike[str],
        arguments: Mapping[str, Any],
        folder: Path,
        defaults: bool = True,
        *,
        generation: Generation | None = None,
        models: Mapping[str, PathLike] | None = None,
    ) -> tuple[Executor, Profile]:
        """Profile a model, unless an identical request has been captured already."""
        settings = board.settings if defaults else replace(board.settings, defaults={})
        if models is None:
            request = build_request(model, arguments, folder, settings, self.registry, generation)
        else:
            request = build_scenario(model, models, arguments, folder, settings, self.registry)
        secrets = tuple(self.settings.secrets)
        parts = {name: replace(own, secrets=secrets) for name, own in request.models.items()}
        request = replace(request, secrets=secrets, models=parts)
        self.secrets |= request.secret_values()
        for executor, profile in self._captures:
            if executor.board is board and executor.request == request:
                return executor, profile
        try:
            executor = self._executor(board, request)
            self._captures.append((executor, executor.capture()))
        except EdgeperfError as error:
            error.args = tuple(masked(str(part), self.secrets) for part in error.args)
            raise
        return self._captures[-1]

    def forget(self, executors: Container[Executor]) -> None:
        """Have these requests captured anew."""
        self._captures = [own for own in self._captures if own[0] not in executors]

    def recover_own(self, artifact: Artifact, today: Executor) -> Artifact:
        """One of today's files as it was measured, whatever has become of it since."""
        if not artifact.intact:
            with contextlib.suppress(CannotPair):
                return self._find(File(artifact.name, artifact.sha256, artifact.size), today)
        return artifact

    def restore(self, reference: Reference, today: Executor) -> Executor:
        """What runs a reference again. Raises CannotPair if a part of it is lost."""
        request = reference.restore(today.request, lambda file: self._find(file, today))
        for own in (request, *request.models.values()):
            if own.runtime not in self.registry.runtimes:
                raise CannotPair(f"its runtime, {own.runtime}, is no longer installed")
        return self._executor(today.board, request)

    def _find(self, file: File, today: Executor) -> Artifact:
        recovery = Recovery(file, self.store, self.settings.root, Path(self._scratch.name))
        requests = today.request, *today.request.models.values()
        whole = [own for each in requests for own in each.own.values() if isinstance(own, Artifact)]
        return recovery.find([*today.request.artifacts(), *whole], today.board)

    def _executor(self, board: Board, request: Request) -> Executor:
        if board.firmware:
            return FirmwareExecutor(board, request, self.registry.runtimes[request.runtime])
        if request.models:
            parts = {name: self._planned(own) for name, own in request.models.items()}
            return AgentExecutor(board, request, parts)
        runtime = self.registry.runtimes[request.runtime]
        plan = runtime.plan(request)
        if not isinstance(plan, Plan):
            request.refuse("a runner or a compiler", "duration")
        match plan:
            case Plan() if isinstance(runtime, PythonRuntime):
                return AgentExecutor(board, request, {"": Planned(runtime, request, plan)})
            case ToolPlan() if isinstance(runtime, ToolRuntime):
                return ToolExecutor(board, request, plan)
            case HostPlan():
                if request.generation:
                    checked_prompt(request, None)
                return HostExecutor(board, request, plan)
        raise UsageError(
            f"the runtime {runtime.name} is faulty: its plan must be a Plan (which takes packages, "
            "sample and tested_version too), a ToolPlan (which takes program) or a HostPlan"
        )

    def _planned(self, request: Request) -> Planned:
        runtime = self.registry.runtimes[request.runtime]
        if isinstance(runtime, PythonRuntime) and isinstance(plan := runtime.plan(request), Plan):
            return Planned(runtime, request, plan)
        raise UsageError(f"a scenario cannot use {runtime.name}, which does not run in Python")

    def close(self) -> None:
        for board in self._boards.values():
            board.close()
        self._scratch.cleanup()
