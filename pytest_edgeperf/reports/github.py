"""The job summary and the annotations of GitHub Actions."""

import os
from collections.abc import Iterator, Sequence

from pytest_edgeperf.reports.document import Result
from pytest_edgeperf.reports.gist import worst_first
from pytest_edgeperf.reports.markdown import markdown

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
    failed = [g for g in worst_first(results) if g.result["outcome"] == "failed" and g.bad]
    for gist in failed[:_MOST_ANNOTATIONS]:
        place = {"title": f"{gist.status}: {gist.result['test']}"}
        if gist.line and gist.line.path:
            place = {"file": gist.line.path, "line": str(gist.line.number)} | place
        listed = ",".join(f"{key}={text.translate(_IN_PROPERTY)}" for key, text in place.items())
        yield f"::error {listed}::{gist.message[:4000].translate(_IN_MESSAGE)}"
