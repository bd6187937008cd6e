"""Runs sets of rounds. A set has a fresh process for each side, and those take turns."""

from __future__ import annotations

import random
import time
from typing import TYPE_CHECKING

from . import forking
from .company import Companies
from .conductor import Conductor
from .effort import has_time_for_another
from .failures import NoTurns
from .limits import PATIENCE_FACTOR, PATIENCE_SECONDS, ROOM_FOR_ANOTHER
from .machine import available_kb
from .process import read_health
from .side import Side

if TYPE_CHECKING:
    from .channel import Channel, Message
    from .messages import RoundFacts, RoundsTask, SetPlan
    from .orders import Loaded, LoadOrder, Order

# The free memory, in models, that it takes to load all at the same time.
_ROOM_FOR_ALL = 2


def main(task: RoundsTask, replies: Channel) -> None:
    """Reply once for each side of each set. A lone side that cannot be forked has one round."""
    is_alone = len(task["sides"]) == 1
    needs_pages = task["workload"] and any(plan["timed_start"] for plan in task["sets"])
    is_one_round = is_alone and len(task["sets"]) == 1
    pages = forking.forkable_pages() if needs_pages and not is_one_round else None
    workloads = {side["company"]: side["workload"] for side in task["sides"]}
    with Companies(task, workloads) as companies:
        if is_alone and pages is None:
            _run_in_this_process(task, companies, replies)
            return
        sides: list[Side] = []
        try:
            _start_servers(task, sides, companies, pages)
            _run_sets(task, sides, companies, replies)
        finally:
            for side in sides:
                side.kill()


class _ThisProcess:
    """The only side, which needs no process of its own."""

    is_paused_when_idle = False

    def __init__(self, task: RoundsTask) -> None:
        # Not at the top: it takes numpy, which a process that only conducts need not have.
        from .worker import Worker

        (job,) = task["sides"]
        plan = task["sets"][0]
        self._worker = Worker(job["workload"], plan["timed_start"])
        self.loaded: Loaded = self.ask(_load_order(plan, job["identify"], True)).facts

    def ask(self, order: Order) -> Message:
        return self._worker.follow(order)

    def pause(self) -> None:
        pass


def _run_in_this_process(task: RoundsTask, companies: Companies, replies: Channel) -> None:
    side = _ThisProcess(task)
    Conductor([side]).conduct(task["sets"][0])
    companies.check()
    answer = side.ask({"action": "finish", "identify": task["sides"][0]["identify"]})
    replies.send(answer.facts, answer.blobs)


def _start_servers(
    task: RoundsTask, sides: list[Side], companies: Companies, pages: forking.Pages | None
) -> None:
    """Start a server for each side. Each is added to `sides` at once, so that it can be killed."""
    obstacle = forking.obstacle() if task["workload"] else None
    for place in range(len(task["sides"])):
        sides.append(Side(place, task, companies, obstacle, pages))
    for side in sides:
        obstacle = side.await_server()
        if obstacle and not task["forced"]:
            raise NoTurns(obstacle)


def _run_sets(task: RoundsTask, sides: list[Side], companies: Companies, replies: Channel) -> None:
    loading_order = random.sample(sides, len(sides))
    peak_kb = task["known_peak_kb"]
    spent_us = 0.0
    for index, plan in enumerate(task["sets"]):
        if index > 0:
            allowed_us = task["most_microseconds"]
            if allowed_us is not None and not has_time_for_another(index, spent_us, allowed_us):
                return
            read_health(task)
        loading_order.reverse()
        _load(loading_order, task, plan, is_first=index == 0, peak_kb=peak_kb)
        peak_kb = max(side.loaded["peak_kb"] for side in sides)
        Conductor(sides, task["known_iteration_us"]).conduct(plan)
        companies.check()
        for side in sides:
            answer = side.ask({"action": "finish", "identify": side.job["identify"] and index == 0})
            replies.send(answer.facts, answer.blobs)
            spent_us += _own_time(answer.facts)
        for side in sides:
            side.end_worker()


def _load(
    sides: list[Side], task: RoundsTask, plan: SetPlan, is_first: bool, peak_kb: int | None
) -> None:
    """Have each side load its model. Raises NoTurns unless the board can hold them all."""
    # The sides must agree on whether they trace first, which is sure only for one runtime.
    are_alike = task["workload"] is not None
    has_room = peak_kb is not None and available_kb() > _ROOM_FOR_ALL * peak_kb * len(sides)
    all_at_once = has_room and not plan["timed_start"]
    start = time.monotonic()

    def start_loading(side: Side) -> None:
        order = _load_order(plan, side.job["identify"] and is_first, are_alike)
        side.start_loading(plan["timed_start"], order)

    loading_first = sides if all_at_once else sides[:1]
    for side in loading_first:
        start_loading(side)
    first = Side.first_to_answer(sides) if all_at_once else sides[0]
    first.await_load()
    for side in sides:
        if side is first:
            continue
        if not all_at_once:
            if not task["forced"]:
                _check_room_for_another(first)
            start_loading(side)
        side.await_load(PATIENCE_SECONDS + PATIENCE_FACTOR * (time.monotonic() - start))


def _check_room_for_another(loaded_side: Side) -> None:
    if available_kb() < ROOM_FOR_ANOTHER * loaded_side.loaded["peak_kb"]:
        raise NoTurns("the board has too little memory to load the models together")


def _load_order(plan: SetPlan, keep_outputs: bool, are_alike: bool) -> LoadOrder:
    return {
        "action": "load",
        "has_untraced": plan["untraced"] is not None,
        "may_trace_first": are_alike and not plan["timed_start"],
        "keep_outputs": keep_outputs,
    }


def _own_time(facts: RoundFacts) -> float:
    """Add up the microseconds that a round's loads and timed iterations needed."""
    loads = 2 * sum(facts["process"]["metrics"].get("load_time", []))
    iterations = 0.0
    for timings in (facts["untraced"], facts["traced"]):
        if timings:
            iterations += sum(timings["total"]["wall"]) - sum(timings["total"]["lost"])
    return loads + iterations
