"""What the turns of one stint have shown so far, and whether more of them are worth their time.

On a noisy board, more iterations in this pair cost far less than another pair with its loads.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .orders import Ran

# A noisy stint goes on to at most this many turns, and for this much of a side's own time.
_MOST_TURNS = 30
_MOST_US = 3_000_000
# A difference of this many standard errors is plain, however large they are.
_PLAIN = 6
# If other processes take this part of the time, an op may be hit in each of a few iterations.
_MUCH_LOST = 0.15
_TURNS_IF_MUCH_LOST = 7
_MOST_US_IF_MUCH_LOST = 1_000_000


class Tally:
    def __init__(self, players: int) -> None:
        #: For each player, its turns.
        self.turns: list[list[Ran]] = [[] for _ in range(players)]

    def own_us(self) -> list[float]:
        """Return how long each player has run."""
        return [sum(turn["own_us"] for turn in turns) for turns in self.turns]

    def total_needs_more(self, wanted_error: float) -> bool:
        """Tell whether the ratio of the last player to the first is still too uncertain."""
        ratios = []
        for old, new in zip(self.turns[0], self.turns[-1]):
            ratios.append(math.log(max(new["own_us"], 1) / max(old["own_us"], 1)))
        count = len(ratios)
        if not 1 < count < _MOST_TURNS or max(self.own_us()) > _MOST_US:
            return False
        mean = sum(ratios) / count
        variance = sum((ratio - mean) ** 2 for ratio in ratios) / (count - 1)
        error = math.sqrt(variance / count)
        return error > wanted_error and abs(mean) < _PLAIN * error

    def ops_need_more(self) -> bool:
        """Tell whether too few iterations were traced to tell in which ops time was lost."""
        own_us = self.own_us()
        if len(self.turns[0]) >= _TURNS_IF_MUCH_LOST or max(own_us) > _MOST_US_IF_MUCH_LOST:
            return False
        lost_us = sum(turn["lost_us"] for turns in self.turns for turn in turns)
        return lost_us > _MUCH_LOST * sum(own_us)
