"""What came of one profile of one test. Every report is made from these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.baselines.schema import Accepted
from pytest_edgeperf.baselines.trends import Trend
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.message import headline
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.masking import masked
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.profile.table import slowest

_NOT_COMPARED = Comparison(verdict="")
# These keys are null in JSON if nothing was compared.
_UNKNOWN_IF_NOT_COMPARED = (
    "verdict",
    "paired",
    "identical",
    "turns",
    "total_known",
    "unit",
    "rounds",
)
_SLOWEST_SHOWN = 3


@dataclass(frozen=True)
class Trouble:
    """An error that is no verdict on the model."""

    type: str
    message: str

    @property
    def is_the_boards(self) -> bool:
        return self.type == BoardError.__name__


@dataclass(frozen=True)
class SourceFile:
    """A file of the project that made some of the model's layers."""

    #: From the top of the repository.
    path: str
    #: The text of some lines, by number.
    lines: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class BudgetResult:
    """One limit, and the figure that was held against it."""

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
    """One profile of one test, or a test or a failure that has no profile."""

    test: str
    #: The test's id without its board.
    case: str
    board: str | None = None
    name: str | None = None
    model: str | None = None
    outcome: str | None = None
    #: Whether its test failed as it was marked to. Its outcome is then "skipped".
    xfailed: bool = False
    #: In a test's first result, each word under which pytest counts the test. Its others have no
    #: words. None is not known.
    counted_as: Sequence[str] | None = None
    owner: str | None = None
    #: What its test gave to record_property.
    properties: Mapping[str, str] = field(default_factory=dict)
    failure: str | None = None
    error: Trouble | None = None
    #: Its verdict is empty if nothing was compared. In JSON its keys are the result's own.
    comparison: Comparison = _NOT_COMPARED
    summary: str | None = None
    #: What this run or its branch accepts for this profile, the oldest first.
    accepted_changes: Sequence[Accepted] = ()
    budgets: Sequence[BudgetResult] = ()
    outputs: Sequence[OutputError] = ()
    ranking: Sequence[Place] = ()
    trend: Trend | None = None
    sources: Mapping[str, SourceFile] = field(default_factory=dict)
    #: What has to be said wherever its figures are shown.
    caveat: str | None = None
    profile: ProfileSummary | None = None
    #: A table for the terminal, which is not written to a report.
    slowest: str = ""

    def with_checks(self, checks: Checks) -> Self:
        """Add what was measured and checked of one profile to what is known of its test."""
        profile = checks.profile
        comparison = _comparison_to_report(checks)
        executor = checks.candidate.executor
        slowest_ops = (
            slowest(profile, profile.children[None], _SLOWEST_SHOWN) if profile.ops else ""
        )
        return replace(
            self,
            name=checks.name,
            model=checks.candidate.model,
            comparison=comparison,
            summary=headline(comparison, checks.board) if comparison.verdict else None,
            accepted_changes=checks.baseline.accepted_changes() if checks.baseline else (),
            budgets=list(map(BudgetResult.of, checks.outcomes)),
            outputs=list(checks.output_errors),
            ranking=list(checks.ranking),
            caveat=executor.caveat if executor else None,
            profile=ProfileSummary.of(profile),
            slowest=slowest_ops,
        )

    def without_secrets(self, secrets: Mapping[str, str]) -> Self:
        """Mask what a board or a tool printed. Ids and the names of layers stay as they are."""

        def safe(texts: Sequence[str]) -> tuple[str, ...]:
            return tuple(masked(text, secrets) for text in texts)

        error = self.error
        if error:
            error = replace(error, message=masked(error.message, secrets))
        profile = self.profile
        if profile:
            profile = replace(profile, notes=safe(profile.notes), incidents=safe(profile.incidents))
        properties = {name: masked(value, secrets) for name, value in self.properties.items()}
        return replace(self, error=error, profile=profile, properties=properties)

    @property
    def verdict(self) -> str | None:
        return self.comparison.verdict or None

    def to_json(self) -> dict[str, Any]:
        """Convert to the form of the JSON report, in which the comparison's keys are its own."""
        data: dict[str, Any] = msgspec.to_builtins(replace(self, profile=None))
        for key in ("comparison", "slowest", "profile"):
            del data[key]
        data |= self.comparison.to_json()
        if not self.verdict:
            data |= dict.fromkeys(_UNKNOWN_IF_NOT_COMPARED)
        data["profile"] = self.profile.to_json() if self.profile else None
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote. Only `test` is needed. Raises msgspec.ValidationError."""
        fields = {"case": data["test"], **data, "profile": None}
        if data.get("verdict"):
            fields["comparison"] = data
        result = msgspec.convert(fields, cls)
        if not data.get("profile"):
            return result
        return replace(result, profile=ProfileSummary.from_json(data["profile"]))


def caveats_of(results: Sequence[Result]) -> list[str]:
    """List the caveats of some results, each once for each board."""
    sentences = [f"{result.board}: {result.caveat}" for result in results if result.caveat]
    return list(dict.fromkeys(sentences))


def _comparison_to_report(checks: Checks) -> Comparison:
    """Choose the first of a profile's comparisons that regressed, or else the last."""
    for comparison in checks.comparisons:
        if comparison.verdict == REGRESSED:
            return comparison
    if checks.comparisons:
        return checks.comparisons[-1]
    # A baseline that only budgets use shows its change as well, if it replaces one.
    update = checks.baseline.update if checks.baseline else None
    staged = update.recorded if update else None
    if staged is not None and (staged.accepted or staged.notes):
        return staged
    return _NOT_COMPARED
