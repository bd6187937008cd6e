"""What a reviewer needs of one result: how bad it is, which layer and line, and since when."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.compare.causes import causes_in_words
from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    LATENCY,
    NEW,
    RECORDED,
    REGRESSED,
    UNCHANGED,
)
from pytest_edgeperf.compare.message import happened, total_in_words
from pytest_edgeperf.profile.budget import AT_LEAST
from pytest_edgeperf.profile.metric import metric_title
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.reports.result import BudgetResult, Result

_ACCEPTED = "recorded slower"
#: Worst first, each with a sign that needs no colour.
SIGNS = {
    REGRESSED: "\N{BLACK UP-POINTING TRIANGLE}",
    "over budget": "\N{BLACK SQUARE}",
    "failed": "\N{BALLOT X}",
    "error": "!",
    INCONCLUSIVE: "?",
    NEW: "?",
    _ACCEPTED: "\N{BLACK UP-POINTING TRIANGLE}",
    "skipped": "-",
    IMPROVED: "\N{BLACK DOWN-POINTING TRIANGLE}",
    **dict.fromkeys((UNCHANGED, RECORDED, "passed"), "\N{CHECK MARK}"),
}
_RANKS = {status: rank for rank, status in enumerate(SIGNS)}


@dataclass(frozen=True)
class Line:
    """A line of the model's source. Its path and text are known if the project has the file."""

    where: str
    number: int
    path: str | None
    text: str | None

    @classmethod
    def of(cls, source: Source | None, result: Result) -> Self | None:
        if not source:
            return None
        if not (file := result.sources.get(source.file)):
            return cls(source.in_full, source.line, None, None)
        return cls(source.in_full, source.line, file.path, file.lines.get(str(source.line)))


@dataclass(frozen=True)
class Overview:
    result: Result
    status: str
    #: The guilty layer or op, and what became of it.
    culprit: str | None
    happened: str | None
    line: Line | None
    cause: str | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        missed = [budget for budget in result.budgets if not budget.passed]
        status = _status(result, bool(missed))
        changed = {status, result.comparison.accepted} & {REGRESSED, IMPROVED}
        blamed = [finding for finding in result.comparison.findings if finding.op and changed]
        deciding = result.comparison.decided_by
        if deciding and deciding.metric != LATENCY:
            return cls(result, status, metric_title(deciding.metric), happened(deciding), None)
        if blamed:
            line = Line.of(blamed[0].source, result)
            name, cause = name_of(blamed[0]), causes_in_words(blamed[0])
            return cls(result, status, name, happened(blamed[0]), line, cause)
        if changed and deciding and deciding.phase:
            return cls(
                result, status, deciding.phase, happened(deciding), None, causes_in_words(deciding)
            )
        if changed and deciding and deciding.cause:
            return cls(result, status, None, None, None, causes_in_words(deciding))
        if missed:
            line = Line.of(missed[0].source, result)
            return cls(result, status, missed[0].layer or missed[0].op, _overrun(missed[0]), line)
        return cls(result, status, None, None, None)

    @property
    def sign(self) -> str:
        return SIGNS[self.status]

    @property
    def bad(self) -> bool:
        return _RANKS[self.status] <= _RANKS["error"]

    @property
    def fine(self) -> bool:
        """Whether there is nothing to do about it."""
        return (
            self.status in (UNCHANGED, RECORDED, "passed")
            and self.result.comparison.accepted != IMPROVED
        )

    @property
    def also_over_budget(self) -> bool:
        return self.status == REGRESSED and not all(own.passed for own in self.result.budgets)

    @property
    def order(self) -> tuple[int, float]:
        return _RANKS[self.status], -(self.change or 0) if self.bad else 0

    @property
    def title(self) -> str:
        name = self.result.name
        return self.result.case + (f" ({name})" if name else "")

    @property
    def change(self) -> float | None:
        comparison = self.result.comparison
        return comparison.total.change if comparison.total and comparison.total_known else None

    @property
    def total(self) -> str:
        """The total in words, with its change if it was compared."""
        comparison, profile = self.result.comparison, self.result.profile
        if comparison.total:
            return total_in_words(comparison, "\N{RIGHTWARDS ARROW}")
        if profile and profile.total:
            return str(Quantity(profile.total.middle, profile.unit))
        return ""

    @property
    def since(self) -> str | None:
        trend = self.result.trend
        if self.status != REGRESSED or not trend or trend.regressed_since is None:
            return None
        first = trend.regressed_since
        run = trend.runs[first]
        if first == len(trend.runs) - 1:
            return f"new in this run{f' ({run.name})' if run.commit else ''}"
        return f"since {run.name}"

    @property
    def message(self) -> str:
        error = self.result.error
        if error:
            return f"{error.type}: {error.message}"
        own = "The test failed outside edgeperf's checks: see pytest's output."
        return self.result.failure or (own if self.result.outcome == "failed" else "")


def worst_first(results: Iterable[Result]) -> list[Overview]:
    return sorted(map(Overview.of, results), key=lambda overview: overview.order)


def counts(overviews: Sequence[Overview]) -> str:
    counts = Counter(overview.status for overview in overviews)
    both = sum(overview.also_over_budget for overview in overviews)
    more = {REGRESSED: f" ({both} also over budget)" * bool(both)}
    parts = (f"{count} {status}{more.get(status, '')}" for status, count in counts.items())
    return ", ".join(parts) or "nothing was measured"


def against_limit(budget: BudgetResult) -> str:
    measured, limit = Quantity(budget.measured, budget.unit), Quantity(budget.limit, budget.unit)
    if budget.unit == "ops":
        return f"{measured.value:.0f}, limit {limit.value:.0f}"
    return f"{measured}, limit {limit}"


def headroom_in_words(budget: BudgetResult) -> str:
    missed = "under" if budget.statistic == AT_LEAST else "over"
    return f"{abs(budget.headroom or 0):.0%} {'headroom' if budget.passed else missed}"


def _overrun(budget: BudgetResult) -> str:
    return f"{budget.subject}: {budget.statistic} {against_limit(budget)}"


def _status(result: Result, missed: bool) -> str:
    if result.verdict == REGRESSED:
        return REGRESSED
    if missed:
        return "over budget"
    if result.error:
        return "error"
    if result.outcome in ("failed", "skipped"):
        return result.outcome
    return _ACCEPTED if result.comparison.accepted == REGRESSED else result.verdict or "passed"
