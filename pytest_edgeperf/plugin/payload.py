"""What a test's report carries to the controller: plain data, as xdist can send no other."""

import json
import os
from collections.abc import Iterator

import pytest

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.experiment.bench import Bench
from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.experiment.results import Recorder
from pytest_edgeperf.plugin.bridge import series_of
from pytest_edgeperf.reports.document import BLANK, Result
from pytest_edgeperf.reports.junit import properties


class Packer:
    def __init__(self, lab: Lab) -> None:
        self._layers = lab.settings.benchmark_layers
        reported = lab.settings.report or os.getenv("GITHUB_ACTIONS")
        self._recorder = Recorder(lab, detailed=bool(reported))

    def pack(
        self,
        item: pytest.Item,
        report: pytest.TestReport,
        test: str,
        bench: Bench | None,
        error: BaseException | None,
        trouble: dict[str, str] | None,
    ) -> str:
        """Also gives the test its JUnit properties."""
        board = getattr(item, "funcargs", {}).get("edge_board")
        head = {
            "test": test,
            "case": _without_board(test, board.name) if board else test,
            "board": board.name if board else None,
            "outcome": report.outcome,
            # Another assertion's text may show any value that the test had at hand.
            "failure": str(error) if isinstance(error, CheckFailed) else None,
            "error": trouble,
        }
        measured = bench if report.when == "call" else None
        results = (
            [BLANK | head | own for own in self._recorder.results(measured)] if measured else []
        )
        if not results and report.failed and (trouble or head["failure"]):
            results = [BLANK | head]
        item.user_properties += _properties(results)
        warnings, self._recorder.warnings[:] = list(self._recorder.warnings), []
        claims = measured.claims if measured else None
        return json.dumps(
            {
                "test": test,
                "board": head["board"],
                "results": results,
                "used": list(map(str, claims.owners)) if claims else [],
                "baselines": {str(p): text for p, text in claims.updates.items()} if claims else {},
                "series": [
                    series
                    for ledger, _ in (measured.entries if measured else ())
                    for series in series_of(ledger, self._layers)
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
        label = result["name"] or (place if results[1:] else None)
        for key, value in properties(result):
            yield f"edgeperf_{key}" + (f"[{label}]" if label else ""), value
