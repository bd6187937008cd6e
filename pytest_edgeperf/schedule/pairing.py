"""The one place where two sides are paired: fresh processes of each, until the answer is clear."""

import contextlib
import random
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.boards.posix.access import Throttled
from pytest_edgeperf.compare.causes import with_setup
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.findings import with_estimates
from pytest_edgeperf.compare.judge import differences, judge, within
from pytest_edgeperf.compare.message import change_in_words, explain
from pytest_edgeperf.compare.risks import LOOKS, LOOKS_IN_TURNS
from pytest_edgeperf.compare.rounds import RoundStats, RunningStats, Totals
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import CheckFailed, RunnerError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.firmware import FirmwareExecutor
from pytest_edgeperf.executors.turns import NoTurns, TurnsExecutor
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.regression.setup_changes import setup_changes

#: No further pairs are started after this many seconds, once there are enough for a first look.
TIME_LIMIT = 900.0
#: Once the verdict is clear, the seconds that the total's change gets to be known as well.
ALLOWANCE = 5.0
# One command runs pairs for about this long at most, so that progress can be shown.
_COMMAND_SECONDS = 8.0
# Pairs that take less are cheap beside starting a command, so the first look is at more of them.
_QUICK_SECONDS = 0.3
# If the candidate's own processes differ by this much, some may be slow: it gets this many pairs.
_UNEVEN, _PAIRS_IF_UNEVEN = 1.4, 12
# Unless a test judges them, only this many pairs measure load time, first inference and memory.
_TIMED_LOADS = 4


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
    #: The rate that turns its cycles into time.
    clock: str | None = None


def pair(
    before: Side,
    after: Side,
    tolerances: Tolerances,
    iterations: int | None,
    seconds: float = TIME_LIMIT,
) -> tuple[Comparison, RoundStats]:
    """The comparison, and what `before` gave today. `iterations` is for whole rounds."""
    board = after.executor.board
    if before.executor.board is not board:
        raise CheckFailed(
            f"profiles from {before.executor.board.name} and {board.name} cannot be paired"
        )
    with board.progress.doing(f"comparing on {board.name}"), board.hold():
        if isinstance(after.executor, FirmwareExecutor):
            comparison, fresh = _InBlocks(before, after, tolerances).compare(seconds)
        elif "sustained" in tolerances.metrics:
            comparison, fresh = _InWholeRounds(before, after, tolerances, None).compare(seconds)
        else:
            try:
                comparison, fresh = _InTurns(before, after, tolerances).compare(seconds)
            except NoTurns as obstacle:
                if board.settings.turns:
                    raise RunnerError(
                        f"{board.name} has turns = true, but the sides cannot take turns: "
                        f"{obstacle}"
                    ) from None
                rounds = _InWholeRounds(before, after, tolerances, iterations)
                rounds.notes.append(f"The sides ran in whole rounds, not in turns: {obstacle}.")
                comparison, fresh = rounds.compare(seconds)
    comparison = with_estimates(comparison, before.captured, after.captured)
    changes = setup_changes(before.executor.request, after.executor.request)
    return with_setup(comparison, changes), fresh


class _Pairs:
    """Pairs so far, which are judged at set looks."""

    looks: tuple[int, ...]
    turns: bool

    def __init__(self, before: Side, after: Side, tolerances: Tolerances) -> None:
        self.notes: list[str] = []
        self._sides = before, after
        self._tolerances = tolerances
        self._count = 0
        self._least = 0
        self._latest: Comparison | None = None
        self._stats = RunningStats(), RunningStats()
        #: For each side, the rounds since the last look, and their totals if they took turns.
        self._rounds: tuple[list[Profile], ...] = [], []
        self._totals: tuple[list[Totals], ...] = [], []

    def compare(self, seconds: float) -> tuple[Comparison, RoundStats]:
        board = self._sides[1].executor.board
        deadline = limit = time.monotonic() + seconds
        try:
            while True:
                look = next(look for look in self.looks if look > self._count)
                with board.progress.doing(self._progress()):
                    self._run(look - self._count, deadline - time.monotonic())
                late = self._count >= self.looks[0] and time.monotonic() > deadline
                if self._count < look and not late:
                    continue
                comparison, fresh = self._judge()
                last = self._count == self.looks[-1] or time.monotonic() > limit
                if last or (late and comparison.settled):
                    return comparison, fresh
                if comparison.verdict != REGRESSED and self._count < self._least:
                    continue
                if comparison.settled and within(comparison.total, self._tolerances):
                    return comparison, fresh
                # A verdict that is in doubt again gets the full time.
                deadline = (
                    min(deadline, time.monotonic() + ALLOWANCE) if comparison.settled else limit
                )
        except KeyboardInterrupt:
            board.progress.say(f"interrupted. {self._so_far(board.name)}")
            raise

    def _run(self, most: int, seconds: float) -> None:
        """Add at least one pair, and more if they fit in the time."""
        raise NotImplementedError

    def _judge(self) -> tuple[Comparison, RoundStats]:
        self.notes += [text for rounds in self._rounds for own in rounds for text in own.incidents]
        old, new = (
            stats.add(list(map(side.executor.sized, rounds)), totals)
            for side, stats, rounds, totals in zip(
                self._sides, self._stats, self._rounds, self._totals, strict=True
            )
        )
        self._rounds, self._totals = ([], []), ([], [])
        comparison = judge(old, new, self._tolerances, paired=True, turns=self.turns)
        self._latest = replace(comparison, notes=(*comparison.notes, *dict.fromkeys(self.notes)))
        return self._latest, old

    def _progress(self) -> str:
        total = self._latest.total if self._latest is not None else None
        estimate = f", total so far {change_in_words(total)}" if total else ""
        return f"{self._count} of at most {self.looks[-1]} pairs done{estimate}"

    def _so_far(self, board: str) -> str:
        if self._count > 1 and len(self._rounds[0]) == len(self._rounds[1]) > 0:
            self._judge()
        if self._latest is None:
            return "Too few pairs had run to say anything."
        return f"This is no verdict yet:\n{explain(self._latest, board)}"


class _InTurns(_Pairs):
    looks, turns = LOOKS_IN_TURNS, True

    def __init__(self, before: Side, after: Side, tolerances: Tolerances) -> None:
        super().__init__(before, after, tolerances)
        self._executor = TurnsExecutor(before.executor, after.executor)
        totals = after.captured.total
        self._least = _PAIRS_IF_UNEVEN if totals.low.max() > _UNEVEN * totals.low.min() else 0
        #: The seconds that a pair takes: a guess, until some have run.
        self._seconds = 0.1 + 40 * float(np.median(totals.median)) / 1e6
        self._quick = self._seconds < _QUICK_SECONDS
        if self._quick:
            self.looks = self.looks[1:]
        self._singly = False

    def _run(self, most: int, seconds: float) -> None:
        fitting = int(min(seconds, _COMMAND_SECONDS) / self._seconds)
        count = 1 if self._singly else max(1, min(most, fitting))
        # The first pair is long enough to meet a stall. If there may be one, they all are.
        suspect = self._latest is not None and self._latest.stalls_suspected
        lengths = [(suspect or not self._count + index, suspect) for index in range(count)]
        early = self._count < 12
        turns = 4 if early and not self._quick else 8 if early else 12, 2 if early else 4
        software, start = self._sides[0].software, time.monotonic()
        identify = software is not None and not self._count
        named = self._tolerances.judged(self._sides[1].captured)
        judged = any(metric.measured_in == "process start" for metric in named)
        timed_loads = count if judged else max(_TIMED_LOADS - self._count, 0)
        try:
            pairs = self._executor.pairs(lengths, turns, identify, timed_loads)
        except Throttled as throttled:
            self.notes.append(str(throttled))
            self._singly = True
            return self._run(most, seconds)
        if identify and software is not None:
            check_software(software, pairs[0][0][0].software)
        for both in pairs:
            for index, (profile, total) in enumerate(both):
                self._rounds[index].append(profile)
                self._totals[index].append(total)
        self._count += count
        self._seconds = (time.monotonic() - start) / count
        return None


class _InWholeRounds(_Pairs):
    looks, turns = LOOKS, False

    def __init__(
        self, before: Side, after: Side, tolerances: Tolerances, iterations: int | None
    ) -> None:
        super().__init__(before, after, tolerances)
        self._iterations = iterations
        self._order = _balanced_order()

    def _run(self, most: int, seconds: float) -> None:
        long = "sustained" in self._tolerances.metrics
        both = {
            index: _round(self._sides[index], not self._count, self._iterations, long)
            for index in next(self._order)
        }
        for index, profile in both.items():
            self._rounds[index].append(profile)
        self._count += 1


class _InBlocks(_Pairs):
    """Flashing wears a board, so a side runs all the rounds of a look at once."""

    looks, turns = (6, 22, 90), False

    def __init__(self, before: Side, after: Side, tolerances: Tolerances) -> None:
        super().__init__(before, after, tolerances)
        self._firmware = [
            s.executor for s in self._sides if isinstance(s.executor, FirmwareExecutor)
        ]
        old, new = self._firmware
        if old.image == new.image and old.request.model.sha256 != new.request.model.sha256:
            raise CheckFailed(
                f"{new.request.model.name} has changed, but its firmware has not: build the "
                "firmware again, or have the flash command write {model} too"
            )

    def compare(self, seconds: float) -> tuple[Comparison, RoundStats]:
        before, after = self._sides
        if before.captured.exact and after.captured.exact:
            fresh = before.captured
            if before.software is not None:
                with _as_reference():
                    fresh = RoundStats.of(before.executor.capture().at_clock(before.clock))
            if fresh.exact:
                return judge(fresh, after.captured, self._tolerances, paired=True), fresh
        return super().compare(seconds)

    def _run(self, most: int, seconds: float) -> None:
        for index in sorted((0, 1), key=lambda index: not self._firmware[index].is_flashed):
            self._rounds[index].extend(
                _round(self._sides[index], False, None, False) for _ in range(most)
            )
        self._count += most


@contextlib.contextmanager
def _as_reference(stored: bool = True) -> Iterator[None]:
    try:
        yield
    except RunnerError as error:
        if not stored:
            raise
        raise ReferenceFailed(str(error)) from error


def check_software(was: Mapping[str, str], now: Mapping[str, str]) -> None:
    if was != now:
        raise CannotPair(f"the board's software changed ({differences(was, now)})")


def _round(side: Side, first: bool, iterations: int | None, long: bool) -> Profile:
    executor, stored = side.executor, side.software is not None
    with _as_reference(stored):
        if long and executor.request.duration:
            profile = executor.sustain()
        else:
            profile = executor.round(first and stored, iterations or executor.request.iterations)
    if first and side.software is not None:
        check_software(side.software, profile.software)
    return profile.at_clock(side.clock)


def _balanced_order() -> Iterator[tuple[int, int]]:
    """Which side goes first: at random, but each once in every two pairs."""
    # Not the module's own generator, which suites seed and must not see advanced.
    coin = random.SystemRandom()
    while True:
        yield from coin.sample([(0, 1), (1, 0)], 2)
