"""What can go wrong, sorted by whose fault it is."""

import difflib
from collections.abc import Iterable


class EdgeperfError(Exception):
    """Trouble that says nothing about how fast a model is."""


class UsageError(EdgeperfError):
    """An argument or a setting cannot be honoured."""


class BoardError(EdgeperfError):
    """The board cannot be reached, written to or trusted."""


class RunnerError(EdgeperfError):
    """The runtime is missing, refuses the model or crashes."""


class TraceError(EdgeperfError):
    """A trace, or a file that describes it, cannot be read."""


class CheckFailed(AssertionError):
    """A check was missed, or would have passed without measuring anything."""


class EdgeperfWarning(UserWarning):
    """A test passed on less evidence than it asked for."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a mistyped one."""
    spellings = {candidate.lower(): candidate for candidate in known}
    if near := difflib.get_close_matches(name.lower(), spellings, n=3):
        return f"Did you mean {' or '.join(repr(spellings[match]) for match in near)}?"
    names = list(spellings.values())
    return f"Known: {', '.join(names[:12]) or 'none'}{', ...' if names[12:] else '.'}"
