"""How many more samples a statistic or a budget needs than a body has."""

import numpy as np

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.agent.tally import IF_DISTURBED, SOME_LOST
from pytest_edgeperf.executors.lengths import MOST_ROUNDS, alone_plan, exactly
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.schedule.body import Body

#: For each statistic of the slowest inferences, the fewest that it is taken from.
FEWEST_INFERENCES = {"p90": 20, "p95": 40, "p99": 100, "max": 100}
#: Unless a time limit is set, a statistic gets no more of the model's time than this.
SECONDS_FOR_A_TAIL = 30.0

_LONGEST_ROUND_US = 5_000_000
_MOST_EVENTS_IN_ROUND = 300_000
# One round will do for a figure that is this far inside its limit.
_SAFE_HEADROOM = 0.15
_SAFE_HEADROOM_OF_START = 0.4
# Further rounds are of no use once the limit is this many times as far away as the rounds differ.
_TIMES_THE_RANGE = 2
_LEAST_RANGE = 0.02


def plan_for_count(
    body: Body, samples: Samples, fewest: int, of_ops: bool, seconds: float
) -> SetPlan | None:
    """Plan a round that brings some samples nearer to so many inferences, if they lack some."""
    profile = body.profile
    request = body.executor.request
    if not _may_grow(body) or samples.stated is not None:
        return None
    iteration_us = max(profile.iteration_us, 1)
    wanted = min(fewest, int(seconds * 1e6 / iteration_us))
    missing = wanted - inferences_in(samples)
    if missing <= 0:
        return None
    plan = alone_plan(request)
    if request.iterations:
        return plan
    count = min(missing, max(int(_LONGEST_ROUND_US / iteration_us), 2))
    if of_ops:
        events = sum(op.calls for op in profile.ops)
        count = min(count, max(int(_MOST_EVENTS_IN_ROUND / events), 2))
        plan["traced"] = exactly(count)
    if not of_ops or body.executor.turns is None:
        # A tool has only one number of iterations.
        plan["untraced"] = exactly(count)
    return plan


def plan_for_waits(body: Body) -> SetPlan | None:
    """Plan a round that tells in which ops other processes had the core, if none does yet.

    The agent goes on tracing by itself, but a program runs as it was told beforehand.
    """
    profile = body.profile
    request = body.executor.request
    # A generation and a scenario have limits of their own on what a round traces.
    if not _may_grow(body) or request.iterations or request.workload.kind != "inference":
        return None
    if not (profile.is_undisturbed and profile.traced_total and profile.lost_share > SOME_LOST):
        return None
    sizes = profile.traced_total.round_sizes
    if max(sizes) >= IF_DISTURBED["most"] or len(sizes) > MOST_ROUNDS:
        return None
    return {**alone_plan(request), "traced": exactly(IF_DISTURBED["most"])}


def inferences_in(samples: Samples) -> int:
    return int(samples.of_all["n"]) if samples.of_all else len(samples.values)


def plan_for_limit(
    body: Body, samples: Samples, statistic: str, limit: float, of_start: bool
) -> SetPlan | None:
    """Plan one more round if another process could put a figure on the other side of its limit.

    `statistic` may be "at_least", for a lower limit on the median.
    """
    if not _may_grow(body) or len(samples.round_sizes) >= MOST_ROUNDS:
        return None
    is_lower_limit = statistic == "at_least"
    if is_lower_limit:
        statistic = "median"
    measured = samples.statistic(statistic)
    headroom = measured - limit if is_lower_limit else limit - measured
    if headroom >= (_SAFE_HEADROOM_OF_START if of_start else _SAFE_HEADROOM) * limit:
        return None
    figures = [Samples.of(values).statistic(statistic) for values in samples.rounds]
    if len(figures) > 1:
        figures_range = max(np.nanmax(figures) - np.nanmin(figures), _LEAST_RANGE * measured)
        if abs(headroom) > _TIMES_THE_RANGE * figures_range:
            return None
    return alone_plan(body.executor.request)


def _may_grow(body: Body) -> bool:
    """A test that names its number of rounds gets just those."""
    return body.takes_rounds and body.executor.capture_rounds is None
