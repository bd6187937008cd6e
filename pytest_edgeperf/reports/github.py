"""The job summary and the annotations of GitHub Actions."""

import os
from collections.abc import Iterator, Sequence

from pytest_edgeperf.reports.markdown import markdown
from pytest_edgeperf.reports.overview import worst_first
from pytest_edgeperf.reports.result import Result

# GitHub shows no more errors than this for one step.
_MOST_ANNOTATIONS = 10
_IN_MESSAGE = str.maketrans({sign: f"%{ord(sign):02X}" for sign in "%\r\n"})
_IN_PROPERTY = str.maketrans({sign: f"%{ord(sign):02X}" for sign in "%\r\n:,"})


def add_job_summary(results: Sequence[Result]) -> list[str]:
    """Returns a warning if it cannot be written."""
    try:
        if path := os.getenv("GITHUB_STEP_SUMMARY"):
            with open(path, "a", encoding="utf-8") as file:
                print(markdown(results), file=file)
    except OSError as error:
        return [f"cannot write the job summary: {error.strerror}"]
    return []


def annotations(results: Sequence[Result]) -> Iterator[str]:
    failed = [g for g in worst_first(results) if g.result.outcome == "failed" and g.bad]
    for overview in failed[:_MOST_ANNOTATIONS]:
        place = {"title": f"{overview.status}: {overview.result.test}"}
        if overview.line and overview.line.path:
            place = {"file": overview.line.path, "line": str(overview.line.number)} | place
        listed = ",".join(f"{key}={text.translate(_IN_PROPERTY)}" for key, text in place.items())
        yield f"::error {listed}::{overview.message[:4000].translate(_IN_MESSAGE)}"
