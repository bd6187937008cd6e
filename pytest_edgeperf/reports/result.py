"""What came of one profile of one test. Every report is made from these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.baselines.trends import Trend
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.message import headline
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.profile.table import slowest

_NOT_COMPARED = Comparison(verdict="")


@dataclass(frozen=True)
class Trouble:
    """An error that is no verdict on the model."""

    type: str
    message: str


@dataclass(frozen=True)
class SourceFile:
    #: From the top of the repository.
    path: str
    #: The text of some lines, by number.
    lines: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class BudgetResult:
    subject: str
    statistic: str
    unit: str
    limit: int | float
    measured: int | float
    headroom: float | None
    passed: bool
    #: For a miss, the op that most of it is owed to.
    layer: str | None = None
    op: str | None = None
    source: Source | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        culprit = outcome.culprit
        return cls(
            subject=outcome.subject,
            statistic=outcome.budget.statistic,
            unit=outcome.measured.unit,
            limit=outcome.budget.limit.value,
            measured=outcome.measured.value,
            headroom=outcome.headroom,
            passed=outcome.passed,
            layer=culprit.layer if culprit else None,
            op=culprit.op if culprit else None,
            source=culprit.source if culprit else None,
        )


@dataclass(frozen=True, kw_only=True)
class Result:
    test: str
    #: The test's id without its board.
    case: str
    board: str | None = None
    name: str | None = None
    model: str | None = None
    outcome: str | None = None
    failure: str | None = None
    error: Trouble | None = None
    #: Its verdict is empty if nothing was compared. In JSON its keys are the result's own.
    comparison: Comparison = _NOT_COMPARED
    summary: str | None = None
    budgets: Sequence[BudgetResult] = ()
    outputs: Sequence[OutputError] = ()
    ranking: Sequence[Place] = ()
    trend: Trend | None = None
    sources: Mapping[str, SourceFile] = field(default_factory=dict)
    profile: ProfileSummary | None = None
    #: A table for the terminal, which is not written to a report.
    slowest: str = ""

    def with_checks(self, checks: Checks) -> Self:
        """Of several comparisons, the first that regressed counts, or else the last."""
        regressed = [each for each in checks.comparisons if each.verdict == REGRESSED]
        # A baseline that only budgets use shows its change as well.
        staged = checks.baseline.recorded if checks.baseline else None
        replaced = [staged] if staged is not None and (staged.accepted or staged.notes) else []
        comparison = [*regressed, *checks.comparisons[-1:], *replaced, _NOT_COMPARED][0]
        return replace(
            self,
            name=checks.name,
            model=checks.model,
            comparison=comparison,
            summary=headline(comparison, checks.board) if comparison.verdict else None,
            budgets=list(map(BudgetResult.of, checks.outcomes)),
            outputs=list(checks.output_errors),
            ranking=list(checks.ranking),
            profile=ProfileSummary.of(checks.profile),
            slowest=slowest(checks.profile, checks.profile.children[None], 3)
            if checks.profile.ops
            else "",
        )

    @property
    def verdict(self) -> str | None:
        return self.comparison.verdict or None

    def to_json(self) -> dict[str, Any]:
        data = msgspec.to_builtins(replace(self, profile=None))
        del data["comparison"], data["slowest"], data["profile"]
        compared = self.comparison.to_json()
        if not self.verdict:
            compared |= dict.fromkeys(
                ("verdict", "paired", "identical", "turns", "total_known", "unit", "rounds")
            )
        return {**data, **compared, "profile": self.profile and self.profile.to_json()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Raises msgspec.ValidationError."""
        own = {"case": data["test"], **data, "profile": None}
        result = msgspec.convert(own | ({"comparison": data} if data.get("verdict") else {}), cls)
        profile = data.get("profile")
        return replace(result, profile=ProfileSummary.from_json(profile) if profile else None)
