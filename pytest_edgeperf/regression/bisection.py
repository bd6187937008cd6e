"""Finds the commit at which a model got slower."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pytest_edgeperf.baselines.commits import NoModel
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison, Finding
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.direct import compare_directly

# A commit that brings less than this part of the slowdown is one of several steps.
_MOST_OF_IT = 0.75
# A range of commits that brings more than this part holds another of those steps.
_ANOTHER_STEP = (1 - _MOST_OF_IT) / 2


@dataclass(frozen=True)
class Step:
    """One comparison. Its change is of what got slower from the good commit to the bad one."""

    before: str
    after: str
    verdict: str
    change: float | None


@dataclass
class Bisection:
    #: From the good commit to the bad one.
    end_to_end: Comparison
    #: None unless that regressed.
    commit: str | None = None
    #: Against the last commit before it that gave a model.
    comparison: Comparison | None = None
    #: That commit, and those just before it that gave no model, any of which may be the cause.
    candidates: Sequence[str] = ()
    #: Where the rest of the slowdown came in, if it came in several steps.
    other_steps: Sequence[Step] = ()
    steps: list[Step] = field(default_factory=list)
    #: By commit, why it gave no model.
    skipped: dict[str, str] = field(default_factory=dict)


class Bisector:
    def __init__(
        self,
        commits: Sequence[str],
        measure: Callable[[str], Candidate],
        tolerances: Tolerances,
        report: Callable[[Step], None],
    ) -> None:
        """Prepare a search.

        Args:
            commits: From the good one to the bad one.
            measure: Profiles a commit's model, or raises NoModel.
            tolerances: What counts as a regression.
            report: Is told of each comparison as it ends.
        """
        self._commits = commits
        self._good = commits[0]
        self._bad = commits[-1]
        self._measure = measure
        self._tolerances = tolerances
        self._report = report
        self._measured: dict[str, Candidate] = {}
        self._steps: list[Step] = []
        self._skipped: dict[str, str] = {}
        #: What got slower from end to end, if it is the total or a phase, and not only a layer.
        self._slowdown: Finding | None = None
        #: By commit, the change of that from the good commit.
        self._changes = {self._good: 0.0}

    def run(self) -> Bisection:
        for commit, role in ((self._good, "good"), (self._bad, "bad")):
            try:
                self._measured[commit] = self._measure(commit)
            except NoModel as why:
                raise UsageError(
                    f"the {role} commit, {commit[:12]}, gives no model: {why}"
                ) from None
        end_to_end = self._compare(self._good, self._bad, self._tolerances)
        if end_to_end.verdict != REGRESSED:
            return Bisection(end_to_end, steps=self._steps)
        self._slowdown = _slower_total_or_phase(end_to_end)
        self._changes[self._bad] = self._slowdown.change or 0 if self._slowdown else 0

        last_fast, first_slow = self._search()
        if self._are_alike(last_fast, self._good) and self._are_alike(first_slow, self._bad):
            comparison = end_to_end
        elif self._slowdown:
            finer = replace(self._tolerances, total=self._changes[self._bad] / 4)
            comparison = self._compare(last_fast, first_slow, finer)
        else:
            comparison = self._compare(last_fast, first_slow, self._tolerances)
        after_last_fast = self._commits.index(last_fast) + 1
        return Bisection(
            end_to_end,
            commit=first_slow,
            comparison=comparison,
            candidates=self._commits[after_last_fast : self._commits.index(first_slow) + 1],
            other_steps=self._other_steps(last_fast, first_slow, comparison),
            steps=self._steps,
            skipped=self._skipped,
        )

    def _search(self) -> tuple[str, str]:
        """Halve the commits until only the last fast one and the first slow one are left."""
        remaining = list(self._commits)
        while len(remaining) > 2:
            middle = len(remaining) // 2
            commit = remaining[middle]
            try:
                self._measured[commit] = self._measure(commit)
            except NoModel as why:
                self._skipped[commit] = str(why)
                del remaining[middle]
                continue
            if self._is_slow(commit, fast=remaining[0], slow=remaining[-1]):
                remaining = remaining[: middle + 1]
            else:
                remaining = remaining[middle:]
        return remaining[0], remaining[1]

    def _is_slow(self, commit: str, fast: str, slow: str) -> bool:
        """Tell whether a commit has the slowdown. Of a total or a phase, half of it is enough."""
        for known in (fast, slow):
            if self._are_alike(commit, known):
                self._changes[commit] = self._changes[known]
                return known == slow
        if self._slowdown is None:
            self._changes[commit] = 0
            return self._compare(self._good, commit, self._tolerances).verdict == REGRESSED
        half = self._changes[self._bad] / 2
        self._compare(self._good, commit, replace(self._tolerances, total=half, op=None))
        self._changes[commit] = self._steps[-1].change or 0
        return self._changes[commit] > half

    def _other_steps(self, last_fast: str, first_slow: str, comparison: Comparison) -> list[Step]:
        """List the ranges that hold the rest, if the commit found is surely only a part."""
        slowdown = self._changes[self._bad]
        step = self._followed_figure(comparison)
        if not slowdown or step is None:
            return []
        at_most = step.interval[1] if step.interval else 0
        if (step.change or 0) >= _MOST_OF_IT * slowdown or at_most >= slowdown:
            return []
        earlier = self._changes[last_fast]
        later = (1 + slowdown) / (1 + self._changes[first_slow]) - 1
        steps = []
        if earlier > _ANOTHER_STEP * slowdown:
            steps.append(Step(self._good, last_fast, REGRESSED, earlier))
        if later > _ANOTHER_STEP * slowdown:
            steps.append(Step(first_slow, self._bad, REGRESSED, later))
        return steps

    def _are_alike(self, first: str, second: str) -> bool:
        return self._measured[first].runs_like(self._measured[second])

    def _followed_figure(self, comparison: Comparison) -> Finding | None:
        """Return the change of the phase that got slower from end to end, or else of the total."""
        phase = self._slowdown.phase if self._slowdown else None
        return comparison.phases.get(phase or "", comparison.total)

    def _compare(self, before: str, after: str, tolerances: Tolerances) -> Comparison:
        comparison = compare_directly(self._measured[before], self._measured[after], tolerances)
        figure = self._followed_figure(comparison)
        step = Step(before, after, comparison.verdict, figure.change if figure else None)
        self._steps.append(step)
        self._report(step)
        return comparison


def _slower_total_or_phase(comparison: Comparison) -> Finding | None:
    for finding in comparison.findings:
        if finding.type == "slower" and not finding.op and not finding.statistic:
            return finding
    return None
