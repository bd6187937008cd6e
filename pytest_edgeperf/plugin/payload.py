"""What a test's report carries to the controller: plain data, as xdist can send no other."""

import json
import os
from collections.abc import Iterator

import pytest

from pytest_edgeperf.api.baseline import BaselineFiles
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.api.project import Project
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.plugin.benchmark import series_of
from pytest_edgeperf.reports.junit import properties
from pytest_edgeperf.reports.recorder import Recorder
from pytest_edgeperf.reports.result import Result, Trouble


class Packer:
    def __init__(self, project: Project) -> None:
        self._layers = project.settings.benchmark_layers
        reported = project.settings.report or os.getenv("GITHUB_ACTIONS")
        self._recorder = Recorder(project, detailed=bool(reported))

    def pack(
        self,
        item: pytest.Item,
        report: pytest.TestReport,
        test: str,
        profiler: Profiler | None,
        error: BaseException | None,
        trouble: str | None,
    ) -> str:
        """Also gives the test its JUnit properties."""
        board = getattr(item, "funcargs", {}).get("edge_board")
        head = Result(
            test=test,
            case=_without_board(test, board.name) if board else test,
            board=board.name if board else None,
            outcome=report.outcome,
            # Another assertion's text may show any value that the test had at hand.
            failure=str(error) if isinstance(error, CheckFailed) else None,
            error=Trouble(trouble, str(error)) if trouble else None,
        )
        measured = profiler if report.when == "call" else None
        results = list(self._recorder.results(measured, head)) if measured else []
        if not results and report.failed and (trouble or head.failure):
            results = [head]
        item.user_properties += _properties(results)
        warnings, self._recorder.warnings[:] = list(self._recorder.warnings), []
        files = measured.baselines if measured else BaselineFiles()
        return json.dumps(
            {
                "test": test,
                "board": head.board,
                "results": [own.to_json() | {"slowest": own.slowest} for own in results],
                "used": list(map(str, files.owners)),
                "baselines": {str(path): text for path, text in files.staged.items()},
                "series": [
                    series
                    for checks in (measured.checks if measured else ())
                    for series in series_of(checks, self._layers)
                ],
                "warnings": warnings,
            }
        )


def _without_board(test: str, board: str) -> str:
    function, _, ids = test.removesuffix("]").partition("[")
    rest = f"-{ids}-".replace(f"-{board}-", "-", 1)[1:-1]
    return f"{function}[{rest}]" if rest else function


def _properties(results: list[Result]) -> Iterator[tuple[str, object]]:
    for place, result in enumerate(results, 1):
        label = result.name or (place if results[1:] else None)
        for key, value in properties(result):
            yield f"edgeperf_{key}" + (f"[{label}]" if label else ""), value
