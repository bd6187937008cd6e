"""The commit at which a model got slower."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.baselines.commits import NoModel
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison, Finding
from pytest_edgeperf.errors import UsageError

#: A commit that brings less than this part of the slowdown is one of several steps.
_MOST_OF_IT = 0.75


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
    whole: Comparison
    commit: str | None = None
    #: Against the last commit before it that gave a model.
    comparison: Comparison | None = None
    #: That commit, and those just before it that gave no model, any of which may be the cause.
    candidates: Sequence[str] = ()
    #: Where the rest of the slowdown came in, if it came in several steps.
    other_steps: Sequence[Step] = ()
    steps: list[Step] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


class Bisector:
    def __init__(
        self,
        commits: Sequence[str],
        measure: Callable[[str], Measurement],
        limits: tuple[str, str | None],
        told: Callable[[Step], None],
    ) -> None:
        """`measure` raises NoModel."""
        self._commits, self._measure, self._told = commits, measure, told
        self._tolerance, self._op_tolerance = limits
        self._measured: dict[str, Measurement] = {}
        self._steps: list[Step] = []
        self._phase: str | None = None

    def run(self) -> Bisection:
        good, bad = self._commits[0], self._commits[-1]
        for commit, which in (good, "good"), (bad, "bad"):
            try:
                self._measured[commit] = self._measure(commit)
            except NoModel as why:
                raise UsageError(
                    f"the {which} commit, {commit[:12]}, gives no model: {why}"
                ) from None
        found = Bisection(
            self._compare(good, bad, self._tolerance, self._op_tolerance), steps=self._steps
        )
        if found.whole.verdict != REGRESSED:
            return found
        wholes = (
            f for f in found.whole.findings if not (f.op or f.statistic) and f.type == "slower"
        )
        slower = next(wholes, None)
        self._phase = slower.phase if slower else None
        left, changes = self._search(slower, found.skipped)
        before, found.commit = left
        found.candidates = self._commits[
            self._commits.index(before) + 1 : self._commits.index(found.commit) + 1
        ]
        if self._same(before, good) and self._same(found.commit, bad):
            found.comparison = found.whole
        else:
            tolerance = _part(slower, 4) if slower else self._tolerance
            found.comparison = self._compare(before, found.commit, tolerance, self._op_tolerance)
        own = self._signal(found.comparison)
        if slower and slower.change and own and _is_part(own, slower):
            rest = {
                (good, before): changes[before],
                (found.commit, bad): (1 + slower.change) / (1 + changes[found.commit]) - 1,
            }
            found.other_steps = [
                Step(*ends, REGRESSED, change)
                for ends, change in rest.items()
                if change > (1 - _MOST_OF_IT) / 2 * slower.change
            ]
        return found

    def _search(
        self, slower: Finding | None, skipped: dict[str, str]
    ) -> tuple[tuple[str, str], dict[str, float]]:
        """The two commits around the slowdown, and each one's change from the good commit.

        Where the total or a phase got slower, the search is for where half of that was reached.
        """
        left, good = list(self._commits), self._commits[0]
        whole = slower.change or 0 if slower else 0
        changes = {good: 0.0, left[-1]: whole}
        while left[2:]:
            commit = left[middle := len(left) // 2]
            try:
                self._measured[commit] = self._measure(commit)
            except NoModel as why:
                skipped[left.pop(middle)] = str(why)
                continue
            if twin := next((end for end in (left[0], left[-1]) if self._same(commit, end)), None):
                changes[commit], slow = changes[twin], twin == left[-1]
            elif slower:
                self._compare(good, commit, _part(slower, 2), None)
                changes[commit] = self._steps[-1].change or 0
                slow = changes[commit] > whole / 2
            else:
                comparison = self._compare(good, commit, self._tolerance, self._op_tolerance)
                changes[commit], slow = 0, comparison.verdict == REGRESSED
            left = left[: middle + 1] if slow else left[middle:]
        return (left[0], left[1]), changes

    def _same(self, first: str, second: str) -> bool:
        one, other = (self._measured[commit]._executor for commit in (first, second))
        return bool(one and other and one.request.runs_like(other.request))

    def _signal(self, comparison: Comparison) -> Finding | None:
        return comparison.phases.get(self._phase or "", comparison.total)

    def _compare(
        self, before: str, after: str, tolerance: str, op_tolerance: str | None
    ) -> Comparison:
        old, new = self._measured[before], self._measured[after]
        comparison = new.compare(old, tolerance=tolerance, op_tolerance=op_tolerance)
        signal = self._signal(comparison)
        self._steps.append(
            Step(before, after, comparison.verdict, signal.change if signal else None)
        )
        self._told(self._steps[-1])
        return comparison


def _part(slower: Finding, parts: int) -> str:
    return f"{100 * (slower.change or 0) / parts:.4f}%"


def _is_part(own: Finding, whole: Finding) -> bool:
    """Whether it is surely less than the whole slowdown, and clearly so."""
    most, all_of_it = own.interval[1] if own.interval else 0, whole.change or 0
    return (own.change or 0) < _MOST_OF_IT * all_of_it and most < all_of_it
