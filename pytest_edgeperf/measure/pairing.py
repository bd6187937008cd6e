"""The one place where two sides are paired: fresh rounds of each, until the answer is clear."""

import random
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.findings import with_estimates
from pytest_edgeperf.compare.judge import Tolerances, differences, judge
from pytest_edgeperf.compare.risks import LOOKS
from pytest_edgeperf.compare.rounds import RoundStats, RunningStats
from pytest_edgeperf.errors import CheckFailed, RunnerError
from pytest_edgeperf.measure.executors.base import Executor
from pytest_edgeperf.profile.profile import Profile, join_rounds

#: No further pairs are started after this many seconds, once there are enough for a first look.
TIME_LIMIT = 900.0


class CannotPair(Exception):
    """The reference cannot be run as it was recorded."""


class ReferenceFailed(RunnerError):
    """The side that was stored no longer runs. Its cause is the runtime's own error."""


@dataclass(frozen=True)
class Side:
    executor: Executor
    #: What its capture gave, today or when it was stored.
    captured: RoundStats
    #: For a side that was stored, the software that it has to find on the board.
    software: Mapping[str, str] | None = None


def pair(
    before: Side, after: Side, tolerances: Tolerances, iterations: int | None
) -> tuple[Comparison, RoundStats]:
    """The comparison, and what `before` gave today."""
    board, deadline = after.executor.board, time.monotonic() + TIME_LIMIT
    if before.executor.board is not board:
        raise CheckFailed(
            f"profiles from {before.executor.board.name} and {board.name} cannot be paired"
        )
    sides, stats = (before, after), (RunningStats(), RunningStats())
    fresh: tuple[list[Profile], ...] = [], []
    incidents: list[str] = []
    with board.progress.doing(f"comparing on {board.name}"), board.hold():
        for count, order in enumerate(_balanced_order(), 1):
            with board.progress.doing(f"pair {count} of at most {LOOKS[-1]}"):
                for index in order:
                    fresh[index].append(_round(sides[index], count == 1, iterations))
            last = count == LOOKS[-1] or (count >= LOOKS[0] and time.monotonic() > deadline)
            if last or count in LOOKS:
                joined, fresh = list(map(join_rounds, fresh)), ([], [])
                incidents += [text for rounds in joined for text in rounds.incidents]
                old, new = map(RunningStats.add, stats, joined)
                comparison = judge(old, new, tolerances, paired=True)
                if last or comparison.settled:
                    break
    comparison = replace(comparison, notes=tuple(dict.fromkeys(incidents)))
    return with_estimates(comparison, before.captured, after.captured), old


def check_software(was: Mapping[str, str], now: Mapping[str, str]) -> None:
    if was != now:
        raise CannotPair(f"the board's software changed ({differences(was, now)})")


def _round(side: Side, first: bool, iterations: int | None) -> Profile:
    executor, stored = side.executor, side.software is not None
    try:
        profile = executor.round(first and stored, iterations or executor.request.iterations)
    except RunnerError as error:
        if not stored:
            raise
        raise ReferenceFailed(str(error)) from error
    if first and side.software is not None:
        check_software(side.software, profile.software)
    return profile


def _balanced_order() -> Iterator[tuple[int, int]]:
    """Which side goes first: at random, but each once in every two pairs."""
    # Not the module's own generator, which suites seed and must not see advanced.
    coin = random.SystemRandom()
    while True:
        yield from coin.sample([(0, 1), (1, 0)], 2)
