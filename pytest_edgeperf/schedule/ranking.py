"""Several variants on one board, in turns where they can be, until their order is clear."""

import itertools
import random
import time
from collections.abc import Mapping

import numpy as np

from pytest_edgeperf.boards.posix.access import Throttled
from pytest_edgeperf.compare.ranking import Place, places
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.turns import paired_totals
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.turns import NoTurns, TurnsExecutor

_LOOKS, _TURNS = (6, 10, 16, 24, 36), 8
#: After the first look, no more rounds are started once this many seconds have gone.
_SECONDS = 60

# The median of each variant, and the fastest times of each two.
_Round = tuple[list[float], dict[tuple[int, int], list[float]]]


def measure_places(
    variants: Mapping[str, Executor], tolerance: float
) -> tuple[list[Place], list[str]]:
    """With notes on how they were measured."""
    executors, board = list(variants.values()), next(iter(variants.values())).board
    rounds: list[_Round] = []
    notes: list[str] = []
    deadline = time.monotonic() + _SECONDS
    with board.progress.doing(f"ranking on {board.name}"), board.hold():
        for look in _LOOKS:
            if not notes:
                try:
                    rounds += _in_turns(executors, look - len(rounds))
                except (NoTurns, Throttled) as obstacle:
                    why = str(obstacle).rstrip(".")
                    notes.append(f"The variants ran in whole rounds, not in turns: {why}.")
                    rounds.clear()
            rounds += [_one_by_one(executors) for _ in range(look - len(rounds))]
            medians = np.array([own for own, _ in rounds]).T
            ratios = {pair: np.array([own[pair] for _, own in rounds]).T for pair in rounds[0][1]}
            found, settled = places(list(variants), medians, ratios, tolerance)
            if settled or time.monotonic() > deadline:
                break
    unsettled = "Some ties may be differences that the board's noise hid."
    return found, notes + [unsettled] * (not settled)


def _in_turns(executors: list[Executor], count: int) -> list[_Round]:
    return [
        (
            [float(np.median(own.typical)) for own in sides],
            {
                (i, j): [float(own.low[0]) for own in paired_totals(sides[i], sides[j])]
                for i, j in itertools.combinations(range(len(sides)), 2)
            },
        )
        for sides in TurnsExecutor(*executors).untraced(count, _TURNS)
    ]


def _one_by_one(executors: list[Executor]) -> _Round:
    order = random.SystemRandom().sample(range(len(executors)), len(executors))
    done = {
        i: RoundStats.of(executors[i].round(False, executors[i].request.iterations)) for i in order
    }
    totals = [done[index].total for index in sorted(done)]
    pairs = itertools.combinations(range(len(totals)), 2)
    lows = {(i, j): [float(totals[i].low[0]), float(totals[j].low[0])] for i, j in pairs}
    return [float(own.median[0]) for own in totals], lows
