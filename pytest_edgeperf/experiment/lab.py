"""What one process shares among its tests: boards, captures and the store."""

import functools
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.capture.arguments import build_request
from pytest_edgeperf.capture.job import Job
from pytest_edgeperf.experiment.registry import Registry
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.runtimes.request import Request
from pytest_edgeperf.settings import BoardSettings, Settings
from pytest_edgeperf.store.blobs import Store
from pytest_edgeperf.store.git import Checkout
from pytest_edgeperf.store.history import History
from pytest_edgeperf.store.recovery import Recovery
from pytest_edgeperf.store.reference import CannotPair, Reference


class Lab:
    def __init__(
        self, settings: Settings, progress: Progress, plugins: Iterable[object] = ()
    ) -> None:
        self.settings = settings
        self.registry = Registry(plugins)
        self.store = Store(settings.store, settings.root)
        self.history = History(self.store, settings.root)
        self._progress = progress
        self._boards: dict[str, Board] = {}
        self._captures: list[tuple[Job, Profile]] = []
        self._scratch = tempfile.TemporaryDirectory(prefix="edgeperf-", ignore_cleanup_errors=True)

    @functools.cached_property
    def checkout(self) -> Checkout:
        root = self.settings.root
        return Checkout.at(root, [root / self.settings.baselines, root / self.settings.store])

    def board(self, settings: BoardSettings) -> Board:
        if settings.name not in self._boards:
            # Each xdist worker starts at another member of a pool.
            worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
            pool = list(map(self.registry.transport, settings.members(worker)))
            self._boards[settings.name] = Board(settings, pool, self._progress)
        return self._boards[settings.name]

    def capture(
        self,
        board: Board,
        model: str | os.PathLike[str],
        arguments: Mapping[str, Any],
        folder: Path,
        defaults: bool = True,
    ) -> tuple[Job, Profile]:
        """Profile a model, unless an identical request has been captured already."""
        settings = board.settings if defaults else replace(board.settings, defaults={})
        request = build_request(model, arguments, folder, settings, self.registry.runtimes)
        for job, profile in self._captures:
            if job.board is board and job.request == request:
                return job, profile
        job = self._job(board, request)
        self._captures.append((job, job.capture()))
        return self._captures[-1]

    def reference_job(self, reference: Reference, today: Job) -> Job:
        """Raises CannotPair if a file of the reference is lost."""
        recovery = Recovery(self.store, self.settings.root, Path(self._scratch.name))
        find = functools.partial(
            recovery.find, at_hand=today.request.artifacts(), board=today.board
        )
        request = reference.restore(today.request, find)
        if request.runtime not in self.registry.runtimes:
            raise CannotPair(f"its runtime, {request.runtime}, is no longer installed")
        return self._job(today.board, request)

    def _job(self, board: Board, request: Request) -> Job:
        return Job(board, self.registry.runtimes[request.runtime], request)

    def close(self) -> None:
        for board in self._boards.values():
            board.close()
        self._scratch.cleanup()
