"""A board, as tests and captures use it."""

import functools
import os
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.atomic import replacing
from pytest_edgeperf.boards.info import BoardInfo, Survey, survey
from pytest_edgeperf.boards.posix.cache import Cache
from pytest_edgeperf.boards.posix.health import Health, split_health, watched
from pytest_edgeperf.boards.posix.lock import Link
from pytest_edgeperf.boards.posix.shell import Result
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.progress import Progress

#: How often a throttled round is repeated.
COOLDOWNS = 3


@dataclass(frozen=True)
class Measured:
    result: Result
    #: At the end of each round.
    readings: Sequence[Health]
    incidents: tuple[str, ...]

    @property
    def health(self) -> Health:
        return self.readings[-1]


class Throttled(Exception):
    """Some of a command's rounds were throttled, and the board has cooled down since."""


class Board:
    """Nothing is connected until it is needed."""

    #: Without one, a board has only its `info`, its `health()` and `hold()`.
    has_shell = True

    def __init__(
        self, settings: BoardSettings, pool: Sequence[Transport], progress: Progress
    ) -> None:
        self.name = settings.name
        self.settings = settings
        self.python = settings.python or pool[0].default_python
        self.progress = progress
        self.link = Link(settings, pool, progress)
        self.shell = self.link.shell

    def __repr__(self) -> str:
        return f"<Board {self.name}>"

    def hold(self) -> AbstractContextManager[None]:
        """Keep every other measurement off the board. Holds nest."""
        return self.link.hold()

    def close(self) -> None:
        self.link.close()

    @functools.cached_property
    def survey(self) -> Survey:
        return self.link.persist(lambda: survey(self.shell, self.settings.workdir))

    @property
    def workdir(self) -> str:
        return self.survey.workdir

    @property
    def info(self) -> BoardInfo:
        return self.survey.info

    @functools.cached_property
    def cache(self) -> Cache:
        return Cache(self.link, self.workdir, self.settings.cache_mb, self.progress)

    def deploy(self, path: str | os.PathLike[str]) -> str:
        """Send a file, unless the board has its content, and return its path there."""
        artifact = Artifact.from_path(Path(path))
        return f"{self.link.persist(lambda: self.cache.deploy([artifact]))}/{artifact.name}"

    def run(
        self,
        argv: Sequence[str | os.PathLike[str]],
        *,
        timeout: float = 60,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a program, once. Each argument reaches it as it is: no shell expands it."""
        if isinstance(argv, str) or not argv:
            raise UsageError('run() takes a list, such as ["uname", "-a"] or ["sh", "-c", script]')
        words = [os.fspath(word) for word in argv]
        script, doing = exported(env or {}) + shlex.join(words), f"running {words[0]}"
        return self.link.persist(lambda: self.shell.run(script, doing, timeout), attempts=1)

    def pull(self, remote: str, local: str | os.PathLike[str]) -> Path:
        """Copy a file from the board. `local` is untouched unless all of it came."""
        script, doing = f"cat <{shlex.quote(remote)}", f"fetching {remote}"

        def attempt() -> None:
            with replacing(Path(local)) as file:
                self.shell.fetch(script, doing, file)

        self.link.persist(attempt)
        return Path(local)

    def health(self) -> Health:
        result = self.link.persist(lambda: self.shell.run(watched(":"), "reading its health"))
        return split_health(result)[1][-1]

    def measure(
        self, script: str, timeout: float, several: bool = False, hot: bool = False
    ) -> Measured:
        """Run a script whose timing matters, and again after a cool-down if it was throttled.

        A script of `several` rounds has the timeout for each output. It is not repeated: it raises
        Throttled, so that the rounds can be run one by one. If the board is meant to run `hot`,
        throttling is no fault.
        """
        notes, cooldown = [], self.settings.cooldown
        for repeats in range(COOLDOWNS + 1):
            result, readings = split_health(
                self.shell.measure(watched(script), timeout, sliding=several)
            )
            if hot:
                return Measured(result, readings, ())
            if throttled := next(filter(None, (each.throttled for each in readings)), None):
                outcome = "repeated after a cool-down" if cooldown else "kept"
                notes.append(f"A throttled round was {outcome}: {throttled}.")
            if not (throttled and cooldown) or result.returncode:
                return Measured(result, readings, tuple(notes))
            if repeats < COOLDOWNS:
                with self.progress.doing("cooling down"):
                    time.sleep(cooldown)
            if several:
                raise Throttled(notes[0])
        raise BoardError(
            f"{self.name} is still throttled after {COOLDOWNS} cool-downs of {cooldown} s: "
            f"{throttled}. Improve its cooling or power, or set cooldown = 0 to measure "
            "anyway."
        )


def exported(env: Mapping[str, str]) -> str:
    """The start of a script that sets environment variables."""
    for name in env:
        if not (name.isascii() and name.isidentifier()):
            raise UsageError(f"{name!r} cannot be the name of an environment variable")
    return "".join(f"export {name}={shlex.quote(value)}; " for name, value in env.items())
