"""An update of one baseline: what it accepts, and whether there is anything to write."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.details import has_damaged_details, split
from pytest_edgeperf.baselines.schema import Accepted, Creep, Reference
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    RECORDED,
    REGRESSED,
    UNCHANGED,
    Comparison,
)
from pytest_edgeperf.compare.metrics import with_metrics_judged
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.compare.placement import placement_of
from pytest_edgeperf.compare.tolerances import Tolerances, read_time_limit
from pytest_edgeperf.errors import CheckFailed, UsageError
from pytest_edgeperf.profile.metric import Metric, significant
from pytest_edgeperf.regression.accepting import (
    accepted_change,
    failed_outputs,
    one_after_the_other,
)
from pytest_edgeperf.regression.files import BaselineFiles, StagedFile
from pytest_edgeperf.regression.outputs import warn_of_nan
from pytest_edgeperf.regression.scores import with_scores_judged
from pytest_edgeperf.regression.subject import Subject


class Update:
    def __init__(self, subject: Subject, files: BaselineFiles) -> None:
        self._subject = subject
        self._files = files
        self._project = subject.project
        self._tolerances = Tolerances()
        self._failed_outputs: tuple[str, ...] = ()
        #: The baseline that is replaced, unless it is missing, damaged or another test's.
        self._old: Baseline | None = None
        #: Once it is staged: how the profile differs from that.
        self.recorded: Comparison | None = None
        #: What a reviewer has to know of that, if anything.
        self.accepted: Accepted | None = None
        #: What the store got of a live model's figures, if its baseline is written.
        self.details: Artifact | None = None
        self._to_write: Baseline | None = None
        # The test may yet write another model to the same path. `stage` reports any failure.
        with contextlib.suppress(UsageError):
            subject.keep_reference(verify=True)

    def stage(self, tolerances: Tolerances) -> Comparison:
        """Keep the reference's files now, and have the baseline written if the test passes."""
        if self.recorded is None:
            self._subject.keep_reference(verify=True)
            self._subject.back_up_on_board()
            if tolerances.time_limit is None:
                time_limit = read_time_limit(self._project.settings.time_limit)
                tolerances = replace(tolerances, time_limit=time_limit)
            self._tolerances = tolerances
            self.recorded = self._compare(tolerances)
        elif self.recorded.accepted:
            # assert_budget() staged this baseline without metric tolerances, so judge those now.
            self.recorded = self._judged_again(self.recorded, self.recorded.accepted, tolerances)
        self._stage_file(self.recorded)
        return self.recorded

    def add_scores(self) -> None:
        """Put the scores into a baseline that was staged before they were recorded."""
        if self.recorded is None:
            return
        self._to_write = None
        if self.recorded.accepted and (comparer := self._subject.own_comparer()):
            self.recorded = comparer.with_scores(self.recorded)
        self._stage_file(self.recorded)

    def accept_outputs(self, errors: Sequence[OutputError]) -> None:
        """Have the baseline say which outputs are not close to the old model's."""
        self._failed_outputs += failed_outputs(errors)
        self.stage(Tolerances())

    def _compare(self, tolerances: Tolerances) -> Comparison:
        """Compare with the old baseline. Nothing that is wrong with that may stop an update."""
        try:
            comparer = self._subject.own_comparer()
            if comparer is None:
                warn_of_nan(self._subject.candidate)
                return Comparison(verdict=RECORDED)
            self._old = comparer.stored
            comparison = comparer.compare_for_update(tolerances)
        except (CheckFailed, UsageError) as error:
            why = str(error).partition(". ")[0].removesuffix(".")
            return Comparison(verdict=RECORDED, notes=(f"The change is unknown, as {why}.",))
        return replace(comparison, verdict=RECORDED, accepted=comparison.verdict)

    def _judged_again(
        self, recorded: Comparison, accepted: str, tolerances: Tolerances
    ) -> Comparison:
        stats = self._subject.today.stats
        limits = {}
        for name, limit in tolerances.limits_of(stats).items():
            if name in recorded.metrics and limit.is_named and not recorded.identical:
                limits[name] = limit
        judged = replace(recorded, verdict=accepted)
        if limits:
            judged = with_metrics_judged(judged, limits)
        judged = with_scores_judged(judged, stats, tolerances)
        return replace(judged, verdict=RECORDED, accepted=judged.verdict)

    def _stage_file(self, recorded: Comparison) -> None:
        if self._is_up_to_date(recorded):
            self._files.staged.pop(self._subject.stored.path, None)
            self._stage_late_reason()
            return
        root = self._project.settings.root
        if self._to_write is None:
            self._to_write = self._subject.today
            if self._to_write.reference:
                self._to_write, self.details = split(self._to_write, root)
                self._project.store.keep(self.details)
        creep = self._creep(recorded)
        self.accepted = self._worth_telling(recorded, creep)
        stored = self._subject.stored
        earlier = self._old.accepted if self._old else None
        if self.accepted and earlier and self._project.review.is_uncommitted(stored.path, earlier):
            self.accepted = one_after_the_other(earlier, self.accepted)
        if self.accepted:
            baseline = replace(self._to_write, accepted=self.accepted)
        else:
            baseline = replace(self._to_write, accepted=earlier, creep=creep)
        self._files.staged[stored.path] = StagedFile(
            baseline.key, stored.folder, baseline.to_text(root)
        )

    def _stage_late_reason(self) -> None:
        """Give this run's reason to a change that the branch has accepted without one."""
        old = self._old
        reason = self._project.settings.reason
        if not (reason and old and old.accepted) or old.accepted.reason:
            return
        stored = self._subject.stored
        if self._project.review.accepted_in(stored.path, old.accepted):
            self.accepted = structs.replace(old.accepted, reason=reason)
            text = replace(old, accepted=self.accepted).to_text(self._project.settings.root)
            self._files.staged[stored.path] = StagedFile(old.key, stored.folder, text)

    def _is_up_to_date(self, recorded: Comparison) -> bool:
        old = self._old
        today = self._subject.today
        if old is None or old.is_outdated or self._failed_outputs:
            return False
        if (old.key, old.file, old.software) != (today.key, today.file, today.software):
            return False
        if old.reference is None or today.reference is None:
            return self._figures_of(old) == self._figures_of(today)
        return (
            recorded.identical
            and recorded.accepted == UNCHANGED
            and _without_credentials(old.reference) == _without_credentials(today.reference)
            and old.placement == placement_of(today.stats.ops)
            and old.stats.metrics.keys() == today.stats.metrics.keys()
            and all(
                _has_score(old, *score) for score in self._subject.candidate.profile.scores.items()
            )
            and not has_damaged_details(old, self._project.store)
        )

    def _figures_of(self, baseline: Baseline) -> str:
        bare = replace(baseline, commit=None, dirty=False, accepted=None, creep=None)
        return bare.to_text(self._project.settings.root)

    def _creep(self, recorded: Comparison) -> Creep | None:
        """Add this update's change to the small ones since the last that was worth telling."""
        earlier = self._old.creep if self._old else None
        total = recorded.total
        if not (recorded.paired and total and total.change and total.interval):
            return earlier
        earlier = earlier or Creep(0.0, 0.0)
        return Creep(
            change=round((1 + earlier.change) * (1 + total.change) - 1, 4),
            margin=round(math.hypot(earlier.margin, total.interval[1] - total.change), 4),
        )

    def _worth_telling(self, recorded: Comparison, creep: Creep | None) -> Accepted | None:
        reason = self._project.settings.reason
        verdict = recorded.accepted or ""
        if not (verdict or recorded.notes):
            # It is the test's first baseline.
            return None
        accepted = accepted_change(recorded, verdict, reason)
        accepted = structs.replace(accepted, outputs=self._failed_outputs)
        tolerance = self._tolerances.total
        looks_slower = (accepted.change or 0) > tolerance or bool(recorded.unclear_layers)
        may_be_slower = recorded.has_drifted or looks_slower
        if (
            not verdict
            or verdict in (REGRESSED, IMPROVED)
            or (verdict == INCONCLUSIVE and may_be_slower)
        ):
            return accepted
        if creep and creep.change > max(tolerance, creep.margin):
            summary = f"The total has grown by {creep.change:.1%} over several small updates."
            return structs.replace(
                accepted, verdict=REGRESSED, summary=summary, change=creep.change
            )
        return accepted if reason or self._failed_outputs else None


def _has_score(baseline: Baseline, metric: Metric, value: float) -> bool:
    stored = baseline.stats.values_of(metric)
    return stored is not None and stored[0] == significant(value)


def _without_credentials(reference: Reference) -> Reference:
    """Drop the fingerprints. In a run that is identical, only those of credentials can differ."""
    models = {name: _without_credentials(model) for name, model in reference.models.items()}
    return structs.replace(
        reference,
        fingerprints=dict.fromkeys(reference.fingerprints),
        models=models,
        beside=tuple(map(_without_credentials, reference.beside)),
    )
