"""What every executor does, and what those share that start a process on the board."""

import abc
import re
from collections.abc import Callable
from dataclasses import replace

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.posix.access import Measured
from pytest_edgeperf.boards.posix.shell import Result, Timeout
from pytest_edgeperf.contract.plans import HostPlan
from pytest_edgeperf.errors import BoardError, RunnerError
from pytest_edgeperf.formats.text import quoted, without_colour
from pytest_edgeperf.masking import long_values, masked
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.metric import MODEL_SIZE
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.request import Request

_COMPLAINT = re.compile(r"ERROR|Fatal|\S* \[E\] ")
# As a board numbers them, which the host need not. Linux and macOS agree on all but SIGBUS.
_SIGNALS = {4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV"}
_SIGNALS |= {1: "SIGHUP", 2: "SIGINT", 13: "SIGPIPE", 15: "SIGTERM", 24: "SIGXCPU", 31: "SIGSYS"}


class RoundTimeout(RunnerError):
    pass


class Executor(abc.ABC):
    """One request on one board, ready to run round after round."""

    def __init__(self, board: Board, request: Request) -> None:
        self.board = board
        self.request = request
        self.title = f"{request.model.name} on {board.name}"

    def capture(self) -> Profile:
        board, count = self.board, 1 if self.request.duration else self.request.rounds
        with board.progress.doing(f"profiling {self.title}"), board.hold():
            rounds = self._first_rounds(count)
            for index in range(len(rounds), count):
                with board.progress.doing(f"round {index + 1} of {count}"):
                    rounds.append(self.round(False, self.request.iterations))
            return self.sized(self._completed(join_rounds(rounds)))

    def sized(self, profile: Profile) -> Profile:
        return profile.with_metrics({MODEL_SIZE: Samples.of([self.request.model_size])})

    @abc.abstractmethod
    def round(self, first: bool, iterations: int | None) -> Profile:
        """One fresh process. The first also brings the outputs and identifies the software."""

    def sustain(self) -> Profile:
        raise NotImplementedError

    def _first_rounds(self, most: int) -> list[Profile]:
        """As many rounds as one command can run, and at least one."""
        return [self.round(True, self.request.iterations)]

    def _completed(self, profile: Profile) -> Profile:
        """With whatever else the request asks of a capture."""
        return profile


class HostExecutor(Executor):
    """For a server or a compiler, which the runtime drives from the host."""

    def __init__(self, board: Board, request: Request, plan: HostPlan) -> None:
        super().__init__(board, request)
        self._plan = plan

    def capture(self) -> Profile:
        if not self._plan.exact:
            return super().capture()
        with self.board.progress.doing(f"compiling {self.request.model.name}"):
            return self.sized(self.round(True, self.request.iterations))

    def round(self, first: bool, iterations: int | None) -> Profile:
        return self._plan.round(iterations)


class ProcessExecutor(Executor):
    """Runs a script among deployed files: again if the link drops, and explained if it dies."""

    _deployed_in: int | None = None

    @abc.abstractmethod
    def _deploy(self) -> None:
        """Called once in each hold of the board, before any script is made."""

    def _run(self, script: Callable[[], str], several: bool = False, longer: float = 0) -> Measured:
        link, timeout = self.board.need_shell().link, self.request.timeout + longer
        hot = bool(longer or self.request.duration)

        def attempt() -> Measured:
            if self._deployed_in != link.holds:
                self._deploy()
                self._deployed_in = link.holds
            try:
                return self.board.need_shell().measure(
                    f"ulimit -c 0; {script()}", timeout, several, hot
                )
            except Timeout as error:
                raise RoundTimeout(
                    f"a round of {self.title} took over {timeout:g} s and was "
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

    def _need_exec(self) -> None:
        shell = self.board.need_shell()
        if shell.survey.noexec:
            raise BoardError(
                f"{shell.workdir} on {self.board.name} is mounted noexec, so no library or "
                "program can run from it: set another workdir for the board"
            )

    def _died(self, who: str, result: Result) -> RunnerError | BoardError:
        how = f"exited with status {result.returncode} and no result"
        if result.returncode == 128 + 9:
            how = "was killed (SIGKILL), which usually means that the board ran out of memory,"
        elif name := _SIGNALS.get(result.returncode - 128):
            how = f"crashed ({name})"
        return self._failed(f"{who} {how} running {self.title}", result.stderr)

    def _masked(self, text: str) -> str:
        return masked(text, long_values(self.request.env) | self.request.secret_values())

    def _failed(self, text: str, log: str = "") -> RunnerError | BoardError:
        """An error that ends with the last lines of the log, and holds no secret."""
        if "No space left on device" in text + log:
            return BoardError(
                f"the disk of {self.board.name} is full: free some space in "
                f"{self.board.need_shell().workdir}"
            )
        text, log = (self._masked(without_colour(own)) for own in (text, log))
        lines = log.strip().splitlines()
        # A tool's complaint may be followed by many lines of shutting down.
        lines = [*filter(_COMPLAINT.match, lines[:-6]), *lines[-6:]][-9:]
        return RunnerError(text[:1500] + quoted(lines))
