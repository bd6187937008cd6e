"""The object that `profile()`, `load()` and `read_trace()` return."""

import functools
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pytest_edgeperf.capture.job import Job
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, REGRESSED, Comparison
from pytest_edgeperf.compare.estimates import with_estimates
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.compare.judge import Tolerances, check_comparable, check_target, judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning
from pytest_edgeperf.experiment.ledger import Ledger
from pytest_edgeperf.experiment.loading import Loading, Traces
from pytest_edgeperf.experiment.pairing import compare_live
from pytest_edgeperf.experiment.registry import PathLike, Registry
from pytest_edgeperf.experiment.selection import Measure, Pick, Query, Selection
from pytest_edgeperf.experiment.yardstick import Yardstick
from pytest_edgeperf.profile.budget import Budget, Outcome
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.op import OPERATOR_CALL, Op
from pytest_edgeperf.profile.profile import CUT_SHORT, Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.selector import Globs, Selector, as_globs, named_by
from pytest_edgeperf.profile.table import costliest, slowest
from pytest_edgeperf.settings import LOCAL

if TYPE_CHECKING:
    import pandas as pd


class Experiment:
    """A profile, with the checks on it and the means to measure it again."""

    def __init__(
        self,
        ledger: Ledger,
        job: Job | None = None,
        yardstick: Yardstick | None = None,
        strict: bool = False,
    ) -> None:
        self._ledger = ledger
        self._profile = ledger.profile
        self._job = job
        self._yardstick = yardstick
        self._strict = strict
        self.runtime = self._profile.runtime
        self.unit = self._profile.unit
        self.ops = self._profile.ops
        self.health = self._profile.health
        self.incidents = self._profile.incidents
        self.notes = self._profile.remarks
        self.total = self._measure("total", self.unit)
        self.load_time = self._measure("load_time", self.unit)
        self.first_inference = self._measure("first_inference", self.unit)
        self.peak_memory = self._measure("peak_memory", "bytes")
        if self._profile.cut_short:
            warnings.warn(CUT_SHORT, EdgeperfWarning, stacklevel=3)

    def __repr__(self) -> str:
        return f"<profile of {len(self.ops)} {self.runtime} ops on {self._ledger.board}>"

    @property
    def outputs(self) -> list[NDArray[Any]]:
        """What the model returned for its first set of inputs."""
        if self._profile.outputs is None:
            raise CheckFailed("neither a trace file nor a runner gives the model's outputs")
        return [array.copy() for array in self._profile.outputs]

    @property
    def native(self) -> NativeProfile:
        """The native call stacks of the inference."""
        if self._profile.native is None:
            raise CheckFailed("there is no native call profile: pass native=True to profile()")
        return self._profile.native

    def checks(self) -> AbstractContextManager[None]:
        """Gather the misses of a block, and fail with all of them at its end."""
        return self._ledger.gathering()

    def select(
        self,
        kind: Globs = None,
        *,
        op: Globs = None,
        category: Globs = None,
        layer: Globs = None,
        delegate: Globs = None,
        source: Globs = None,
        exclude: Globs = None,
        partial: bool = False,
    ) -> Selection:
        """The ops that fit every condition. Each is a case-insensitive glob, or a list of them."""
        selector = Selector(*map(as_globs, (kind, op, category, layer, delegate, source, exclude)))
        with self._ledger.checking():
            selector.apply(self._profile)
        return Selection(Query(selector, partial), self._ledger, self._witness)

    def assert_delegated(self, allow: Globs = None) -> None:
        """Fail if an op ran outside a delegate, unless its name, category or layer is allowed."""
        with self._ledger.checking():
            self._profile.check_whole()
            if self._profile.left_out and all(op.kind != OPERATOR_CALL for op in self.ops):
                raise CheckFailed(f"this trace leaves out {self._profile.left_out}")
            if all(op.kind == OPERATOR_CALL for op in self.ops):
                raise CheckFailed(f"no delegate ran any part of the model on {self._ledger.board}")
            allowed = (*as_globs(allow), "bookkeeping")
            strays = [
                op for op in self.ops if op.kind == OPERATOR_CALL and not named_by(allowed, op)
            ]
            none = Budget("max_count", Quantity(0, "ops"))
            found = Quantity(len(strays), "ops")
            self._ledger.outcomes.append(Outcome("CPU fallbacks", none, found, costliest(strays)))
            if strays:
                raise CheckFailed(
                    f"{len(strays)} of the model's ops fell back to the CPU on {self._ledger.board}"
                    f"\n\n{slowest(self._profile, strays, 10, descend=False)}\n\n"
                    "  If that is intended, name the op or layer in allow=[...]."
                )

    def compare(
        self,
        against: "Experiment | None" = None,
        *,
        tolerance: str = "5%",
        op_tolerance: str = "10%",
    ) -> Comparison:
        """Compare with another profile, or by default with this test's baseline."""
        tolerances = Tolerances.parse(tolerance, op_tolerance)
        if against is not None:
            comparison = self._against(against, tolerances)
        elif self._yardstick:
            comparison = self._yardstick.compare(tolerances)
        else:
            raise CheckFailed("baselines belong to tests: outside one, pass against=")
        self._ledger.comparisons.append(comparison)
        return comparison

    def assert_no_regression(
        self,
        against: "Experiment | None" = None,
        *,
        tolerance: str = "5%",
        op_tolerance: str = "10%",
    ) -> None:
        """Fail on `regressed`; warn of `inconclusive`, or fail under --edgeperf-strict."""
        with self._ledger.checking():
            comparison = self.compare(against, tolerance=tolerance, op_tolerance=op_tolerance)
            if comparison.verdict == REGRESSED:
                advice = self._yardstick.advice if self._yardstick and not against else ""
                raise CheckFailed(explain(comparison, self._ledger.board, advice))
            if comparison.verdict == INCONCLUSIVE:
                text = explain(comparison, self._ledger.board)
                if self._strict:
                    raise CheckFailed(text)
                warnings.warn(text, EdgeperfWarning, stacklevel=2)

    def to_dataframe(self) -> "pd.DataFrame":
        """One row for each op, with the columns of `edgeperf show --json`."""
        import pandas as pd

        return pd.DataFrame(self._profile.to_json()["ops"])

    def _measure(self, name: str, unit: str) -> Measure:
        def pick(profile: Profile) -> tuple[Samples, Sequence[Op] | None]:
            if (samples := getattr(profile, name)) is None:
                why = " ".join(profile.remarks)
                raise CheckFailed(f"this trace does not hold the {name}. {why}".strip())
            return samples, None

        # A baseline keeps only the times of warm inferences, so it can vouch for no others.
        witness = self._witness if name == "total" else lambda outcome, pick: None
        return Measure(name, unit, self._ledger, witness, pick)

    def _witness(self, outcome: Outcome, pick: Pick) -> None:
        if self._yardstick:
            self._yardstick.witness(outcome, pick)

    def _against(self, other: "Experiment", tolerances: Tolerances) -> Comparison:
        if not isinstance(other, Experiment):
            raise CheckFailed("against= takes another profile, from profile() or load()")
        before, after = Figures.of(other._profile), Figures.of(self._profile)
        check_comparable(before, after)
        check_target(other._profile.software, self._profile.software)
        theirs, ours = other._job, self._job
        if theirs is None or ours is None or before.exact or after.exact:
            return judge(before, after, tolerances, paired=False)
        if theirs.board is not ours.board:
            raise CheckFailed(
                f"profiles from {theirs.board.name} and {ours.board.name} cannot be paired"
            )
        old, new = (
            functools.partial(job.round, iterations=self._profile.iterations)
            for job in (theirs, ours)
        )
        return with_estimates(compare_live(ours.board, old, new, tolerances)[0], before, after)


def read_trace(
    trace: Traces,
    *,
    name: str | None = None,
    model: PathLike | None = None,
    etrecord: PathLike | None = None,
    method: str | None = None,
    warmup: int = 0,
    unit: str | None = None,
    clock: str | None = None,
    runner: PathLike | None = None,
) -> Experiment:
    """Read a trace that was captured elsewhere, or several as the rounds of one profile."""
    loading = Loading(model, etrecord, method, warmup, unit, clock, runner)
    return Experiment(Ledger(loading.read(Registry(), Path(), trace), LOCAL, name))
