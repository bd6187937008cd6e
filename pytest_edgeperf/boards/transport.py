"""All that a kind of board has to provide: a way to start a POSIX shell script."""

from typing import Protocol


class Process(Protocol):
    def write(self, data: bytes) -> None:
        """Send to stdin. Raises OSError once the process or the link is gone."""

    def close_stdin(self) -> None: ...

    def read_stdout(self) -> bytes:
        """Wait for some output; empty at its end."""

    def read_stderr(self) -> bytes: ...

    def wait(self) -> int | None:
        """The exit status once both outputs have ended, or None if the link was lost."""

    def close(self) -> None:
        """Let go of the process, ending its stdin and waking any call that is blocked on it."""


class Transport(Protocol):
    @property
    def default_python(self) -> str: ...

    def start(self, script: str) -> Process:
        """Start `sh -c script`, connecting first if need be. Raises BoardError."""

    def close(self) -> None: ...
