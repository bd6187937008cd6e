"""What a reviewer needs of one result: how bad it is, which layer and line, and since when."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from pytest_edgeperf.baselines.steps import blamed_finding, figure_of
from pytest_edgeperf.compare.causes import causes_in_words
from pytest_edgeperf.compare.comparison import LATENCY, REGRESSED
from pytest_edgeperf.compare.message import metric_in_words, total_in_words
from pytest_edgeperf.compare.op_table import happened
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.reports.budgets import miss_in_words, worst_miss
from pytest_edgeperf.reports.history import since_in_words
from pytest_edgeperf.reports.result import Result
from pytest_edgeperf.reports.status import ERROR, FAILED, RANKS, SIGNS, status_of


@dataclass(frozen=True)
class Line:
    """A line of the model's source. Its path and text are known if the project has the file."""

    #: As it is shown, such as "net.py:41".
    where: str
    number: int
    #: From the top of the repository.
    path: str | None = None
    text: str | None = None

    @classmethod
    def of(cls, source: Source | None, result: Result) -> Self | None:
        """Look a source up among the files that a result quotes."""
        if source is None:
            return None
        file = result.sources.get(source.file)
        if file is None:
            return cls(source.in_full, source.line)
        return cls(source.in_full, source.line, file.path, file.lines.get(str(source.line)))


@dataclass(frozen=True)
class Overview:
    """A result with its status, and what is to blame for that."""

    result: Result
    #: A key of SIGNS.
    status: str
    #: The guilty layer, op, phase or metric, and what became of it.
    culprit: str | None = None
    happened: str | None = None
    line: Line | None = None
    #: What differs between the two sides, in words.
    cause: str | None = None
    #: Whether `happened` is a missed budget. The culprit is then only the largest part of it.
    is_budget: bool = False

    @classmethod
    def of(cls, result: Result) -> Self:
        """Blame the first that there is of: a metric, a layer, a phase, the setup and a budget."""
        status = status_of(result)
        comparison = result.comparison
        if comparison.broken_outputs and comparison.decided_by is None:
            return cls(result, status, comparison.broken_outputs[0], "holds NaN or infinity")

        blamed = blamed_finding(comparison)
        if blamed and blamed.metric != LATENCY:
            figures = comparison.metrics.get(blamed.metric)
            if figures and (figures.difference or blamed.change is None):
                return cls(result, status, figure_of(blamed), metric_in_words(figures))
            return cls(result, status, figure_of(blamed), happened(blamed))
        if blamed and (blamed.op or blamed.phase):
            line = Line.of(blamed.source, result)
            cause = causes_in_words(blamed)
            return cls(result, status, figure_of(blamed), happened(blamed), line, cause)
        if blamed and blamed.cause:
            return cls(result, status, cause=causes_in_words(blamed))

        if budget := worst_miss(result.budgets):
            line = Line.of(budget.source, result)
            culprit = budget.layer or budget.op
            return cls(result, status, culprit, miss_in_words(budget), line, is_budget=True)
        return cls(result, status)

    @property
    def sign(self) -> str:
        return SIGNS[self.status]

    @property
    def bad(self) -> bool:
        """Whether it regressed, is over budget, failed, has no verdict or met an error."""
        return RANKS[self.status] <= RANKS[ERROR]

    @property
    def also_over_budget(self) -> bool:
        """Whether it missed a budget, which its status of regressed does not tell."""
        return self.status == REGRESSED and worst_miss(self.result.budgets) is not None

    @property
    def order(self) -> tuple[int, float]:
        """A key that sorts the worst status first, and within a bad one the largest slowdown."""
        rank = RANKS[self.status]
        if self.bad and self.change:
            return rank, -self.change
        return rank, 0

    @property
    def title(self) -> str:
        """The test without its board, and the profile's name if it has one."""
        if self.result.name:
            return f"{self.result.case} ({self.result.name})"
        return self.result.case

    @property
    def change(self) -> float | None:
        """The change in the total, if it is known."""
        comparison = self.result.comparison
        if comparison.total and comparison.total_known:
            return comparison.total.change
        return None

    @property
    def total(self) -> str:
        """The total in words, with its change if it was compared."""
        if self.result.comparison.total:
            return total_in_words(self.result.comparison)
        profile = self.result.profile
        if profile and profile.total:
            return str(Quantity(profile.total.middle, profile.unit))
        return ""

    @property
    def since(self) -> str | None:
        """When a regression began, in words, if the history tells."""
        return since_in_words(self.result.trend) if self.result.trend else None

    @property
    def blame(self) -> str:
        """What is to blame, as in "conv +200% at net.py:2". Empty if nothing is."""
        culprit = self.culprit or ""
        if self.is_budget:
            text = f"{self.happened}; the largest part is {culprit}" if culprit else self.happened
        else:
            text = f"{culprit} {self.happened or ''}".strip()
        return f"{text} at {self.line.where}" if self.line else text or ""

    @property
    def facts(self) -> list[str]:
        """What is to blame and why, the total, any budget that is missed too, and since when."""
        facts = [self.blame, self.cause]
        if self.total and not self.is_budget:
            facts.append(f"total {self.total}")
        budget = worst_miss(self.result.budgets)
        if budget and not self.is_budget:
            facts.append(f"over budget: {miss_in_words(budget)}")
        facts.append(self.since)
        return [fact for fact in facts if fact]

    @property
    def in_brief(self) -> str:
        """What is to blame, or else the change in the total."""
        if self.happened:
            return self.happened if self.is_budget else f"{self.culprit} {self.happened}"
        return self.status if self.change is None else f"total {self.change:+.0%}"

    @property
    def message(self) -> str:
        """Why the test failed. Empty if it did not."""
        result = self.result
        if result.error:
            return f"{result.error.type}: {result.error.message}"
        if result.failure:
            return result.failure
        if result.outcome == FAILED:
            return "The test failed outside edgeperf's checks: see pytest's output."
        return ""


def worst_first(results: Iterable[Result]) -> list[Overview]:
    """Return an overview of each result, the worst first."""
    return sorted(map(Overview.of, results), key=lambda overview: overview.order)
