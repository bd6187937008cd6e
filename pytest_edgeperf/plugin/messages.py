"""What a test tells the process that writes the results.

Under xdist that is another process, so each message travels as JSON on one of pytest's reports.
"""

import json
from typing import Any, TypedDict

import pytest

_ATTRIBUTE = "edgeperf_results"


class Started(TypedDict):
    """Sent after a test's setup, so that the test can be reported even if it never ends."""

    #: Where the test's settings are.
    folder: str
    #: What is known of it so far, from `Result.to_json`.
    result: dict[str, Any]


class BenchmarkSeries(TypedDict):
    """One row for pytest-benchmark: a profile's total, or one of its layers."""

    name: str | None
    layer: str | None
    board: str
    runtime: str
    model: str | None
    #: For each inference.
    seconds: list[float]


class BaselineToWrite(TypedDict):
    test: str
    board: str
    name: str | None
    #: That of the baselines, or that of the accepted changes.
    folder: str
    text: str


class Ended(TypedDict):
    """Sent after a test's teardown."""

    #: Where the test's settings are.
    folder: str
    #: The test's id from that folder, as its baselines have it.
    test_id: str
    #: Its id from the root folder, as reports have it.
    title: str
    board: str | None
    #: Each from `Result.to_json`, with the terminal's table as `slowest`.
    results: list[dict[str, Any]]
    benchmark_series: list[BenchmarkSeries]
    #: What went wrong with the history. A problem fails the run, and a warning does not.
    warnings: list[str]
    problems: list[str]
    #: Whether one of those, or an earlier test's, says that a run is not in the history.
    has_missed_a_run: bool
    #: The paths of the baselines that its profiles have.
    used_baselines: list[str]
    #: These are written only if the test passed.
    staged_baselines: list[BaselineToWrite]


def attach(report: pytest.TestReport, message: Started | Ended) -> None:
    setattr(report, _ATTRIBUTE, json.dumps(message))


def read_started(setup_report: pytest.TestReport) -> Started | None:
    """Return None for a test that uses no board."""
    message: Started | None = _read(setup_report)
    return message


def read_ended(teardown_report: pytest.TestReport) -> Ended | None:
    """Return None for a test that uses no board."""
    message: Ended | None = _read(teardown_report)
    return message


def _read(report: pytest.TestReport) -> Any:
    return json.loads(getattr(report, _ATTRIBUTE, "null"))
