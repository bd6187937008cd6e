"""The object that `profile()`, `load()` and `read_trace()` return."""

import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.figures import Figures
from pytest_edgeperf.api.placement import check_delegated
from pytest_edgeperf.api.scores import record
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, REGRESSED, Comparison
from pytest_edgeperf.compare.doubt import is_no_verdict
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.outputs import Closeness
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning, UsageError
from pytest_edgeperf.profile.metric import Direction
from pytest_edgeperf.profile.profile import CUT_SHORT
from pytest_edgeperf.profile.selector import Globs
from pytest_edgeperf.profile.subjects import WholeModel
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.profile.units import POINTS
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.direct import compare_directly, described
from pytest_edgeperf.regression.entry import BaselineEntry
from pytest_edgeperf.regression.outputs import OtherModel, check_errors, measure_errors
from pytest_edgeperf.regression.same_inputs import outputs_of
from pytest_edgeperf.request.request import Request


class Measurement(Figures):
    """A profile, with the checks on it and the means to measure it again."""

    def __init__(self, checks: Checks) -> None:
        super().__init__(checks, None)
        self._candidate = checks.candidate
        doubts = list(self._profile.contradictions)
        if self._profile.cut_short:
            doubts.insert(0, CUT_SHORT)
        for text in doubts:
            warnings.warn(printable(text), EdgeperfWarning, stacklevel=3)

    def __repr__(self) -> str:
        return f"<profile of {len(self.ops)} {self.runtime} ops on {self._checks.board}>"

    def checks(self) -> AbstractContextManager[None]:
        """Gather the misses of a `with` block, and fail with all of them at its end."""
        return self._checks.gathering()

    def record(
        self, name: str, value: float, *, unit: str = POINTS, better: Direction | None = None
    ) -> None:
        """Add a score that the test has worked out. From then on it is a metric like any other.

        Args:
            name: A Python name, such as "wer" or "top1".
            value: The score, usually made from `sample_outputs`.
            unit: Such as "%" or "dB". Without one, limits on it are plain numbers.
            better: Whether "lower" or "higher" scores are better. It has to be given.
        """
        record(self._checks, name, value, unit, better)

    def assert_delegated(self, allow: Globs = None) -> None:
        """Fail if there was no delegate, or if an op ran outside one.

        Args:
            allow: Globs for the names, categories or layers of the ops that may run on the CPU.
        """
        with self._checks.checking():
            check_delegated(self._checks, allow)

    def compare(
        self,
        against: "Measurement | None" = None,
        *,
        tolerance: str = "5%",
        op_tolerance: str | None = "10%",
        drift: str | None = None,
        metrics: Mapping[str, str | None] | None = None,
        time_limit: str | None = None,
    ) -> Comparison:
        """Compare with this test's baseline or with another profile, and return the verdict.

        Args:
            against: The other profile. By default it is the baseline.
            tolerance: How much slower the total or a phase may get.
            op_tolerance: How much slower an op may get. With None, no layer decides the verdict.
            drift: How much the board's speed varies between sittings, for a side that cannot be
                run again. By default it is "22%".
            metrics: How much worse other metrics may get, as in {"peak_memory": "10%"}. None
                switches a metric's default tolerance off. For a score, "0.5 points" is absolute.
            time_limit: How long the pairs may take, such as "30 s". By default that is the setting
                of this name, or else a time that grows with the model's.
        """
        if time_limit is None:
            time_limit = self._checks.time_limit
        tolerances = Tolerances.parse(tolerance, op_tolerance, drift, metrics, time_limit)
        for metric in tolerances.check_names(self._checks.added_metrics):
            # This fails if the profile lacks it, before any pair is run.
            WholeModel(metric).find(self._profile)
        if against is None:
            comparison = self._own_baseline().compare(tolerances)
        else:
            comparison = compare_directly(candidate_of(against), self._candidate, tolerances)
        self._checks.comparisons.append(comparison)
        self._checks.catch_up()
        return comparison

    def assert_no_regression(
        self,
        against: "Measurement | None" = None,
        *,
        tolerance: str = "5%",
        op_tolerance: str | None = "10%",
        drift: str | None = None,
        metrics: Mapping[str, str | None] | None = None,
        time_limit: str | None = None,
    ) -> None:
        """Fail if the model has regressed, or if that could not be decided.

        Args:
            against: The profile to compare with. By default it is this test's baseline.
            tolerance: How much slower the total or a phase may get.
            op_tolerance: How much slower an op may get. With None, no layer decides the verdict.
            drift: How much the board's speed varies between sittings, for a side that cannot be
                run again. By default it is "22%".
            metrics: How much worse other metrics may get, as in {"peak_memory": "10%"}. None
                switches a metric's default tolerance off. For a score, "0.5 points" is absolute.
            time_limit: How long the pairs may take, such as "30 s". By default that is the setting
                of this name, or else a time that grows with the model's.
        """
        checks = self._checks
        with checks.checking():
            comparison = self.compare(
                against,
                tolerance=tolerance,
                op_tolerance=op_tolerance,
                drift=drift,
                metrics=metrics,
                time_limit=time_limit,
            )
            has_drifted = comparison.verdict == INCONCLUSIVE and comparison.has_drifted
            if comparison.verdict == REGRESSED or has_drifted:
                advice = checks.baseline.advice if checks.baseline and against is None else ""
                raise CheckFailed(explain(comparison, checks.board, advice))
            if comparison.verdict == INCONCLUSIVE:
                text = explain(comparison, checks.board)
                tolerances = Tolerances.parse(tolerance, op_tolerance, drift, metrics)
                fails = is_no_verdict(comparison, tolerances) and not checks.allows_inconclusive
                if fails or checks.strict:
                    raise CheckFailed(text)
                warnings.warn(text, EdgeperfWarning, stacklevel=2)

    def assert_outputs_close(
        self,
        against: "Measurement | None" = None,
        *,
        min_snr: str | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> None:
        """Fail unless another model gives nearly the same outputs for this profile's inputs.

        With no limit at all, `rtol` is 1e-4 and `atol` is 1e-5.

        Args:
            against: The profile of the other model. By default it is the baseline's model.
            min_snr: The least ratio of signal to noise in each output, such as "30 dB".
            rtol: How far each element may be off, as a part of its expected value.
            atol: How far each element may be off besides.
        """
        with self._checks.checking():
            limits = Closeness.parse(min_snr, rtol, atol)
            # This fails for a trace or a runner, whatever the other side is.
            outputs_of(self._candidate.executor)
            if against is not None:
                other = candidate_of(against)
                errors = measure_errors(self._candidate, OtherModel.of(other), limits)
                self._checks.output_errors += errors
                check_errors(errors, self._checks.board, [str(described(other))])
                return
            baseline = self._own_baseline()
            errors, are_accepted = baseline.compare_outputs(limits)
            self._checks.output_errors += errors
            if errors and not are_accepted:
                ending = [str(baseline.subject.stored.described), baseline.advice]
                check_errors(errors, self._checks.board, ending)

    def _own_baseline(self) -> BaselineEntry:
        baseline = self._checks.baseline
        if baseline is None:
            raise CheckFailed("baselines belong to tests: outside one, pass against=")
        if not baseline.claim():
            raise CheckFailed("two profiles in this test would share a baseline: give each a name=")
        return baseline


def neighbours_of(profiles: object, board: Board) -> tuple[Request, ...]:
    """Return what is to run for the profiles that a user passed as `beside`."""
    listed = profiles if isinstance(profiles, list | tuple) else [profiles]
    requests = []
    for profile in listed:
        executor = profile._candidate.executor if isinstance(profile, Measurement) else None
        if executor is None or executor.turns is None:
            raise UsageError(
                "beside= takes a list of profiles that ran in the board's Python, from profile(), "
                "generate() or scenario()"
            )
        if executor.board is not board:
            raise UsageError(f"beside= has a profile from {executor.board.name}, not {board.name}")
        requests.append(candidate_of(profile).request.as_neighbour())
    return tuple(requests)


def candidate_of(profile: object) -> Candidate:
    """Return what is behind a profile that a user passed in."""
    if not isinstance(profile, Measurement):
        raise CheckFailed("against= takes another profile, from profile() or load()")
    return profile._candidate
