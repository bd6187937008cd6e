"""Fresh rounds of a reference and a candidate, taking turns until the answer is clear."""

import random
import time
from collections.abc import Callable, Iterator

from pytest_edgeperf.capture.job import Job
from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.compare.judge import LOOKS, Tolerances, judge
from pytest_edgeperf.profile.profile import Profile, join_rounds

#: No further pairs are started after this many seconds, once there are enough for a first look.
TIME_LIMIT = 900.0


def compare_live(
    reference: Callable[[int], Profile], candidate: Job, iterations: int, tolerances: Tolerances
) -> tuple[Comparison, Figures]:
    """The comparison, and the figures that the reference gave. `reference` runs one round."""
    board, deadline = candidate.board, time.monotonic() + TIME_LIMIT
    before: list[Profile] = []
    after: list[Profile] = []
    with (
        board.progress.doing(f"comparing {candidate.request.model.name} on {board.name}"),
        board.hold(),
    ):
        for pair, reference_first in enumerate(_balanced_order(), 1):
            with board.progress.doing(f"pair {pair} of at most {LOOKS[-1]}"):
                for is_reference in (reference_first, not reference_first):
                    if is_reference:
                        before.append(reference(iterations))
                    else:
                        after.append(candidate.round(iterations=iterations))
            last = pair == LOOKS[-1] or (pair >= LOOKS[0] and time.monotonic() > deadline)
            if last or pair in LOOKS:
                figures = Figures.of(join_rounds(before))
                comparison = judge(figures, Figures.of(join_rounds(after)), tolerances, paired=True)
                if last or comparison.settled:
                    break
    return comparison, figures


def _balanced_order() -> Iterator[bool]:
    """Whether the reference goes first: at random, but as often as not in every two pairs."""
    # Not the module's own generator, which suites seed and must not see advanced.
    coin = random.SystemRandom()
    while True:
        first = coin.random() < 0.5
        yield from (first, not first)
