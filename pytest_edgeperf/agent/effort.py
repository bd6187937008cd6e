"""How many iterations to run. The host uses these rules too, for the tools that it drives."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .messages import Effort

#: The iterations that are left out after the first.
WARMUP: Effort = {"fewest": 1, "most": 5, "microseconds": 60_000}
#: After any pause a core takes a millisecond or two to get back to speed, so a stint lasts longer.
IF_VERY_QUICK: Effort = {"fewest": 1, "most": 100, "microseconds": 10_000}
# An iteration that takes longer than this has warmed itself up by its end.
_SELF_WARMING_US = 250_000


def count_for(effort: Effort, iteration_us: float, cycle: int = 1) -> int:
    """Return as many iterations as fit in the effort's time, as a whole number of cycles."""
    fitting = int(effort["microseconds"] / max(iteration_us, 1e-3))
    count = max(effort["fewest"], min(effort["most"], fitting))
    # It takes two to tell in which op another process had the core.
    if iteration_us <= _SELF_WARMING_US:
        count = max(count, min(2, effort["most"]))
    return math.ceil(count / cycle) * cycle


def warmup_for(iteration_us: float) -> int:
    """Return how many iterations to leave out after the first."""
    if iteration_us > _SELF_WARMING_US:
        return 0
    fitting = int(WARMUP["microseconds"] / max(iteration_us, 1e-3))
    return max(WARMUP["fewest"], min(WARMUP["most"], fitting))


def has_time_for_another(rounds: int, spent_us: float, allowed_us: float) -> bool:
    """Tell whether one more round like those so far would end within the allowed time."""
    return spent_us + spent_us / rounds <= allowed_us
