"""A report in the form that its file's name asks for."""

from collections.abc import Sequence

from pytest_edgeperf.reports.document import to_text
from pytest_edgeperf.reports.markdown import markdown
from pytest_edgeperf.reports.result import Result


def render(name: str, results: Sequence[Result]) -> str:
    if name.endswith(".html"):
        from pytest_edgeperf.reports.html import page

        return page(results)
    return markdown(results) if name.endswith(".md") else to_text(results)
