"""All that a kind of board has to provide: a way to start a POSIX shell script."""

import re
from typing import Protocol

from pytest_edgeperf.errors import BoardError


class LinkLost(BoardError):
    """The board does not answer. Unlike a refused login, that may mend by itself."""


class Process(Protocol):
    """No exit status is asked for: scripts report their own, which a broken link cannot fake."""

    def write(self, data: bytes) -> None:
        """Send to stdin. Raises OSError once the process or the link is gone."""

    def close_stdin(self) -> None: ...

    def read_stdout(self) -> bytes:
        """Wait for some output; empty at its end."""

    def read_stderr(self) -> bytes: ...

    def close(self) -> None:
        """Let go of the process, ending its stdin and waking any call that is blocked on it."""


class Transport(Protocol):
    @property
    def default_python(self) -> str: ...

    def start(self, script: str) -> Process:
        """Start `sh -c script`, connecting first if need be. Raises LinkLost or BoardError."""

    def disconnect(self) -> None:
        """Drop a link that has gone silent. The next `start` makes a new one."""

    def close(self) -> None: ...


def as_command(script: str) -> str:
    """One line that runs a script in sh, whether the login shell is like sh, csh or fish."""
    # Between single quotes, those shells disagree on only these characters.
    escaped = re.sub(r"[\\'!\0-\x1f]", lambda found: f"\\0{ord(found[0]):03o}", script)
    return f"""exec sh -c 'eval "$(printf %b "$1")"' sh '{escaped}'"""
