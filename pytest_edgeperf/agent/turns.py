"""Conducts sets of processes that take turns every few milliseconds, and so meet the same noise."""

from __future__ import annotations

import math
import random
import time
from typing import TYPE_CHECKING

from . import forking
from .failures import NoTurns
from .machine import available_kb, best_core
from .process import read_health
from .side import Side

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import SetPlan, SideFacts, TurnsTask

# The iterations that count in a turn are as many as fit in this time, up to these numbers.
_TURN_US = 2000
_MOST_UNTRACED = 30
_MOST_TRACED = 8
# Past this time, one iteration is enough for a turn.
_LONG_US = 10_000
# Past this time, refilling the caches is lost in an iteration, so none is dropped.
_VERY_LONG_US = 100_000
# A long set is to meet stalls. It has this many iterations, if they fit in the time.
_LONG_SET = 48
_LONG_SET_US = 1_500_000
# The free memory, in models, that it takes to load one more, and to load all at the same time.
_ROOM_FOR_ANOTHER = 1.2
_ROOM_FOR_ALL = 2


def main(task: TurnsTask, replies: Channel) -> None:
    """Run each set, and reply once for each of its sides."""
    sides: list[Side] = []
    try:
        _start_servers(task, sides)
        running_order = random.sample(sides, len(sides))
        for index, plan in enumerate(task["sets"]):
            if index > 0:
                read_health(task)
            running_order.reverse()
            if index > 0 and not plan["timed_start"] and _is_room_for_all(sides):
                _load_together(running_order)
            else:
                load_one_by_one(running_order, plan["timed_start"], task["forced"])
            conductor = _Conductor(running_order, task["iterations"])
            conductor.conduct(plan)
            for side in sides:
                identify = side.job["identify"] and index == 0
                replies.send(*conductor.finish(side, identify))
            for side in sides:
                side.end_worker()
    finally:
        for side in sides:
            side.kill()


def _start_servers(task: TurnsTask, sides: list[Side]) -> None:
    """Start a server for each side. Each is added to `sides` at once, so that it can be killed."""
    obstacle = None
    pages = None
    if task["workload"]:
        obstacle = forking.obstacle()
        if any(plan["timed_start"] for plan in task["sets"]):
            pages = forking.forkable_pages()
    for job in task["sides"]:
        sides.append(Side(job, task, obstacle, pages))
    for side in sides:
        obstacle = side.await_server()
        if obstacle and not task["forced"]:
            raise NoTurns(obstacle)


def _is_room_for_all(sides: list[Side]) -> bool:
    return available_kb() > _ROOM_FOR_ALL * sum(side.loaded["peak_kb"] for side in sides)


def _load_together(sides: list[Side]) -> None:
    for side in sides:
        side.start_loading(timed_start=False)
    for side in sides:
        side.await_load()


def load_one_by_one(sides: list[Side], timed_start: bool, forced: bool) -> None:
    """Load each side's model in turn. Raises NoTurns unless the board can hold them all."""
    start = time.monotonic()
    first, *others = sides
    first.start_loading(timed_start)
    first.await_load()
    for side in others:
        if not forced and available_kb() < _ROOM_FOR_ANOTHER * first.loaded["peak_kb"]:
            raise NoTurns("the board has too little memory to load the models together")
        side.start_loading(timed_start)
        # An accelerator that serves one process may keep the other waiting for ever.
        side.await_load(patience=5 + 10 * (time.monotonic() - start))


class _Conductor:
    """Gives the turns of one set, whose workers have loaded their models."""

    def __init__(self, sides: list[Side], iterations: int | None) -> None:
        self._sides = sides
        self._iterations = iterations
        self._iteration_us = max(max(side.loaded["fastest_us"] for side in sides), 1)
        self._single_threaded = all(side.loaded["single_threaded"] for side in sides)
        self._cycle = max(side.loaded["cycle"] for side in sides)
        self._core = best_core() if self._single_threaded else None
        #: How many iterations at the start of each turn only refill the caches.
        self._dropped = 1 if self._iteration_us < _VERY_LONG_US else 0

    def conduct(self, plan: SetPlan) -> None:
        self._give_turns(plan["untraced_turns"], plan["long_untraced"], traced=False)
        if plan["traced_turns"]:
            self._give_turns(plan["traced_turns"], plan["long_traced"], traced=True)

    def finish(self, side: Side, identify: bool) -> tuple[SideFacts, list[bytes]]:
        """Collect what a side has to tell, and its trace."""
        answer = side.ask({"action": "finish", "identify": identify})
        facts: SideFacts = {
            "process": answer.facts,
            "untraced": side.untraced,
            "traced": side.traced,
            "dropped": self._dropped,
            "cycle": self._cycle,
            "single_threaded": self._single_threaded,
        }
        return facts, answer.blobs

    def _give_turns(self, turns: int, is_long: bool, traced: bool) -> None:
        kept = self._kept_per_turn(_MOST_TRACED if traced else _MOST_UNTRACED)
        per_turn = self._dropped + kept
        if self._iterations:
            turns = math.ceil(self._iterations / kept)
        elif is_long:
            wanted = min(_LONG_SET, _LONG_SET_US / self._iteration_us)
            turns = max(turns, math.ceil(wanted / per_turn))

        for side in self._sides:
            if traced:
                side.ask({"action": "load traced"})
            side.ask(
                {"action": "pin", "cpus": self._core, "single_threaded": self._single_threaded}
            )
        for _ in range(turns):
            for side in random.sample(self._sides, len(self._sides)):
                # The dropped iteration has the last set of inputs, so the kept ones start anew.
                answer = side.ask({"action": "run", "count": per_turn, "start": -self._dropped})
                taken = side.traced if traced else side.untraced
                taken.append(answer.facts)

    def _kept_per_turn(self, most: int) -> int:
        """Choose how many iterations of a turn count. It is a whole number of cycles."""
        fewest = 2 if self._iteration_us < _LONG_US else 1
        fitting = int(_TURN_US / self._iteration_us)
        kept = max(fewest, min(most, fitting))
        return math.ceil(kept / self._cycle) * self._cycle
