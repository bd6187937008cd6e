"""The text of a failed test: short, with a way out, and without secrets."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_edgeperf.errors import CheckFailed, EdgeperfError

# This package, the installed packages, and the standard library.
_NOT_THE_USERS = (
    Path(__file__).parents[1],
    Path(pytest.__file__).parents[1],
    Path(os.__file__).parent,
)
_WIDER_SCOPE = re.compile(r"ScopeMismatch: .* fixture (edgeperf|edge_board) ")
# As in "test_net.py:7: in test_speed", and in "E   pytest_edgeperf.errors.CheckFailed: regressed".
_LOCATION = re.compile(r"\S+:\d+: in \S+")
_START_OF_MESSAGE = re.compile(r"^E +([\w.]*CheckFailed: )?")
_ONE_TEST = (
    "A profile and a board belong to one test, which has its own boards, baseline and result. "
    "Remove scope= from your fixture. That costs no time: tests that profile the same model in "
    "the same way share one capture, and a file is sent to a board only once."
)


def trouble_type(error: BaseException | None) -> str | None:
    """Return the public name of an error of ours that is no verdict, such as "BoardError"."""
    if isinstance(error, EdgeperfError):
        for error_class in type(error).__mro__:
            if error_class.__module__ == EdgeperfError.__module__:
                return error_class.__name__
    return None


def shorten(
    report: pytest.TestReport, excinfo: pytest.ExceptionInfo[BaseException], config: pytest.Config
) -> None:
    """Replace a failure's traceback with what the user needs, if the failure is ours."""
    error = excinfo.value
    if isinstance(error, pytest.fail.Exception) and _WIDER_SCOPE.match(str(error)):
        report.longrepr = f"{_ONE_TEST}\n\n{error}"
    elif isinstance(error, EdgeperfError | CheckFailed) and not config.getoption("fulltrace"):
        report.longrepr = _users_frames_only(excinfo, config.getoption("tbstyle"))


def mask(
    report: pytest.TestReport, error: BaseException | None, secrets: Mapping[str, str]
) -> None:
    """Take secrets out of a report's failure and captured output, but not out of any name."""
    from pytest_edgeperf.masking import masked

    report.sections = [(title, masked(text, secrets)) for title, text in report.sections]
    is_skip_reason = isinstance(report.longrepr, tuple)
    if is_skip_reason:
        return
    # A missed check names layers, and holds nothing of the board's that was not masked already.
    verdict_lines = str(error).splitlines() if isinstance(error, CheckFailed) else []
    own_lines = {line.strip() for line in verdict_lines}
    lines = []
    for line in report.longreprtext.split("\n"):
        is_own = _START_OF_MESSAGE.sub("", line).strip() in own_lines
        lines.append(line if is_own or _LOCATION.fullmatch(line) else masked(line, secrets))
    safe_text = "\n".join(lines)
    if safe_text != report.longreprtext:
        report.longrepr = safe_text


def _users_frames_only(excinfo: pytest.ExceptionInfo[BaseException], style: Any) -> Any:
    """Show the user's own lines and our message, without the frames that led to it."""
    users_frames = excinfo.traceback.filter(lambda frame: _is_the_users(Path(frame.path)))
    excinfo.traceback = users_frames or excinfo.traceback[-1:]
    if style not in ("no", "line"):
        style = "short"
    return excinfo.getrepr(style=style, chain=False)


def _is_the_users(file: Path) -> bool:
    return not any(file.is_relative_to(folder) for folder in _NOT_THE_USERS)
