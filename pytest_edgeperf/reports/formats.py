"""The formats of a report file, which the end of its name chooses.

Importing this module is cheap: a renderer is imported only when it is used.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_edgeperf.errors import UsageError

if TYPE_CHECKING:
    from pytest_edgeperf.reports.result import Result


def _as_html(results: Sequence["Result"]) -> str:
    from pytest_edgeperf.reports.html import page

    return page(results)


def _as_markdown(results: Sequence["Result"]) -> str:
    from pytest_edgeperf.reports.markdown import markdown

    return markdown(results)


def _as_json(results: Sequence["Result"]) -> str:
    from pytest_edgeperf.reports.document import to_text

    return to_text(results)


_RENDERERS = {".html": _as_html, ".md": _as_markdown, ".json": _as_json}

_START_OF_REPORT = re.compile(rb'### edgeperf: |<title>edgeperf: |"results":')
_BYTES_OF_HEAD = 2000

REPORT_SUFFIXES = tuple(_RENDERERS)
#: For help texts and messages: ".html, .md or .json".
REPORT_SUFFIXES_IN_WORDS = f"{', '.join(REPORT_SUFFIXES[:-1])} or {REPORT_SUFFIXES[-1]}"


def check_report_name(path: str) -> None:
    """Raise UsageError if no report format has this file's suffix."""
    if not path.endswith(REPORT_SUFFIXES):
        raise UsageError(
            f"cannot write the report {path}: its name must end in {REPORT_SUFFIXES_IN_WORDS}"
        )


def check_may_replace(path: Path) -> None:
    """Raise UsageError if a file is there that is no report."""
    try:
        with path.open("rb") as file:
            head = file.read(_BYTES_OF_HEAD)
    except OSError:
        # Writing it will say what is wrong, if anything is.
        return
    if head.strip() and not _START_OF_REPORT.search(head):
        raise UsageError(f"{path} is there already and is no report, so it is left as it is")


def render(name: str, results: Sequence["Result"]) -> str:
    """Return the text of the report file `name`. A name of no known format gets JSON."""
    for suffix, renderer in _RENDERERS.items():
        if name.endswith(suffix):
            return renderer(results)
    return _as_json(results)
