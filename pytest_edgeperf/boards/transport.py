"""All that a kind of board with a shell has to provide: a way to start a POSIX shell script."""

import re
from typing import Protocol

from pytest_edgeperf.errors import BoardError

# Between single quotes, sh, csh and fish disagree on only these characters.
_DISPUTED_CHARACTER = re.compile(r"[\\'!\0-\x1f]")


class LinkLost(BoardError):
    """The board does not answer. Unlike a refused login, that may mend by itself."""


class Process(Protocol):
    """The pipes of a script that is running on a board.

    No exit status is asked for: scripts report their own, which a broken link cannot fake.
    """

    def write(self, data: bytes) -> None:
        """Send to stdin. Raise OSError once the process or the link is gone."""

    def close_stdin(self) -> None:
        """End stdin, and go on taking output."""

    def read_stdout(self) -> bytes:
        """Wait for some output and return it. At its end, return empty bytes."""

    def read_stderr(self) -> bytes:
        """Do the same for stderr. Another thread calls this."""

    def close(self) -> None:
        """Let go of the process, ending its stdin and waking any call that is blocked on it."""


class Transport(Protocol):
    """The way to one board that has a POSIX shell."""

    @property
    def default_python(self) -> str:
        """The board's interpreter, unless its settings name another."""

    def start(self, script: str) -> Process:
        """Start `sh -c script`, connecting first if need be. Raise LinkLost or BoardError."""

    def disconnect(self) -> None:
        """Drop a link that has gone silent. The next `start` makes a new one."""

    def close(self) -> None:
        """Let go of everything at the end of the run."""


def as_command(script: str) -> str:
    """Return one line that runs a script in sh, whether the login shell is like sh, csh or fish."""
    escaped = _DISPUTED_CHARACTER.sub(_as_octal_escape, script)
    return f"""exec sh -c 'eval "$(printf %b "$1")"' sh '{escaped}'"""


def _as_octal_escape(character: re.Match[str]) -> str:
    return f"\\0{ord(character[0]):03o}"
