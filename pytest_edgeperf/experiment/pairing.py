"""Fresh rounds of a reference and a candidate, taking turns until the answer is clear."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.compare.judge import Tolerances, judge
from pytest_edgeperf.compare.risks import LOOKS
from pytest_edgeperf.profile.profile import Profile, join_rounds

#: No further pairs are started after this many seconds, once there are enough for a first look.
TIME_LIMIT = 900.0


def compare_live(
    board: Board,
    reference: Callable[[], Profile],
    candidate: Callable[[], Profile],
    tolerances: Tolerances,
) -> tuple[Comparison, Figures]:
    """The comparison, and the figures that the reference gave. Each callable runs one round."""
    deadline = time.monotonic() + TIME_LIMIT
    before: list[Profile] = []
    after: list[Profile] = []
    turns = [(reference, before), (candidate, after)]
    with board.progress.doing(f"comparing on {board.name}"), board.hold():
        for pair, reference_first in enumerate(_balanced_order(), 1):
            with board.progress.doing(f"pair {pair} of at most {LOOKS[-1]}"):
                for run, rounds in turns if reference_first else reversed(turns):
                    rounds.append(run())
            last = pair == LOOKS[-1] or (pair >= LOOKS[0] and time.monotonic() > deadline)
            if last or pair in LOOKS:
                figures = Figures.of(join_rounds(before))
                comparison = judge(figures, Figures.of(join_rounds(after)), tolerances, paired=True)
                if last or comparison.settled:
                    break
    notes = (text for profile in before + after for text in profile.incidents)
    return replace(comparison, notes=tuple(dict.fromkeys(notes))), figures


def _balanced_order() -> Iterator[bool]:
    """Whether the reference goes first: at random, but as often as not in every two pairs."""
    # Not the module's own generator, which suites seed and must not see advanced.
    coin = random.SystemRandom()
    while True:
        first = coin.random() < 0.5
        yield from (first, not first)
