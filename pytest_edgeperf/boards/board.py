"""A board, as tests and captures use it."""

import contextlib
import functools
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.cache import Cache
from pytest_edgeperf.boards.info import BoardInfo, survey
from pytest_edgeperf.boards.lock import Lock
from pytest_edgeperf.boards.shell import Result, Shell
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.settings import BoardSettings


class Board:
    """Nothing is connected until it is needed."""

    def __init__(self, settings: BoardSettings, transport: Transport, progress: Progress) -> None:
        self.name = settings.name
        self.settings = settings
        self.python = settings.python or transport.default_python
        self.progress = progress
        self.shell = Shell(settings.name, transport)
        self._lock: Lock | None = None

    def __repr__(self) -> str:
        return f"<Board {self.name}>"

    @functools.cached_property
    def _survey(self) -> tuple[str, BoardInfo]:
        return survey(self.shell, self.settings.workdir)

    @property
    def workdir(self) -> str:
        return self._survey[0]

    @property
    def info(self) -> BoardInfo:
        return self._survey[1]

    @functools.cached_property
    def cache(self) -> Cache:
        return Cache(self.shell, self.workdir, self.progress)

    def deploy(self, path: str | os.PathLike[str]) -> str:
        """Send a file, unless the board has its content, and return its path there."""
        artifact = Artifact.from_path(Path(path))
        with self.hold():
            return f"{self.cache.deploy([artifact])}/{artifact.name}"

    def run(
        self,
        argv: Sequence[str | os.PathLike[str]],
        *,
        timeout: float = 60,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a program. Each argument reaches it as it is: no shell expands it."""
        if isinstance(argv, str) or not argv:
            raise UsageError('run() takes a list, such as ["uname", "-a"] or ["sh", "-c", script]')
        words = [os.fspath(word) for word in argv]
        with self.hold():
            return self.shell.run(
                exported(env or {}) + shlex.join(words), f"running {words[0]}", timeout
            )

    def pull(self, remote: str, local: str | os.PathLike[str]) -> Path:
        """Copy a file from the board. `local` is untouched unless all of it came."""
        result = self.shell.output(f"cat <{shlex.quote(remote)}", f"fetching {remote}")
        Path(local).write_bytes(result.stdout_bytes)
        return Path(local)

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Keep every other measurement off the board. Holds nest."""
        if self._lock:
            yield
            return
        self._lock = Lock(self.shell, self.settings.lock, self.settings.lock_timeout, self.progress)
        try:
            yield
            self._lock.check()
        finally:
            lock, self._lock = self._lock, None
            lock.close()

    def close(self) -> None:
        self.shell.transport.close()


def exported(env: Mapping[str, str]) -> str:
    """The start of a script that sets environment variables."""
    for name in env:
        if not (name.isascii() and name.isidentifier()):
            raise UsageError(f"{name!r} cannot be the name of an environment variable")
    return "".join(f"export {name}={shlex.quote(value)}; " for name, value in env.items())
