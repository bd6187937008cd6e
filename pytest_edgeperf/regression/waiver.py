"""A change that a branch accepts where there are no baselines to update, only a store.

It is a small file to commit. It counts only against a run from before that file, so it lapses by
itself once the branch is merged and recorded.
"""

import functools
import json
from collections.abc import Sequence
from dataclasses import replace

import msgspec
from msgspec import structs

from pytest_edgeperf.baselines.git import Git
from pytest_edgeperf.baselines.layout import laid_out
from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.baselines.schema import DAMAGE, WAIVER_FORMAT, Accepted, StoredWaiver
from pytest_edgeperf.compare.comparison import ACCEPTED, LATENCY, REGRESSED, Comparison, Finding
from pytest_edgeperf.compare.judge import fails_a_comparison
from pytest_edgeperf.compare.message import got_worse
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.defaults import ACCEPTANCES
from pytest_edgeperf.errors import CheckFailed, UsageError
from pytest_edgeperf.regression.accepting import UNKNOWN, accepted_change, failed_outputs
from pytest_edgeperf.regression.comparer import Comparer
from pytest_edgeperf.regression.files import BaselineFiles, StagedFile
from pytest_edgeperf.regression.subject import Subject

# What a waiver can name besides findings.
_NO_COMPARISON = "no comparison"
_DRIFT = "drift"
_NOT_FINITE = "NaN or infinity"
_OTHER_OUTPUTS = "other outputs"


class Waiver:
    def __init__(self, subject: Subject, files: BaselineFiles) -> None:
        self._subject = subject
        self._files = files
        self._settings = subject.project.settings
        self._folder = self._settings.root / ACCEPTANCES
        self._path = subject.key.path(self._folder)
        #: What this run is about to write.
        self._new: StoredWaiver | None = None
        #: The acceptance by which a check of this run has passed, if one has.
        self.in_use: list[Accepted] = []

    def compare(self, comparer: Comparer, tolerances: Tolerances) -> Comparison:
        """Compare, and give the verdict `accepted` to a change that this branch accepts."""
        try:
            comparison = comparer.compare(tolerances)
        except CheckFailed as obstacle:
            why = str(obstacle).partition("\n")[0].partition(". ")[0].removesuffix(".")
            unknown = Comparison(verdict=ACCEPTED, notes=(f"The change is unknown, as {why}.",))
            if self._settings.accept:
                self._stage(accepted_change(unknown, UNKNOWN, None), {_NO_COMPARISON: None})
            if self._allows(_NO_COMPARISON):
                return unknown
            raise
        if comparison.verdict != REGRESSED and not comparison.has_drifted:
            return comparison
        if self._settings.accept:
            accepted = accepted_change(comparison, comparison.verdict, None)
            self._stage(accepted, _most_changes(comparison))
        waiver = self._waiver()
        if waiver is None:
            return comparison
        if not _covers(waiver, comparison, tolerances):
            note = f"That is more than was accepted: {waiver.accepted.summary}"
            return replace(comparison, notes=(*comparison.notes, note))
        self.in_use = [waiver.accepted]
        return replace(comparison, verdict=ACCEPTED, accepted=comparison.verdict)

    def accepts_outputs(self, errors: Sequence[OutputError]) -> bool:
        failures = failed_outputs(errors)
        if failures and self._settings.accept:
            accepted = Accepted(verdict=REGRESSED, summary="", outputs=failures)
            self._stage(accepted, {_OTHER_OUTPUTS: None})
        return bool(failures) and self._allows(_OTHER_OUTPUTS)

    def _allows(self, what: str) -> bool:
        waiver = self._waiver()
        if waiver is None or what not in waiver.up_to:
            return False
        self.in_use = [waiver.accepted]
        return True

    def _stage(self, accepted: Accepted, up_to: dict[str, float | None]) -> None:
        """Have the file written if the test passes, with all that its checks accept."""
        if self._new:
            earlier = self._new.accepted
            outputs = earlier.outputs + accepted.outputs
            accepted = structs.replace(accepted if accepted.summary else earlier, outputs=outputs)
            up_to = self._new.up_to | up_to
        key = self._subject.key
        self._new = StoredWaiver(
            format=WAIVER_FORMAT,
            test=key.test,
            board=key.board,
            name=key.name,
            against=self._subject.stored.described.commit,
            accepted=structs.replace(accepted, reason=self._settings.reason),
            up_to=up_to,
        )
        text = laid_out(msgspec.to_builtins(self._new))
        self._files.staged[self._path] = StagedFile(key, self._folder, text)

    def _waiver(self) -> StoredWaiver | None:
        return self._new or self._committed

    @functools.cached_property
    def _committed(self) -> StoredWaiver | None:
        """The test's file, unless the run that it is compared with came after that."""
        if not self._path.exists():
            return None
        try:
            waiver = msgspec.convert(json.loads(self._path.read_bytes()), StoredWaiver)
        except (OSError, *DAMAGE) as error:
            raise UsageError(f"cannot read {self._path} ({error}): delete it.") from error
        commit = self._subject.stored.described.commit
        if commit == waiver.against:
            return waiver
        git = Git(self._settings.root)
        if not (commit and git.present and git.commit_of(commit)):
            return None
        is_new = self._subject.project.review.is_new_since(commit, self._path, waiver.accepted)
        return waiver if is_new else None


def _most_changes(comparison: Comparison) -> dict[str, float | None]:
    """Name each thing that got worse, with the most that it may have changed by."""
    up_to: dict[str, float | None] = dict.fromkeys(_other_failures(comparison))
    overall = filter(None, [comparison.total, *comparison.phases.values()])
    for finding in (*overall, *_failing_findings(comparison)):
        _, most = _range_of(finding)
        earlier = up_to.get(_title(finding), 0.0)
        up_to[_title(finding)] = None if None in (most, earlier) else max(most or 0, earlier or 0)
    return up_to


def _covers(waiver: StoredWaiver, comparison: Comparison, tolerances: Tolerances) -> bool:
    """Tell whether nothing is surely worse than the most that was accepted."""
    if not waiver.up_to.keys() >= set(_other_failures(comparison)):
        return False
    assert comparison.total
    for finding in _failing_findings(comparison):
        if _title(finding) in waiver.up_to:
            least, _ = _range_of(finding)
            most = waiver.up_to[_title(finding)]
            if most is not None and (least or 0) > most:
                return False
            continue
        # Beside a large change, a small layer is sure in one run and not in the next.
        is_small = finding.added_time < tolerances.total * (comparison.total.before or 0)
        if not (finding.op and finding.type == "slower" and is_small):
            return False
    return True


def _other_failures(comparison: Comparison) -> list[str]:
    failures = []
    if comparison.has_drifted:
        failures.append(_DRIFT)
    if comparison.broken_outputs:
        failures.append(_NOT_FINITE)
    return failures


def _failing_findings(comparison: Comparison) -> list[Finding]:
    findings = []
    for finding in comparison.findings:
        if finding.metric == LATENCY:
            if fails_a_comparison(finding):
                findings.append(finding)
        elif got_worse(comparison, finding.metric):
            findings.append(finding)
    return findings


def _title(finding: Finding) -> str:
    if finding.metric != LATENCY:
        return finding.metric
    if finding.op:
        return f"{finding.type}: {name_of(finding)}"
    return " ".join(filter(None, [finding.phase or "total", finding.statistic]))


def _range_of(finding: Finding) -> tuple[float | None, float | None]:
    """Return the least and the most that a finding got worse by, where it has a ratio."""
    if finding.interval is None or finding.type == "fell_back":
        return None, None
    low, high = finding.interval
    if finding.metric != LATENCY and high < 0:
        # It is a rate, of which less is worse.
        low, high = -high, -low
    return round(low, 4), round(high, 4)
