"""Tells which budgets of a model with several threads a busy board leaves open.

When one thread loses its core, the others wait for it, often by spinning. That looks like work, so
the times are too long, though by no more than other processes took.
"""

from collections.abc import Sequence

from pytest_edgeperf.profile.budget import AT_LEAST, COUNTS, Outcome
from pytest_edgeperf.profile.corrections import BUSY_SHARE, uses_several_cores
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.regression.slow_board import SlowBoard


def sure_misses(outcomes: Sequence[Outcome], profile: Profile, board: str) -> list[Outcome]:
    """Return the misses that are the model's. Raise SlowBoard if none is, and a budget is open.

    The outcomes are those of budgets on the times, rates or shares of warm inferences.
    """
    is_busy = profile.is_undisturbed and profile.lost_share > BUSY_SHARE
    undecided = []
    if is_busy and uses_several_cores(profile):
        undecided = [each for each in outcomes if _is_open(each, profile.lost_share)]
    misses = [each for each in outcomes if not each.passed and each not in undecided]
    if misses or not undecided:
        return misses
    first = undecided[0]
    raise SlowBoard(
        f"{board} is too busy to decide the budget of {first.budget.limit} on {first.subject}, "
        f"which measures {first.measured}. Other processes took up to {profile.lost_share:.0%} of "
        "the time, and the model's threads waited for each other meanwhile. Stop those processes, "
        "or set the board's cpus to cores that they do not use."
    )


def _is_open(outcome: Outcome, lost_share: float) -> bool:
    """Tell whether the figure of a quiet board could lie on the other side of the limit."""
    statistic = outcome.budget.statistic
    if statistic in COUNTS:
        return False
    measured = outcome.measured.value
    limit = outcome.budget.limit.value
    own_share = 1 - lost_share
    if statistic == AT_LEAST:
        return own_share * limit <= measured < limit
    if statistic == "share":
        # The whole is too long as well, so a share can be off in either direction.
        return own_share * measured <= limit < min(measured / own_share, 100)
    return own_share * measured <= limit < measured
