"""What a finished test leaves: a result for each of its profiles, and records in the history."""

from collections.abc import Iterator
from typing import Any

from pytest_edgeperf.errors import CheckFailed, UsageError
from pytest_edgeperf.experiment.bench import Bench
from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.experiment.shelf import Shelf
from pytest_edgeperf.experiment.sources import Sources
from pytest_edgeperf.experiment.trends import trend
from pytest_edgeperf.store.blobs import StoreError

#: How many earlier runs a report shows.
TREND_RUNS = 60


class Recorder:
    def __init__(self, lab: Lab, detailed: bool) -> None:
        """Only `detailed` results have source lines and a trend, which take time to find."""
        self._lab = lab
        self._detailed = detailed
        self._sources = Sources(lab.settings.root)
        self._reading, self._writing = detailed, lab.settings.history
        #: What went wrong with the history. None of it is the test's fault.
        self.warnings = lab.history.damage

    def results(self, bench: Bench) -> Iterator[dict[str, Any]]:
        # Of several profiles under one name, the history follows the baseline's, or else the first.
        owners = {shelf.path: shelf.profile for _, shelf in reversed(bench.entries)}
        owners |= bench.claims.owners
        for ledger, shelf in bench.entries:
            result = ledger.to_json()
            if owners.get(shelf.path) is shelf.profile:
                del owners[shelf.path]
                result["trend"] = self._record(shelf, result["verdict"])
            if self._detailed:
                lines = [op.source for op in shelf.profile.ops]
                lines += [node.source for op in shelf.profile.ops for node in op.nodes]
                result["sources"] = self._sources.describe(filter(None, lines))
            yield result

    def _record(self, shelf: Shelf, verdict: str | None) -> dict[str, Any] | None:
        """Returns the trend, up to this run."""
        if not (self._reading or self._writing):
            return None
        history, seen = self._lab.history, None
        try:
            record = shelf.record(verdict)
        except CheckFailed:
            return None
        try:
            for names in (history.series(shelf.key) or [[]]) if self._reading else ():
                earlier = history.read(names[-TREND_RUNS:])
                seen = trend([*earlier, record], record.checkout.branch)
        except StoreError as error:
            self._reading = False
            self.warnings.append(f"reports show no trend: {error}")
        try:
            if self._writing:
                shelf.add_to_history(record)
        except UsageError as error:
            self._writing = False
            self.warnings.append(
                f"this run is not in the history: {error}. Where the store is read-only, pass "
                "--edgeperf-no-history"
            )
        return seen
