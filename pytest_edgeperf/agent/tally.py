"""What the turns of one stint have shown so far, and whether more of them are worth their time.

On a noisy board, more iterations in this pair cost far less than another pair with its loads.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .ratio import ratio_of

if TYPE_CHECKING:
    from .messages import Effort
    from .orders import Ran

#: A noisy stint goes on to at most this many turns, and for this much of a side's own time.
MOST_TURNS = 30
MOST_US = 3_000_000
# A difference of this many standard errors is plain, however large they are.
_PLAIN = 6
# If other processes take this part of the time, an op may be hit in each of a few iterations.
_MUCH_LOST = 0.15
# The same holds unless the two fastest iterations are this close.
_QUIET = 0.03
#: How far such a traced stint goes on.
IF_DISTURBED: Effort = {"fewest": 1, "most": 7, "microseconds": 1_000_000}
#: A model that runs alone has no other side to share the noise, so this part is too much for it.
SOME_LOST = 0.05


class Tally:
    def __init__(self, players: int) -> None:
        #: For each player, its turns.
        self.turns: list[list[Ran]] = [[] for _ in range(players)]

    def own_us(self) -> list[float]:
        """Return how long each player has run."""
        return [sum(turn["own_us"] for turn in turns) for turns in self.turns]

    def total_needs_more(self, wanted_error: float) -> bool:
        """Tell whether the ratio of the last player to the first is still too uncertain."""
        if len(self.turns[0]) >= MOST_TURNS or max(self.own_us()) > MOST_US:
            return False
        old, new = (_logs_of(self.turns[place]) for place in (0, -1))
        estimate, error = ratio_of(old, new)
        return error > wanted_error and abs(estimate) < _PLAIN * error

    def ops_need_more(self) -> bool:
        """Tell whether noise may have hit one op in each of the few traced iterations."""
        if len(self.turns[0]) >= IF_DISTURBED["most"]:
            return False
        if max(self.own_us()) > IF_DISTURBED["microseconds"]:
            return False
        return self.has_lost(_MUCH_LOST) or not all(map(_had_two_quiet, self.turns))

    def has_lost(self, part: float) -> bool:
        lost_us = sum(turn["lost_us"] for turns in self.turns for turn in turns)
        return lost_us > part * sum(self.own_us())


def _had_two_quiet(turns: list[Ran]) -> bool:
    fastest = sorted(_logs_of(turns))[:2]
    return fastest[-1] - fastest[0] < _QUIET


def _logs_of(turns: list[Ran]) -> list[float]:
    return [math.log(max(turn["own_us"], 1)) for turn in turns]
