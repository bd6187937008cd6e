"""Times growing prefixes of a graph, cutting coarsely first and then where the time is."""

from __future__ import annotations

import gc
import time
from typing import TYPE_CHECKING, cast

from .drivers import driver_for
from .inputs import input_sets

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import DissectTask, PrefixTimes
    from .protocol import Array, DissectingDriver, PrefixSession

#: A group of nodes with less than this share of the time is not worth a compilation in a hurry.
WORTH_SPLITTING = 0.01
_HURRY_AFTER_SECONDS = 5.0
# A group that held all of the time would be cut in this many places at once.
_COARSE_CUTS = 6
_FEWEST_PASSES = 3
_MOST_PASSES = 25
_SECONDS_OF_PASSES = 1.5
_RUNS_IN_A_PASS = 3


class _Prefixes:
    """The prefixes of one model that are loaded so far."""

    def __init__(self, task: DissectTask) -> None:
        (self._model,) = task["workload"]["models"]
        self._driver = cast("DissectingDriver", driver_for(self._model))
        self._delegated = task["cutting"]["delegated"]
        self._inputs: list[Array] | None = None
        self.sessions: dict[int, PrefixSession] = {}
        #: Every cut that was asked for, whether or not the graph could be cut there.
        self.tried: set[int] = set()

    def add(self, cut: int) -> None:
        self.tried.add(cut)
        session = self._driver.load_prefix(cut, self._delegated)
        if session is None:
            return
        if self._inputs is None:
            model = self._model
            self._inputs = input_sets(session.inputs, model["samples"], model["shapes"])[0]
        session.bind(self._inputs)()
        self.sessions[cut] = session

    def time_passes(self, most: int) -> dict[int, list[float]]:
        """Time every prefix again and again, up the cuts and down. Returns the times by cut."""
        cuts = sorted(self.sessions)
        times: dict[int, list[float]] = {cut: [] for cut in cuts}
        deadline = time.monotonic() + _SECONDS_OF_PASSES
        for done in range(most):
            if done >= _FEWEST_PASSES and time.monotonic() > deadline:
                break
            for cut in cuts:
                times[cut].append(_fastest_time(self.sessions[cut]))
            cuts.reverse()
        return times


def _fastest_time(session: PrefixSession) -> float:
    # The other prefixes have emptied the caches since this one last ran.
    session.delegated_time()
    return min(session.delegated_time() for _ in range(_RUNS_IN_A_PASS))


def main(task: DissectTask, replies: Channel) -> None:
    cutting = task["cutting"]
    prefixes = _Prefixes(task)
    gc.disable()
    hurry = time.monotonic() + _HURRY_AFTER_SECONDS
    deadline = time.monotonic() + cutting["seconds"]
    for cut in cutting["cuts"]:
        prefixes.add(cut)
    while cutting["refine"] and time.monotonic() < deadline:
        room = cutting["most_cuts"] - len(prefixes.sessions)
        if room <= 0:
            break
        # Until then, even a group that seems to take no time is split.
        least_share = WORTH_SPLITTING if time.monotonic() > hurry else -1
        rough_times = prefixes.time_passes(_FEWEST_PASSES)
        wanted = next_cuts(rough_times, cutting["spans"], prefixes.tried, least_share)
        if not wanted:
            break
        for cut in wanted[:room]:
            if time.monotonic() < deadline:
                prefixes.add(cut)
    times = prefixes.time_passes(_MOST_PASSES)
    facts: PrefixTimes = {"cuts": list(times), "times": list(times.values())}
    replies.send(facts)


def next_cuts(
    times: dict[int, list[float]], spans: list[list[int]], tried: set[int], least_share: float
) -> list[int]:
    """Choose where to cut the partitions' `spans` next, in the costliest group of nodes first."""
    cuts = sorted(times)
    total_cost = max(min(times[cuts[-1]]) - min(times[cuts[0]]), 1e-3)
    groups = []
    for start, end in zip(cuts, cuts[1:]):
        groups.append((min(times[end]) - min(times[start]), start, end))
    wanted = []
    for cost, start, end in sorted(groups, reverse=True):
        untried = [cut for cut in range(start + 1, end) if cut not in tried]
        possible = [cut for cut in untried if _is_inside(cut, spans)]
        if not possible or cost <= least_share * total_cost:
            continue
        count = min(len(possible), max(1, round(_COARSE_CUTS * cost / total_cost)))
        for step in range(1, count + 1):
            wanted.append(possible[len(possible) * step // (count + 1)])
    return list(dict.fromkeys(wanted))


def _is_inside(cut: int, spans: list[list[int]]) -> bool:
    return any(first < cut < last for first, last in spans)
