"""Pairs of processes that take turns every few milliseconds, so that both meet the same noise."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import random
import re
import select
import signal
import time
from typing import TYPE_CHECKING, Any

from . import forking
from .protocol import Replies
from .tasks import hand_over, read_health

if TYPE_CHECKING:
    from .protocol import Job, Reply

# The inferences that count in a turn: as many as fit in a time in us, within bounds.
_TURN_US, _MOST, _MOST_TRACED = 2000, 30, 8
# Past these times, one inference is enough for a turn, and refilling the caches is lost in it.
_LONG_US, _VERY_LONG_US = 10_000, 100_000
# A long pair is to meet stalls: it has this many inferences, if they fit in the time.
_LONG_PAIR, _LONG_PAIR_US = 48, 1_500_000


class NoTurns(Exception):
    pass


def main(job: Job, replies: Replies) -> None:
    """Replies once for each side of each pair. `sides` holds their jobs, and may be over two."""
    sides: list[_Side] = []
    try:
        if job["cpus"]:
            os.sched_setaffinity(0, job["cpus"])
        obstacle = forking.obstacle() if job["shared"] else None
        pages = forking.own_pages() if job["shared"] and job["timed_loads"] else None
        for own in job["sides"]:
            sides.append(_Side(dict(own, obstacle=obstacle, shared=job["shared"]), pages))
        for side in sides:
            obstacle = side.answer()[0]["obstacle"]
            if obstacle and not job["forced"]:
                raise NoTurns(obstacle)
        order = random.sample(sides, len(sides))
        for index, long in enumerate(job["pairs"]):
            if index:
                read_health(job)
            order.reverse()
            timed = index < job["timed_loads"]
            _load(order, job, timed, together=index > 0 and not timed)
            _take_turns(order, job, *long)
            for side in sides:
                facts, blobs = side.ask("finish", first=side.job["first"] and not index)
                replies.send(dict(side.facts, **facts), blobs)
            for side in sides:
                side.end()
    except NoTurns as error:
        replies.send({"no_turns": str(error)})
    finally:
        for side in sides:
            side.kill()


def _load(sides: list[_Side], job: Job, timed: bool, together: bool) -> None:
    """Models are loaded one after the other until that has shown ample room for both."""
    start = time.monotonic()
    first, *others = sides
    if together and _available_kb() > 2 * sum(side.facts["peak_kb"] for side in sides):
        for step in _Side.start, _Side.await_load:
            for side in sides:
                step(side)
        return
    first.start(timed)
    first.await_load()
    for side in others:
        if not job["forced"] and _available_kb() < 1.2 * first.facts["peak_kb"]:
            raise NoTurns("the board has too little memory to load the models together")
        side.start(timed)
        # An accelerator that serves one process may keep the other waiting for ever.
        side.await_load(patience=5 + 10 * (time.monotonic() - start))


def _take_turns(sides: list[_Side], job: Job, long: bool, long_traced: bool) -> None:
    each = max(side.facts["each"] for side in sides)
    alone = all(side.facts["alone"] for side in sides)
    cycle, core = max(len(side.facts["inputs"]) for side in sides), _one_core() if alone else None
    dropped = int(each < _VERY_LONG_US)
    for name, most, turns, is_long in (
        ("untraced", _MOST, job["turns"][0], long),
        ("traced", _MOST_TRACED, job["turns"][1], long_traced),
    ):
        if not turns:
            continue
        kept = max(1 + (each < _LONG_US), min(most, int(_TURN_US / max(each, 1))))
        kept = math.ceil(kept / cycle) * cycle
        if job["iterations"]:
            turns = math.ceil(job["iterations"] / kept)
        elif is_long:
            wanted = min(_LONG_PAIR, _LONG_PAIR_US / max(each, 1))
            turns = max(turns, math.ceil(wanted / (dropped + kept)))
        for side in sides:
            if name == "traced":
                side.facts.update(side.ask("load_traced")[0])
            side.ask("pin", cpus=core, alone=alone)
            side.facts.update({name: [], "dropped": dropped, "alone": alone, "cycle": cycle})
        for _ in range(turns):
            for side in random.sample(sides, len(sides)):
                side.facts[name].append(side.ask("run", count=dropped + kept, start=-dropped)[0])


class _Side:
    """One side's server, and the worker that it has started."""

    def __init__(self, job: Job, pages: forking.Pages | None) -> None:
        (hears, orders), (answers, says) = os.pipe(), os.pipe()
        self.job: Job = dict(job, task="server", pipes=[hears, says])
        self.facts: dict[str, Any] = {}
        self._orders, self._answers = Replies(orders), Replies(answers)
        self._pid = self._stopped = 0
        self._server = forking.start(functools.partial(self._serve, pages))
        os.close(hears)
        os.close(says)

    def start(self, timed: bool = False) -> None:
        self._orders.send({"timed": timed})
        self._pid = self.answer()[0]["pid"]
        self._orders.send({"do": "load"})

    def await_load(self, patience: float | None = None) -> None:
        self.facts = self.answer(patience)[0]
        self._pause()

    def ask(self, do: str, **details: object) -> Reply:
        self._resume()
        self._orders.send(dict(details, do=do))
        reply = self.answer()
        self._pause()
        return reply

    def answer(self, patience: float | None = None) -> Reply:
        if patience and not select.select([self._answers.descriptor], [], [], patience)[0]:
            raise NoTurns("one model does not load while another is loaded")
        try:
            facts, blobs = self._answers.receive()
        except EOFError:
            raise NoTurns("its runtime did not start") from None
        for key in {"missing", "refusal", "error", "ended"} & set(facts):
            why = f"a process ended with status {facts[key]}" if key == "ended" else facts[key]
            raise NoTurns(f"with the models loaded together, {why}")
        return facts, blobs

    def end(self) -> None:
        self._resume()
        self._orders.send({})
        self._answers.receive()
        self._pid = 0

    def kill(self) -> None:
        for pid in filter(None, (self._pid, self._server)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _pause(self) -> None:
        """Idle threads may spin through the other side's turn."""
        if not (self.facts.get("alone", True) or self._stopped):
            self._stopped = self._pid
            os.kill(self._pid, signal.SIGSTOP)

    def _resume(self) -> None:
        if self._stopped:
            os.kill(self._stopped, signal.SIGCONT)
            self._stopped = 0

    def _serve(self, pages: forking.Pages | None) -> int:
        os.close(self._orders.descriptor)
        for descriptor in self.job["pipes"]:
            os.set_inheritable(descriptor, True)
        if not self.job["shared"]:
            hand_over(self.job, ["sh", "-c", self.job.pop("command")])
        # Not at the top: it takes numpy, which a process that only conducts need not have.
        from . import server

        return server.serve(self.job, pages)


def _available_kb() -> float:
    found = re.search(r"MemAvailable: +(\d+)", _text("/proc/meminfo"))
    return int(found[1]) if found else math.inf


def _one_core() -> list[int] | None:
    """The one that the scheduler chose for this process, unless there are bigger ones."""
    if not hasattr(os, "sched_getaffinity"):
        return None
    current = _text("/proc/self/stat").rpartition(")")[2].split()[36:37]

    def merit(cpu: int) -> tuple[int, bool]:
        capacity = _text(f"/sys/devices/system/cpu/cpu{cpu}/cpu_capacity")
        return int(capacity or 0), [str(cpu)] == current

    return [max(os.sched_getaffinity(0), key=merit)]


def _text(path: str) -> str:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""
