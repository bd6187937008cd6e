"""The one loop that runs sides on a board, for a capture, a comparison or a ranking.

A schedule decides how the sides share the board, and a goal decides when they have run enough.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from pytest_edgeperf.errors import CheckFailed, RunnerError
from pytest_edgeperf.executors.turns import NoTurns
from pytest_edgeperf.profile.corrections import as_live
from pytest_edgeperf.schedule.cold import with_cold_starts
from pytest_edgeperf.schedule.schedules import (
    Alone,
    Batch,
    InBlocks,
    InSustainedRounds,
    InTurns,
    InWholeRounds,
    RoundSet,
    Schedule,
    Style,
)
from pytest_edgeperf.schedule.sides import Side, check_software

Outcome = TypeVar("Outcome")
_Answer = TypeVar("_Answer", covariant=True)


class Goal(Protocol[_Answer]):
    """A question that rounds can answer. It is made for one schedule, and keeps what that gives."""

    def next_batch(self) -> Batch | None:
        """Say what to run next, or return None once more rounds are of no use."""

    def add(self, sets: Sequence[RoundSet]) -> None:
        """Take in the sets that were run."""

    def outcome(self) -> _Answer:
        """Give the answer. The board is still held."""

    def progress(self) -> str | None:
        """Say how far it has got, for someone who is waiting."""

    def so_far(self) -> str | None:
        """Say what is known, for someone who has interrupted it."""


def pursue(
    sides: Sequence[Side],
    make_goal: Callable[[Schedule], Goal[Outcome]],
    activity: str,
    *,
    sustained: bool = False,
    called: str = "sides",
) -> Outcome:
    """Hold the sides' board, and run them in the best way that they allow until a goal is met.

    Args:
        sides: One or more, all of one board.
        make_goal: Makes the goal. It is called again if the schedule has to be changed.
        activity: What progress calls this.
        sustained: Whether each side that has a `duration` is to run for that long.
        called: What messages call the sides.
    """
    check_one_board(sides)
    board = sides[0].executor.board
    uses_board = any(side.executor.uses_board for side in sides)
    with board.progress.doing(activity), board.hold() if uses_board else contextlib.nullcontext():
        try:
            return _run(_best_schedule(sides, sustained), make_goal)
        except NoTurns as obstacle:
            if board.settings.turns:
                raise RunnerError(
                    f"{board.name} has turns = true, but the {called} cannot take turns: {obstacle}"
                ) from None
            schedule = InWholeRounds(sides)
            schedule.notes.append(f"The {called} ran in whole rounds, not in turns: {obstacle}.")
        return _run(schedule, make_goal)


def check_one_board(sides: Sequence[Side]) -> None:
    first = sides[0].executor.board
    for side in sides:
        if side.executor.board is not first:
            raise CheckFailed(
                f"profiles from {first.name} and {side.executor.board.name} cannot be paired"
            )


def _best_schedule(sides: Sequence[Side], sustained: bool) -> Schedule:
    """Choose a schedule. Raises NoTurns if it would be turns, and those cannot be had."""
    if len(sides) > 1 and any(side.executor.flashing for side in sides):
        return InBlocks(sides)
    if sustained:
        return InSustainedRounds(sides)
    if len(sides) == 1:
        return Alone(sides)
    return InTurns(sides)


def _run(schedule: Schedule, make_goal: Callable[[Schedule], Goal[Outcome]]) -> Outcome:
    progress = schedule.sides[0].executor.board.progress
    goal = make_goal(schedule)
    first = True
    try:
        while batch := goal.next_batch():
            status = goal.progress()
            with progress.doing(status) if status else contextlib.nullcontext():
                sets = schedule.run(batch, first)
                # Firmware is all the software that its board has, and is a part of the reference.
                if first and schedule.style is not Style.BLOCKS:
                    _check_stored_software(schedule.sides, sets[0])
                first = False
                sets = with_cold_starts(schedule.sides, sets)
                goal.add([[as_live(one_round) for one_round in rounds] for rounds in sets])
    except KeyboardInterrupt:
        if known := goal.so_far():
            progress.say(f"interrupted. {known}")
        raise
    return goal.outcome()


def _check_stored_software(sides: Sequence[Side], first_set: RoundSet) -> None:
    for side, first_round in zip(sides, first_set, strict=True):
        if side.stored_software is not None:
            check_software(side.stored_software, first_round.software)
