"""A board, as tests and captures use it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from pytest_edgeperf.boards.firmware.access import FirmwareAccess
from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.boards.posix.access import ShellAccess
from pytest_edgeperf.boards.posix.health import Health
from pytest_edgeperf.boards.posix.shell import Result
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.progress import Progress


class Access(Protocol):
    """What every board offers, however it is reached."""

    @property
    def info(self) -> BoardInfo: ...

    def hold(self) -> AbstractContextManager[None]: ...

    def health(self) -> Health: ...

    def close(self) -> None: ...


class Board:
    """A machine that is measured. Nothing is connected until it is needed.

    What a board can do is told by its capabilities, `shell` and `firmware`. It may have neither.
    """

    def __init__(
        self,
        settings: BoardSettings,
        progress: Progress,
        access: Access,
        *,
        shell: ShellAccess | None = None,
        firmware: FirmwareAccess | None = None,
    ) -> None:
        self.name = settings.name
        self.settings = settings
        self.progress = progress
        #: Runs scripts and keeps files, on a board that has a POSIX shell.
        self.shell = shell
        #: Flashes firmware and reads what it prints, on a board that allows that.
        self.firmware = firmware
        self._access = access

    def __repr__(self) -> str:
        return f"<Board {self.name}>"

    @property
    def info(self) -> BoardInfo:
        """The board's system and hardware."""
        return self._access.info

    def hold(self) -> AbstractContextManager[None]:
        """Keep every other measurement off the board, within a `with` block. Holds nest."""
        return self._access.hold()

    def health(self) -> Health:
        """Read the board's clock, temperature, load and throttling, as far as it tells them."""
        return self._access.health()

    def close(self) -> None:
        """Let go of the connection to the board."""
        self._access.close()

    def need_shell(self) -> ShellAccess:
        """Return the board's shell, or raise UsageError if it has none."""
        if self.shell is not None:
            return self.shell
        problem = f"{self.name} has no shell, so it cannot run programs or keep files"
        if self.firmware is not None:
            raise UsageError(f"{problem}: it runs only the firmware that profile() gets as runner=")
        raise UsageError(problem)

    def deploy(self, path: str | os.PathLike[str]) -> str:
        """Send a file, unless the board has its content, and return its path there.

        Raises UsageError on a board without a shell.

        Args:
            path: The file on the host. It keeps its name on the board.
        """
        return self.need_shell().deploy(Path(path))

    def run(
        self,
        argv: Sequence[str | os.PathLike[str]],
        *,
        timeout: float = 60,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a program once, and return its `returncode`, `stdout` and `stderr`.

        Raises UsageError on a board without a shell.

        Args:
            argv: The program and its arguments. Each reaches it as it is: no shell expands it.
            timeout: Seconds after which the program is killed, and BoardError is raised.
            env: Environment variables to set, besides those of the board's own shell.
        """
        if isinstance(argv, str) or not argv:
            raise UsageError('run() takes a list, such as ["uname", "-a"] or ["sh", "-c", script]')
        words = [os.fspath(word) for word in argv]
        return self.need_shell().run(words, timeout, env or {})

    def pull(self, remote: str, local: str | os.PathLike[str]) -> Path:
        """Copy a file from the board, and return its path on the host.

        Raises UsageError on a board without a shell.

        Args:
            remote: The file's path on the board.
            local: Where to write it on the host. It is untouched unless the whole file came.
        """
        self.need_shell().pull(remote, Path(local))
        return Path(local)
