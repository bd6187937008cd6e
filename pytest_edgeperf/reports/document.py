"""The JSON report."""

import contextlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.reports.result import Result

FORMAT = 1


def to_text(results: Iterable[Result]) -> str:
    rows = ",".join(f"\n{json.dumps(result.to_json())}" for result in results)
    return f'{{"format": {FORMAT}, "results": [{rows}\n]}}\n'


def is_ours(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return re.match(rb'\W*"format":\s*\d', file.read(100).replace(b"\0", b"")) is not None
    return False


def read_json(path: Path) -> dict[str, Any]:
    """A report or a profile, as this package writes them."""
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON, or is cut short: {error}") from error
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise UsageError(f"{path} is not a JSON report: write one with --edgeperf-report x.json")
    if data["format"] > FORMAT:
        raise UsageError(f"{path} has format {data['format']}: upgrade pytest-edgeperf to read it")
    return data


def read_results(path: Path) -> list[Result]:
    results = read_json(path).get("results")
    if not isinstance(results, list) or not all(
        isinstance(result, dict) and isinstance(result.get("test"), str) for result in results
    ):
        raise UsageError(f"{path} is not a JSON report: write one with --edgeperf-report x.json")
    return list(map(Result.from_json, results))


def merged(reports: Iterable[list[Result]]) -> list[Result]:
    """Two runs of one test both stay, as neither may hide the other. Two copies of a run do not."""
    distinct: dict[tuple[str, int], Result] = {}
    for results in reports:
        seen: dict[str, int] = {}
        for result in results:
            text = json.dumps(result.to_json(), sort_keys=True)
            seen[text] = seen.get(text, 0) + 1
            distinct[text, seen[text]] = result
    return sorted(distinct.values(), key=lambda result: result.test)
