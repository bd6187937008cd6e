"""What one process shares among a project's tests: boards, captures and the store."""

import functools
import os
import tempfile
from collections.abc import Container
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.against import Against
from pytest_edgeperf.baselines.ancestry import Descent
from pytest_edgeperf.baselines.git import Checkout, Git
from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.ownership import origin_of
from pytest_edgeperf.baselines.recovery import Recovery
from pytest_edgeperf.baselines.review import Review
from pytest_edgeperf.baselines.schema import File, Origin
from pytest_edgeperf.baselines.siblings import Siblings
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.defaults import ACCEPTANCES
from pytest_edgeperf.disclosure import Disclosure
from pytest_edgeperf.errors import EdgeperfError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.choice import executor_for
from pytest_edgeperf.masking import masked
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.request.building import RequestBuilder
from pytest_edgeperf.request.request import Request
from pytest_edgeperf.schedule.body import Body
from pytest_edgeperf.schedule.capture import capture
from pytest_edgeperf.settings import Settings


class Project:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings = settings
        self.registry = Registry(settings.plugins)
        self.store = Store(settings.store, settings.root)
        self.history = History(self.store, settings.root)
        self.siblings = Siblings()
        git = Git(settings.root)
        self.review = Review(git)
        self.descent = Descent(git)
        #: From each secret that was given so far to its name.
        self.secrets = Disclosure(listed=settings.secrets).listed_variables()
        self._progress = progress
        self._boards: dict[str, Board] = {}
        self._captures: list[Body] = []
        self._scratch = tempfile.TemporaryDirectory(prefix="edgeperf-", ignore_cleanup_errors=True)

    @functools.cached_property
    def checkout(self) -> Checkout:
        """The commit that is checked out. The plugin's own files do not make it dirty."""
        root = self.settings.root
        own_folders = (self.settings.baselines, self.settings.store, ACCEPTANCES)
        return Checkout.at(root, [root / folder for folder in own_folders])

    @functools.cached_property
    def origin(self) -> Origin:
        return origin_of(self.settings.root)

    @functools.cached_property
    def against(self) -> Against | None:
        """What finds the earlier runs to compare with, if those take the place of baselines."""
        if not self.settings.against:
            return None
        return Against(self.settings.against, self.history, Git(self.settings.root), self.checkout)

    def board(self, settings: BoardSettings) -> Board:
        """Return the board of that name, which is made once."""
        if settings.name not in self._boards:
            # Each xdist worker starts at another member of a pool.
            worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
            board = self.settings.kinds.board(settings, self.settings.root, self._progress, worker)
            self._boards[settings.name] = board
        return self._boards[settings.name]

    def requests(
        self, board: BoardSettings, folder: Path, test_file: Path | None = None
    ) -> RequestBuilder:
        """Return what builds requests for a board, with relative paths starting at `folder`."""
        disclosure = Disclosure.of(self.settings.root, self.settings.secrets, test_file)
        return RequestBuilder(self.registry, board, folder, disclosure)

    def capture(self, board: Board, request: Request) -> Body:
        """Profile a request, unless an identical one has been captured already."""
        self.secrets |= request.secret_values()
        for earlier in self._captures:
            if earlier.executor.board is board and earlier.executor.request == request:
                return earlier
        try:
            executor = executor_for(board, request, self.registry)
            self._captures.append(capture(executor))
        except EdgeperfError as error:
            error.args = tuple(masked(str(part), self.secrets) for part in error.args)
            raise
        return self._captures[-1]

    def forget(self, executors: Container[Executor]) -> None:
        """Have the requests of these executors captured anew."""
        self._captures = [kept for kept in self._captures if kept.executor not in executors]

    def find_file(self, file: File, today: Executor) -> Artifact:
        """Find a file by its hash, first among those of today's request. Raises CannotPair."""
        at_hand = [*today.request.artifacts(), *today.imports.files]
        requests = list(today.request.models)
        for neighbour in today.request.beside:
            requests += neighbour.models
        for request in requests:
            # Of these, `artifacts` has only the reduced form.
            for value in request.added_arguments.values():
                if isinstance(value, Artifact):
                    at_hand.append(value)
        recovery = Recovery(file, self.store, self.settings.root, Path(self._scratch.name))
        return recovery.find(at_hand, today.board)

    def close(self) -> None:
        for board in self._boards.values():
            board.close()
        self._scratch.cleanup()
