"""Limits, and what came of holding a figure against one."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.selector import matches

#: A limit as a test gives it: one for all boards, or one for each name or glob of boards.
Limit = str | float | Quantity | Mapping[str, str | float | Quantity] | None
CountLimit = int | Mapping[str, int] | None
#: The exact and the largest number of ops.
COUNTS = ("count", "max_count")
#: A lower limit on the median of a rate.
AT_LEAST = "at_least"


@dataclass(frozen=True)
class Budget:
    """One limit on one statistic, as it applies to the board in use."""

    #: The argument of `assert_budget` that set it, such as "median" or "count".
    statistic: str
    limit: Quantity


@dataclass(frozen=True)
class Outcome:
    """A budget, and the figure that was held against it."""

    #: What was measured, in words.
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
        """The fraction of the limit that is left; negative for a miss. A count has none."""
        if self.budget.statistic in COUNTS or self.budget.limit.value <= 0:
            return None
        part_of_limit = self.measured.value / self.budget.limit.value
        if self.budget.statistic == AT_LEAST:
            return part_of_limit - 1
        return 1 - part_of_limit

    def __str__(self) -> str:
        """Describe the outcome as a miss."""
        statistic = self.budget.statistic
        limit = self.budget.limit
        if statistic in COUNTS:
            bound = "exactly" if statistic == "count" else "at most"
            return f"{self.subject}: {self.measured}, expected {bound} {limit.value:g}"
        by_how_much = "" if self.headroom is None else f" by {-self.headroom:.1%}"
        if statistic == AT_LEAST:
            miss = f"{self.measured} is under its budget of {limit}"
        else:
            miss = f"{statistic} {self.measured} is over its budget of {limit}"
        return f"{self.subject}: {miss}{by_how_much}"


def read_budgets(
    limits: Mapping[str, Limit | CountLimit], unit: str, board: str, of_score: bool = False
) -> list[Budget]:
    """Return the budgets that the arguments of `assert_budget` set for a board.

    Args:
        limits: The arguments by their names. One that is None sets no budget.
        unit: The unit of the figure that they limit.
        board: The name of the board in use.
        of_score: Whether that figure is a score which the test recorded.
    """
    budgets = []
    for statistic, given in limits.items():
        if given is None:
            continue
        limit = _limit_for_board(statistic, given, board) if isinstance(given, Mapping) else given
        if of_score and statistic not in (*COUNTS, "share"):
            budgets.append(Budget(statistic, Quantity.parse_score(limit, unit)))
        else:
            budgets.append(Budget(statistic, _parse_limit(statistic, limit, unit)))
    if not budgets:
        raise CheckFailed(f"assert_budget was given no limit: pass one of {', '.join(limits)}")
    return budgets


def _parse_limit(statistic: str, limit: object, unit: str) -> Quantity:
    if statistic == "share":
        return Quantity.parse(limit, "%")
    if statistic not in COUNTS:
        return Quantity.parse(limit, unit)
    # isinstance would let True and False through.
    if type(limit) is not int or limit < 0:
        raise CheckFailed(f"{statistic}={limit!r} is not a whole number of ops")
    return Quantity(limit, "ops")


def _limit_for_board(statistic: str, limits: Mapping[str, object], board: str) -> object:
    """Return the board's own entry, or else that of the most specific glob, wherever it stands."""
    if not all(isinstance(glob, str) for glob in limits):
        raise CheckFailed(f"the keys of {statistic}={limits!r} must be names of boards, or globs")
    fitting = [glob for glob in limits if matches([glob], [board])]
    if not fitting:
        raise CheckFailed(
            f"{statistic} has limits for {', '.join(limits) or 'no board'} but none for board "
            f'{board!r}: add "{board}" or "*"'
        )

    def specificity(glob: str) -> tuple[bool, int]:
        is_boards_name = glob.lower() == board.lower()
        return is_boards_name, len(glob.replace("*", ""))

    return limits[max(fitting, key=specificity)]
