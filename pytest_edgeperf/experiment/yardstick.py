"""A profile's stored baseline: comparing with it, and asking it about the board."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.capture.agent_call import MissingRuntime
from pytest_edgeperf.capture.job import Job
from pytest_edgeperf.compare.align import align
from pytest_edgeperf.compare.comparison import (
    INCONCLUSIVE,
    NEW,
    RECORDED,
    REGRESSED,
    UNCHANGED,
    Comparison,
)
from pytest_edgeperf.compare.estimates import with_estimates
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.compare.judge import Tolerances, check_comparable, check_target, judge
from pytest_edgeperf.compare.structure import structural_findings
from pytest_edgeperf.errors import BoardError, CheckFailed, EdgeperfWarning, RunnerError, TraceError
from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.experiment.pairing import compare_live
from pytest_edgeperf.experiment.selection import Pick
from pytest_edgeperf.experiment.shelf import Shelf
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.store.baseline import Baseline
from pytest_edgeperf.store.reference import CannotPair

_UPDATE = "pytest --edgeperf-update"
_NOTABLE_DRIFT = 0.10


class Yardstick:
    def __init__(self, lab: Lab, shelf: Shelf) -> None:
        self._lab = lab
        self._shelf = shelf
        self._profile = shelf.profile
        self._job = shelf.job
        #: What to do about a regression.
        self.advice = "" if lab.settings.against else f"If it is intended, run {_UPDATE}."

    def compare(self, tolerances: Tolerances) -> Comparison:
        shelf = self._shelf
        if not shelf.claim():
            raise CheckFailed("two profiles in this test would share a baseline: give each a name=")
        if shelf.update_if_asked():
            return Comparison(verdict=RECORDED)
        if shelf.stored is None:
            text = ". ".join(shelf.absence)
            if "new" not in self._lab.settings.allow:
                raise CheckFailed(f"{text}, or pass --edgeperf-allow new")
            warnings.warn(text, EdgeperfWarning, stacklevel=2)
            return Comparison(verdict=NEW)
        comparison = self._compare(tolerances)
        return replace(comparison, notes=(*filter(None, [shelf.origin]), *comparison.notes))

    def _compare(self, tolerances: Tolerances) -> Comparison:
        figures = Figures.of(self._profile)
        try:
            check_comparable(self._baseline.figures, figures)
            check_target(self._baseline.software, self._profile.software)
        except CheckFailed as miss:
            raise CheckFailed(f"{miss}. If that is intended, run {_UPDATE}.") from None
        if self._job is None:
            changes = _differences(self._baseline.software, self._profile.software)
            comparison = judge(self._baseline.figures, figures, tolerances, paired=False)
            return replace(comparison, notes=(f"Changed: {changes}.",) if changes else ())
        try:
            return self._paired(self._job, figures, tolerances)
        except CannotPair as obstacle:
            return self._unpaired(self._job, figures, tolerances, str(obstacle))

    def witness(self, outcome: Outcome, pick: Pick) -> None:
        """Raise BoardError for a missed time limit that the reference too has started to miss."""
        shelf = self._shelf
        if not self._job or not shelf.claim() or shelf.update_if_asked() or outcome.passed:
            return
        try:
            samples, ops = pick(self._reference_now)
        except (CannotPair, CheckFailed):
            return
        now, limit = samples.statistic(outcome.budget.statistic), outcome.budget.limit
        stored, fresh = self._baseline.figures, Figures.of(self._reference_now)
        rows = [row for row, op in enumerate(stored.ops) if op.id in {own.id for own in ops or ()}]
        then = np.nansum(stored.op_times.median[rows], axis=0) if rows else stored.total.median
        today = samples.statistic("median") if rows else np.median(fresh.total.median)
        recorded = now * float(np.median(then) / today) if today else now
        if recorded <= limit.value < now:
            raise BoardError(
                f"{self._job.board.name} is slow, so this is no verdict on the model: {outcome}, "
                f"but the baseline's own model, which took {Quantity(recorded, 'us')} when "
                f"recorded, now takes {Quantity(now, 'us')}. "
                + self._board_changes(self._job.board.info)
            )

    @property
    def _baseline(self) -> Baseline:
        assert self._shelf.stored
        return self._shelf.stored

    @functools.cached_property
    def _reference(self) -> Job:
        if not self._job or not self._shelf.stored or self._baseline.reference is None:
            raise CannotPair("it was recorded from a trace file")
        return self._lab.reference_job(self._baseline.reference, self._job)

    @functools.cached_property
    def _reference_now(self) -> Profile:
        try:
            profile = self._reference.capture()
        except (RunnerError, TraceError) as error:
            raise CannotPair(str(error)) from error
        _check_software(self._baseline.software, profile.software)
        return profile

    def _paired(self, job: Job, figures: Figures, tolerances: Tolerances) -> Comparison:
        identified, iterations = False, self._profile.iterations

        def reference_round() -> Profile:
            nonlocal identified
            try:
                profile = self._reference.round(not identified, iterations)
            except MissingRuntime as error:
                raise CannotPair("its runtime is no longer on the board") from error
            except RunnerError as error:
                raise RunnerError(
                    f"the baseline's model no longer runs, so there is nothing to compare with. "
                    f"Record a new baseline with {_UPDATE}.\n{error}"
                ) from error
            if not identified:
                _check_software(self._baseline.software, profile.software)
            identified = True
            return profile

        comparison, fresh = compare_live(
            job.board, reference_round, lambda: job.round(iterations=iterations), tolerances
        )
        stored = self._baseline.figures
        comparison = with_estimates(comparison, stored, figures)
        # A change on the board can make both sides fall back alike.
        placement = structural_findings(stored, figures, align(stored.ops, figures.ops))
        seen = {(f.layer, f.op) for f in comparison.findings if f.type == "fell_back"}
        lost = [f for f in placement if f.type == "fell_back" and (f.layer, f.op) not in seen]
        if lost:
            comparison = replace(
                comparison, verdict=REGRESSED, findings=(*lost, *comparison.findings)
            )
        drift = float(np.median(fresh.total.low) / np.median(stored.total.low)) - 1
        notes = [self._board_changes(job.board.info), *comparison.notes]
        if abs(drift) > _NOTABLE_DRIFT:
            change = f"{abs(drift):.0%} {'more' if drift > 0 else 'less'} time"
            notes.insert(0, f"The baseline's own model takes {change} than when it was recorded.")
        return replace(comparison, drift=drift, notes=tuple(filter(None, notes)))

    def _unpaired(self, job: Job, figures: Figures, tolerances: Tolerances, why: str) -> Comparison:
        problem = f"the baseline cannot be measured again: {why}."
        if "unpaired" not in self._lab.settings.allow:
            raise CheckFailed(
                f"{problem}\nAccept today's figures with {_UPDATE}, or compare with the stored "
                "ones, which is less sure, with --edgeperf-allow unpaired."
            )
        was, now = self._baseline.board, job.board.info
        if was and was.hardware != now.hardware:
            raise CheckFailed(
                f"{problem}\nIts stored figures are from other hardware. "
                f"{self._board_changes(now)} Record a new baseline with {_UPDATE}."
            )
        comparison = judge(self._baseline.figures, figures, tolerances, paired=False)
        if comparison.verdict == UNCHANGED and self._baseline.software != self._profile.software:
            # Other software and a drifted board can cancel out.
            comparison = replace(comparison, verdict=INCONCLUSIVE)
        notes = (f"Unpaired, because {problem}", self._board_changes(now))
        return replace(comparison, notes=tuple(filter(None, notes)))

    def _board_changes(self, now: BoardInfo) -> str:
        changes = _differences(vars(self._baseline.board or now), vars(now))
        return f"Changed on the board: {changes}." if changes else ""


def _check_software(was: Mapping[str, str], now: Mapping[str, str]) -> None:
    if was != now:
        raise CannotPair(f"the board's software changed ({_differences(was, now)})")


def _differences(was: Mapping[str, object], now: Mapping[str, object]) -> str:
    keys = [key for key in {**was, **now} if was.get(key) != now.get(key)]
    return "; ".join(f"{key} {was.get(key)} -> {now.get(key)}" for key in keys[:4])
