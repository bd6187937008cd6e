"""Limits, and what came of holding a figure against one."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.selector import matches

Limit = str | Quantity | Mapping[str, str | Quantity] | None
CountLimit = int | Mapping[str, int] | None
COUNTS = ("count", "max_count")
#: A lower limit on the median of a rate.
AT_LEAST = "at_least"


@dataclass(frozen=True)
class Budget:
    """One limit on one statistic, as it applies to the board in use."""

    statistic: str
    limit: Quantity


@dataclass(frozen=True)
class Outcome:
    subject: str
    budget: Budget
    measured: Quantity
    #: For a miss, the op that most of it is owed to.
    culprit: Op | None = None

    @property
    def passed(self) -> bool:
        if self.budget.statistic == "count":
            return self.measured == self.budget.limit
        if self.budget.statistic == AT_LEAST:
            return self.measured.value >= self.budget.limit.value
        return self.measured.value <= self.budget.limit.value

    @property
    def headroom(self) -> float | None:
        """The fraction of the limit that is left; negative for a miss."""
        if self.budget.statistic in COUNTS or not self.budget.limit.value:
            return None
        over = self.measured.value / self.budget.limit.value - 1
        return over if self.budget.statistic == AT_LEAST else -over or 0.0

    def __str__(self) -> str:
        statistic, limit = self.budget.statistic, self.budget.limit
        if statistic in COUNTS:
            bound = "exactly" if statistic == "count" else "at most"
            return f"{self.subject}: {self.measured}, expected {bound} {limit.value:g}"
        over = "" if self.headroom is None else f" by {-self.headroom:.1%}"
        if statistic == AT_LEAST:
            return f"{self.subject}: {self.measured} is under its budget of {limit}{over}"
        return f"{self.subject}: {statistic} {self.measured} is over its budget of {limit}{over}"


def read_budgets(limits: Mapping[str, Limit | CountLimit], unit: str, board: str) -> list[Budget]:
    """The budgets that the arguments of `assert_budget` set for `board`."""
    budgets = []
    for statistic, given in limits.items():
        if given is None:
            continue
        limit = _for_board(statistic, given, board) if isinstance(given, Mapping) else given
        if statistic not in COUNTS:
            quantity = Quantity.parse(limit, "%" if statistic == "share" else unit)
        elif type(limit) is int and limit >= 0:
            quantity = Quantity(limit, "ops")
        else:
            raise CheckFailed(f"{statistic}={limit!r} is not a whole number of ops")
        budgets.append(Budget(statistic, quantity))
    if not budgets:
        raise CheckFailed(f"assert_budget was given no limit: pass one of {', '.join(limits)}")
    return budgets


def _for_board(statistic: str, limits: Mapping[str, object], board: str) -> object:
    """The board's own entry, or else that of the most specific glob, wherever it stands."""
    if not all(isinstance(glob, str) for glob in limits):
        raise CheckFailed(f"the keys of {statistic}={limits!r} must be names of boards, or globs")
    fitting = [glob for glob in limits if matches([glob], [board])]
    if not fitting:
        raise CheckFailed(
            f"{statistic} has limits for {', '.join(limits) or 'no board'} but none for board "
            f'{board!r}: add "{board}" or "*"'
        )
    return limits[max(fitting, key=lambda g: (g.lower() == board.lower(), len(g.replace("*", ""))))]
