"""The goal of a capture: a set number of rounds of one side."""

from collections.abc import Sequence

from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.schedule.scheduler import pursue
from pytest_edgeperf.schedule.schedules import Batch, RoundSet
from pytest_edgeperf.schedule.sides import Side


def capture(executor: Executor) -> Profile:
    """Run the rounds that a request asks for, and return them as one profile."""
    if executor.uses_board:
        activity = f"profiling {executor.title}"
    else:
        activity = f"compiling {executor.request.model.name}"
    sustained = executor.request.duration is not None
    return pursue([Side(executor)], lambda _: _Capture(executor), activity, sustained=sustained)


class _Capture:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._rounds: list[Profile] = []

    def next_batch(self) -> Batch | None:
        missing = self._executor.capture_rounds - len(self._rounds)
        return Batch(missing) if missing > 0 else None

    def add(self, sets: Sequence[RoundSet]) -> None:
        for (only_round,) in sets:
            assert only_round.profile
            self._rounds.append(only_round.profile)

    def outcome(self) -> Profile:
        profile = self._executor.completed(join_rounds(self._rounds))
        return self._executor.with_model_size(profile)

    def progress(self) -> str | None:
        if not self._rounds:
            # The first command may run all of the rounds.
            return None
        return f"round {len(self._rounds) + 1} of {self._executor.capture_rounds}"

    def so_far(self) -> None:
        return None
