"""Leads one set of loaded workers through their turns, so that all meet the same noise."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Protocol, Sequence

from .effort import IF_VERY_QUICK, count_for, warmup_for
from .machine import best_core
from .tally import IF_DISTURBED, SOME_LOST, Tally
from .turn_order import has_single_turns, turns_for

if TYPE_CHECKING:
    from .channel import Message
    from .messages import Effort, SetPlan
    from .orders import Loaded, Order, Warm

# If iterations turn out this many times as quick as was expected, their number is chosen again.
_TOO_SLOW_A_GUESS = 2


class Player(Protocol):
    """A worker that has loaded its model."""

    loaded: Loaded
    is_paused_when_idle: bool

    def ask(self, order: Order) -> Message: ...

    def pause(self) -> None: ...


class Conductor:
    def __init__(self, players: Sequence[Player], known_iteration_us: float | None = None) -> None:
        """The last of `players` is the one that a plan may have watched."""
        self._players = players
        self._cycle = max(player.loaded["cycle"] for player in players)
        self._period_us = max(player.loaded["period_us"] for player in players)
        self._known_iteration_us = known_iteration_us or math.inf
        self._iteration_us = 1.0
        self._last_players_us = 1.0
        self._core: list[int] | None = None

    def conduct(self, plan: SetPlan) -> None:
        self._warm_up()
        traces_first = self._players[0].loaded["is_traced"]
        self._give_turns(plan, traced=traces_first)
        if plan["untraced"]:
            for player in self._players:
                player.ask({"action": "switch tracing"})
            self._give_turns(plan, traced=not traces_first)

    def _warm_up(self) -> None:
        """Give all as many iterations, so that models with a period stay in step."""
        count = warmup_for(max(player.loaded["first_us"] for player in self._players))
        is_shared = len(self._players) > 1
        answers: list[Warm] = []
        for player in self._players:
            answers.append(player.ask({"action": "warm up", "count": count}).facts)
            player.is_paused_when_idle = is_shared and not answers[-1]["single_threaded"]
            player.pause()
        self._iteration_us = max(answer["fastest_us"] for answer in answers)
        self._last_players_us = answers[-1]["fastest_us"]
        are_single_threaded = all(answer["single_threaded"] for answer in answers)
        by_the_clock = any(player.loaded["by_the_clock"] for player in self._players)
        if is_shared and are_single_threaded and not by_the_clock:
            self._core = best_core()

    def _give_turns(self, plan: SetPlan, traced: bool) -> None:
        effort = plan["traced"] if traced else plan["untraced"]
        assert effort
        count = self._count(effort, self._iteration_us, traced)
        for player in self._players:
            player.ask({"action": "pin", "cpus": self._core})
        tally = Tally(len(self._players))
        self._run_in_turns(count, tally)
        times_us = [time / count for time in tally.own_us()]
        if max(times_us) < self._iteration_us / _TOO_SLOW_A_GUESS:
            # The first iteration was all that we knew, and it did more, such as compiling.
            self._iteration_us = max(times_us)
            self._last_players_us = times_us[-1]
            missing = self._count(effort, self._iteration_us, traced) - count
            if missing > 0:
                self._run_in_turns(missing, tally)
                count += missing

        gives_the_total = not traced or not plan["untraced"]
        wanted_error = plan["wanted_error"]
        most = self._most_traced if traced else math.inf
        while wanted_error and self._has_single_turns and self._cycle == 1 and count + 2 <= most:
            is_total_open = gives_the_total and tally.total_needs_more(wanted_error)
            if not (is_total_open or (traced and tally.ops_need_more())):
                break
            self._run_in_turns(2, tally)
            count += 2

        may_go_on = len(self._players) == 1 and effort["fewest"] < effort["most"]
        if plan["watch"] and gives_the_total:
            self._go_on_alone(plan["watch"], count, traced)
        elif may_go_on and not traced:
            self._go_on_alone(IF_VERY_QUICK, count, traced)
        elif may_go_on and tally.has_lost(SOME_LOST):
            self._go_on_alone(self._effort_if_disturbed, count, traced)

    def _go_on_alone(self, effort: Effort, count_so_far: int, traced: bool) -> None:
        missing = self._count(effort, self._last_players_us, traced) - count_so_far
        if missing > 0:
            self._players[-1].ask({"action": "run", "count": missing})

    def _run_in_turns(self, count: int, tally: Tally) -> None:
        """Have each player run so many iterations."""
        turns = turns_for(len(self._players), count, self._usual_us, self._period_us)
        for place, length in turns:
            answer = self._players[place].ask({"action": "run", "count": length})
            tally.turns[place].append(answer.facts)

    @property
    def _effort_if_disturbed(self) -> Effort:
        """Only an op's other runs tell that it waited, so a long model needs as many as any."""
        if self._players[0].loaded["by_the_clock"]:
            return IF_DISTURBED
        return {**IF_DISTURBED, "fewest": IF_DISTURBED["most"]}

    @property
    def _most_traced(self) -> int:
        return min(player.loaded["most_traced"] for player in self._players)

    @property
    def _usual_us(self) -> float:
        # Tracing and cold caches can make a quick model seem slow here.
        return min(self._iteration_us, self._known_iteration_us)

    @property
    def _has_single_turns(self) -> bool:
        return has_single_turns(self._usual_us, self._period_us)

    def _count(self, effort: Effort, iteration_us: float, traced: bool) -> int:
        if traced:
            most = min(effort["most"], self._most_traced)
            effort = {**effort, "fewest": min(effort["fewest"], most), "most": most}
        return count_for(effort, max(iteration_us, self._period_us), self._cycle)
