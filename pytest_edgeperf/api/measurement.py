"""The object that `profile()`, `load()` and `read_trace()` return."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.part import Part
from pytest_edgeperf.api.selection import Distribution
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, REGRESSED, ComparedWith, Comparison
from pytest_edgeperf.compare.judge import check_comparable, check_target, identical, judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.outputs import Closeness
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.contract.loading import Traces, load_traces
from pytest_edgeperf.contract.registry import PathLike, Registry
from pytest_edgeperf.defaults import LOCAL
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning, suggest
from pytest_edgeperf.executors.base import Executor, HostExecutor
from pytest_edgeperf.profile.budget import Budget, Outcome
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.op import OPERATOR_CALL
from pytest_edgeperf.profile.profile import CUT_SHORT, Window
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.selector import Globs, as_globs, named_by
from pytest_edgeperf.profile.subjects import WholeModel
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.profile.table import costliest, printable, slowest
from pytest_edgeperf.regression.entry import BaselineEntry
from pytest_edgeperf.regression.outputs import Other, check_errors, measure_errors, warn_of_nan
from pytest_edgeperf.regression.same_inputs import NO_OUTPUTS, with_outputs
from pytest_edgeperf.schedule.pairing import Side, pair

if TYPE_CHECKING:
    import pandas as pd


class Measurement(Part):
    """A profile, with the checks on it and the means to measure it again."""

    def __init__(
        self,
        checks: Checks,
        executor: Executor | None = None,
        strict: bool = False,
        clock: str | None = None,
    ) -> None:
        super().__init__(checks, None)
        self._executor = executor
        self._strict = strict
        self._clock = clock
        self.runtime = self._profile.runtime
        self.unit = self._profile.unit
        self.phases = tuple(self._profile.phases)
        self.health = self._profile.health
        self.incidents = self._profile.incidents
        self.notes = self._profile.remarks
        for text in [CUT_SHORT] * self._profile.cut_short + list(self._profile.contradictions):
            warnings.warn(printable(text), EdgeperfWarning, stacklevel=3)

    def __getattr__(self, name: str) -> Distribution:
        """Each metric, such as `total` or `load_time`."""
        for metric in BUILT_IN_METRICS.values():
            if metric.name == name:
                return Distribution(WholeModel(metric), self._checks)
        known = [key for key in dir(self) if not key.startswith("_")]
        raise AttributeError(f"a profile has no {name}. {suggest(name, known)}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *BUILT_IN_METRICS]

    def __repr__(self) -> str:
        return f"<profile of {len(self.ops)} {self.runtime} ops on {self._checks.board}>"

    @property
    def outputs(self) -> list[NDArray[Any]]:
        """What the model returned for its first set of inputs."""
        if self._profile.outputs is None:
            raise CheckFailed(NO_OUTPUTS)
        return [array.copy() for array in self._profile.outputs]

    @property
    def timeline(self) -> list[Window]:
        """The latency, the clock and the temperature through a sustained run."""
        if not self._profile.timeline:
            raise CheckFailed('there is no timeline: pass duration="10 min" to profile()')
        return list(self._profile.timeline)

    @property
    def native(self) -> NativeProfile:
        """The native call stacks of the inference."""
        if self._profile.native is None:
            raise CheckFailed("there is no native call profile: pass native=True to profile()")
        return self._profile.native

    def checks(self) -> AbstractContextManager[None]:
        """Gather the misses of a block, and fail with all of them at its end."""
        return self._checks.gathering()

    def phase(self, name: str) -> Part:
        """One part of an iteration, such as "decode"."""
        return Part(self._checks, str(name))

    def assert_delegated(self, allow: Globs = None) -> None:
        """Fail if an op ran outside a delegate, unless its name, category or layer is allowed."""
        with self._checks.checking():
            self._profile.check_whole()
            self._profile.check_has_ops()
            if self._profile.left_out and all(op.kind != OPERATOR_CALL for op in self.ops):
                raise CheckFailed(f"this trace leaves out {self._profile.left_out}")
            if all(op.kind == OPERATOR_CALL for op in self.ops):
                raise CheckFailed(f"no delegate ran any part of the model on {self._checks.board}")
            allowed = (*as_globs(allow), "bookkeeping")
            strays = [
                op for op in self.ops if op.kind == OPERATOR_CALL and not named_by(allowed, op)
            ]
            none = Budget("max_count", Quantity(0, "ops"))
            found = Quantity(len(strays), "ops")
            self._checks.outcomes.append(Outcome("CPU fallbacks", none, found, costliest(strays)))
            if strays:
                raise CheckFailed(
                    f"{len(strays)} of the model's ops fell back to the CPU on {self._checks.board}"
                    f"\n\n{slowest(self._profile, strays, 10, descend=False)}\n\n"
                    "  If that is intended, name the op or layer in allow=[...]."
                )

    def compare(
        self,
        against: "Measurement | None" = None,
        *,
        tolerance: str = "5%",
        op_tolerance: str | None = "10%",
        drift: str | None = None,
        metrics: Mapping[str, str] | None = None,
    ) -> Comparison:
        """Compare with another profile, or by default with this test's baseline."""
        tolerances = Tolerances.parse(tolerance, op_tolerance, drift, metrics)
        for metric in tolerances.check_names(self._profile.metrics):
            WholeModel(metric).find(self._profile)
        other: Callable[[], Other]
        if against is not None:
            comparison = self._against(_checked(against), tolerances)
            comparison, other = replace(comparison, compared_with=against._named()), against._side
        else:
            baseline = self._own_baseline()
            compare = baseline.stage if baseline.updating else baseline.comparer.compare
            comparison, other = compare(tolerances), baseline.comparer.reference
        self._checks.comparisons.append(comparison)
        if not comparison.identical:
            warn_of_nan(self._profile, self._executor, other)
        return comparison

    def assert_no_regression(
        self,
        against: "Measurement | None" = None,
        *,
        tolerance: str = "5%",
        op_tolerance: str | None = "10%",
        drift: str | None = None,
        metrics: Mapping[str, str] | None = None,
    ) -> None:
        """Fail on `regressed`; warn of `inconclusive`, or fail under --edgeperf-strict."""
        with self._checks.checking():
            comparison = self.compare(
                against,
                tolerance=tolerance,
                op_tolerance=op_tolerance,
                drift=drift,
                metrics=metrics,
            )
            if comparison.verdict == REGRESSED:
                baseline = None if against else self._checks.baseline
                advice = baseline.advice if baseline else ""
                raise CheckFailed(explain(comparison, self._checks.board, advice))
            if comparison.verdict == INCONCLUSIVE:
                text = explain(comparison, self._checks.board)
                if self._strict:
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
        """Fail unless the baseline's model, or another profile's, agrees on these inputs."""
        with self._checks.checking():
            limits = Closeness.parse(min_snr, rtol, atol)
            with_outputs(self._executor)
            if against is not None:
                other, ending = _checked(against)._side(), [str(against._named())]
            elif (baseline := self._own_baseline()).updating:
                baseline.stage(Tolerances())
                warn_of_nan(self._profile, self._executor, baseline.comparer.reference)
                return
            elif reference := baseline.comparer.outputs_reference():
                other, ending = reference, [str(baseline.comparer.compared_with), baseline.advice]
            else:
                return
            errors = measure_errors(other, self._executor, limits)
            self._checks.output_errors += errors
            check_errors(errors, self._checks.board, ending)

    def to_dataframe(self) -> "pd.DataFrame":
        """One row for each op, with the columns of `edgeperf show --json`."""
        import pandas as pd

        return pd.DataFrame(ProfileSummary.of(self._profile).to_json()["ops"])

    def _own_baseline(self) -> BaselineEntry:
        if (baseline := self._checks.baseline) is None:
            raise CheckFailed("baselines belong to tests: outside one, pass against=")
        if not baseline.claim():
            raise CheckFailed("two profiles in this test would share a baseline: give each a name=")
        return baseline

    def _side(self) -> Other:
        return self._executor, self._profile.inputs

    def _against(self, other: "Measurement", tolerances: Tolerances) -> Comparison:
        before, after = RoundStats.of(other._profile), RoundStats.of(self._profile)
        check_comparable(before, after)
        check_target(other._profile.software, self._profile.software)
        theirs, ours = other._executor, self._executor
        if theirs is None or ours is None or (isinstance(ours, HostExecutor) and after.exact):
            return judge(before, after, tolerances, paired=False)
        alike = theirs.board is ours.board and other._clock == self._clock
        if alike and theirs.request.runs_like(ours.request):
            return identical(after)
        sides = Side(theirs, before, clock=other._clock), Side(ours, after, clock=self._clock)
        return pair(*sides, tolerances, self._profile.iterations)[0]

    def _named(self) -> ComparedWith:
        model = self._executor.request.model if self._executor else None
        return ComparedWith(
            source="another profile",
            model=model.name if model else self._checks.model,
            sha256=model.sha256 if model else None,
        )


def _checked(against: object) -> Measurement:
    if not isinstance(against, Measurement):
        raise CheckFailed("against= takes another profile, from profile() or load()")
    return against


def read_trace(
    trace: Traces,
    *,
    name: str | None = None,
    model: PathLike | None = None,
    method: str | None = None,
    warmup: int = 0,
    unit: str | None = None,
    clock: str | None = None,
    runner: PathLike | None = None,
    **own: Any,
) -> Measurement:
    """Read a trace that was captured elsewhere, or several as the rounds of one profile."""
    given = {"model": model, "method": method, "warmup": warmup, "unit": unit, "clock": clock}
    profile = load_traces(Registry(), Path(), trace, given | {"runner": runner, **own})
    return Measurement(Checks(profile, LOCAL, name))
