"""The text of a failed test: short, with a way out, and without secrets."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_edgeperf.errors import CheckFailed, EdgeperfError

_PACKAGE = Path(__file__).parents[1]
_WIDER_SCOPE = re.compile(r"ScopeMismatch: .* fixture (edgeperf|edge_board) ")
_ONE_TEST = (
    "A profile and a board belong to one test, which has its own boards, baseline and result. "
    "Remove scope= from your fixture. That costs no time: tests that profile the same model in "
    "the same way share one capture, and a file is sent to a board only once."
)


def trouble_in(error: BaseException | None) -> str | None:
    """The public name of an error that is no verdict."""
    if not isinstance(error, EdgeperfError):
        return None
    return next(c for c in type(error).__mro__ if c.__module__ == EdgeperfError.__module__).__name__


def shorten(
    report: pytest.TestReport, excinfo: pytest.ExceptionInfo[BaseException], config: pytest.Config
) -> None:
    error = excinfo.value
    if isinstance(error, pytest.fail.Exception) and _WIDER_SCOPE.match(str(error)):
        report.longrepr = f"{_ONE_TEST}\n\n{error}"
    elif isinstance(error, EdgeperfError | CheckFailed) and not config.getoption("fulltrace"):
        report.longrepr = _brief(excinfo, config.getoption("tbstyle"))


def mask(report: pytest.TestReport, secrets: Mapping[str, str]) -> None:
    from pytest_edgeperf.masking import masked

    report.sections = [(title, masked(text, secrets)) for title, text in report.sections]
    text = "" if isinstance(report.longrepr, tuple) else report.longreprtext
    if (safe := masked(text, secrets)) != text:
        report.longrepr = safe


def _brief(excinfo: pytest.ExceptionInfo[BaseException], style: Any) -> Any:
    """The user's own line and our message, without the frames that led to it."""
    theirs = (_PACKAGE, Path(pytest.__file__).parents[1], Path(os.__file__).parent)
    frames = excinfo.traceback.filter(
        lambda entry: not any(Path(entry.path).is_relative_to(folder) for folder in theirs)
    )
    excinfo.traceback = frames or excinfo.traceback[-1:]
    return excinfo.getrepr(style=style if style in ("no", "line") else "short", chain=False)
