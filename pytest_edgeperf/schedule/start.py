"""Whether a comparison has to time the start of its processes.

That makes pairs slower. So for the default tolerances of the load time and the memory, it is only
done once the rough figures that every pair gives look bad.
"""

import statistics
from collections.abc import Sequence

from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.profile import Profile

# Rough figures are suspect from this part of a tolerance on.
_SUSPECT_PART = 0.8


def start_looks_worse(
    before: Sequence[Profile], after: Sequence[Profile], tolerances: Tolerances
) -> bool:
    """Tell by the rounds of both sides whether a metric of their start may be past its limit."""
    for metric in after[0].rough_start.keys() & before[0].rough_start.keys():
        limit = tolerances.limit_of(metric)
        if limit is None:
            continue
        old = statistics.median(one_round.rough_start[metric] for one_round in before)
        new = statistics.median(one_round.rough_start[metric] for one_round in after)
        if new - old > _SUSPECT_PART * max(limit.fraction * old, limit.floor):
            return True
    return False
