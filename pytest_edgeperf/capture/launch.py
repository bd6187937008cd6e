"""Running a request's command on its board: again if the link drops, and explained if it dies."""

import re
import signal
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from pytest_edgeperf.boards.board import Board, Measured
from pytest_edgeperf.boards.shell import Result, Timeout
from pytest_edgeperf.errors import BoardError, RunnerError
from pytest_edgeperf.runtimes.request import Request
from pytest_edgeperf.runtimes.text import without_secrets

T = TypeVar("T")
_COMPLAINT = re.compile("ERROR|Fatal")


class Launcher(Generic[T]):
    def __init__(self, board: Board, request: Request, deploy: Callable[[], T]) -> None:
        self._board = board
        self._request = request
        self._deploy = deploy
        self._deployed: tuple[int, T] | None = None
        self.title = f"{request.model.name} on {board.name}"

    def run(self, script: Callable[[T], str]) -> Measured:
        """`script` is given what `deploy` returned, which is called once in each hold."""
        board, link = self._board, self._board.link

        def attempt() -> Measured:
            if self._deployed is None or self._deployed[0] != link.holds:
                self._deployed = link.holds, self._deploy()
            try:
                return board.measure(
                    f"ulimit -c 0; {script(self._deployed[1])}", self._request.timeout
                )
            except Timeout as error:
                raise RunnerError(
                    f"a round of {self.title} took over {self._request.timeout:g} s and was "
                    "killed: raise timeout= or lower iterations="
                ) from error

        drops = link.drops
        measured = link.persist(attempt)
        if link.drops > drops:
            return replace(
                measured,
                incidents=(*measured.incidents, "The link dropped, and a round was repeated."),
            )
        return measured

    def need_exec(self) -> None:
        if self._board.survey.noexec:
            raise BoardError(
                f"{self._board.workdir} on {self._board.name} is mounted noexec, so no library or "
                "program can run from it: set another workdir for the board"
            )

    def died(self, who: str, result: Result) -> RunnerError | BoardError:
        how = f"exited with status {result.returncode} and no result"
        if result.returncode == 128 + 9:
            how = "was killed (SIGKILL), which usually means that the board ran out of memory,"
        elif result.returncode - 128 in list(signal.Signals):
            how = f"crashed ({signal.Signals(result.returncode - 128).name})"
        return self.failed(f"{who} {how} running {self.title}", result.stderr)

    def failed(self, text: str, log: str = "") -> RunnerError | BoardError:
        """An error that ends with the last lines of the log, and holds no value from `env`."""
        if "No space left on device" in text + log:
            return BoardError(
                f"the disk of {self._board.name} is full: free some space in {self._board.workdir}"
            )
        text, log = (without_secrets(each, self._request.env) for each in (text, log))
        lines = log.strip().splitlines()
        # A tool's complaint may be followed by many lines of shutting down.
        lines = [*filter(_COMPLAINT.match, lines[:-6]), *lines[-6:]][-9:]
        return RunnerError(text[:1500] + "".join(f"\n  | {line[:300]}" for line in lines))
