"""Fresh rounds of a reference and a candidate, taking turns until the answer is clear."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.figures import Figures, Growing
from pytest_edgeperf.compare.judge import Tolerances, judge
from pytest_edgeperf.compare.risks import LOOKS
from pytest_edgeperf.profile.profile import Profile, join_rounds

#: No further pairs are started after this many seconds, once there are enough for a first look.
TIME_LIMIT = 900.0


class _Side:
    def __init__(self, run: Callable[[], Profile]) -> None:
        self._run = run
        self._fresh: list[Profile] = []
        self._figures = Growing()
        self.incidents: list[str] = []

    def run(self) -> None:
        self._fresh.append(self._run())

    def look(self) -> Figures:
        rounds, self._fresh = join_rounds(self._fresh), []
        self.incidents += rounds.incidents
        return self._figures.add(rounds)


def compare_live(
    board: Board,
    reference: Callable[[], Profile],
    candidate: Callable[[], Profile],
    tolerances: Tolerances,
) -> tuple[Comparison, Figures]:
    """The comparison, and the figures that the reference gave. Each callable runs one round."""
    deadline = time.monotonic() + TIME_LIMIT
    before, after = _Side(reference), _Side(candidate)
    with board.progress.doing(f"comparing on {board.name}"), board.hold():
        for pair, reference_first in enumerate(_balanced_order(), 1):
            with board.progress.doing(f"pair {pair} of at most {LOOKS[-1]}"):
                for side in (before, after) if reference_first else (after, before):
                    side.run()
            last = pair == LOOKS[-1] or (pair >= LOOKS[0] and time.monotonic() > deadline)
            if last or pair in LOOKS:
                figures = before.look()
                comparison = judge(figures, after.look(), tolerances, paired=True)
                if last or comparison.settled:
                    break
    notes = tuple(dict.fromkeys(before.incidents + after.incidents))
    return replace(comparison, notes=notes), figures


def _balanced_order() -> Iterator[bool]:
    """Whether the reference goes first: at random, but as often as not in every two pairs."""
    # Not the module's own generator, which suites seed and must not see advanced.
    coin = random.SystemRandom()
    while True:
        first = coin.random() < 0.5
        yield from (first, not first)
