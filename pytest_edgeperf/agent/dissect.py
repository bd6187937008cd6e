"""Times growing prefixes of a graph, cutting coarsely first and then where the time is."""

from __future__ import annotations

import gc
import time
from typing import TYPE_CHECKING, Callable

from .inputs import input_sets
from .tasks import driver_for

if TYPE_CHECKING:
    from .protocol import Array, Job, Replies

_COARSE_CUTS = 6
# Once this many seconds have gone, a group with less than this share is not worth a compilation.
_HURRY, _WORTH_SPLITTING = 5.0, 0.01
_PASSES = (3, 25)
_SECONDS_OF_PASSES = 1.5


def main(job: Job, replies: Replies) -> None:
    """Needs a driver with `load_prefix`, whose sessions have `delegated_time`."""
    driver = driver_for(job)
    gc.disable()
    hurry, deadline = (time.monotonic() + seconds for seconds in (_HURRY, job["seconds"]))
    sets: list[list[Array]] = []
    timers: dict[int, Callable[[], float]] = {}
    tried = set()

    def add(cut: int) -> None:
        tried.add(cut)
        session = driver.load_prefix(cut, job["delegated"])
        if session is not None:
            sets[:] = sets or input_sets(session.inputs, job)[:1]
            session.bind(sets[0])()
            # The other prefixes have emptied the caches since this one last ran.
            timers[cut] = lambda: min([session.delegated_time() for _ in range(4)][1:])

    for cut in job["cuts"]:
        add(cut)
    while job["refine"] and len(timers) < job["most"] and time.monotonic() < deadline:
        least = _WORTH_SPLITTING if time.monotonic() > hurry else -1
        wanted = next_cuts(_passes(timers, _PASSES[0]), job["spans"], tried, least)
        for cut in wanted[: job["most"] - len(timers)]:
            if time.monotonic() < deadline:
                add(cut)
        if not wanted:
            break
    times = _passes(timers, _PASSES[1])
    replies.send({"cuts": list(times), "times": list(times.values())})


def next_cuts(
    times: dict[int, list[float]], spans: list[list[int]], tried: set[int], least: float
) -> list[int]:
    """Where to cut the partitions' `spans` next, the costliest group first."""
    cuts = sorted(times)
    whole = max(min(times[cuts[-1]]) - min(times[cuts[0]]), 1e-3)
    groups = [
        (min(times[end]) - min(times[start]), start, end) for start, end in zip(cuts, cuts[1:])
    ]
    wanted = []
    for cost, start, end in sorted(groups, reverse=True):
        free = [
            cut
            for cut in range(start + 1, end)
            if cut not in tried and any(first < cut < last for first, last in spans)
        ]
        if free and cost > least * whole:
            pieces = min(len(free), max(1, round(_COARSE_CUTS * cost / whole)))
            wanted += [free[len(free) * (i + 1) // (pieces + 1)] for i in range(pieces)]
    return list(dict.fromkeys(wanted))


def _passes(timers: dict[int, Callable[[], float]], most: int) -> dict[int, list[float]]:
    times: dict[int, list[float]] = {cut: [] for cut in sorted(timers)}
    end = time.monotonic() + _SECONDS_OF_PASSES
    for done in range(most):
        if done >= _PASSES[0] and time.monotonic() > end:
            break
        for cut in sorted(timers, reverse=bool(done % 2)):
            times[cut].append(timers[cut]())
    return times
