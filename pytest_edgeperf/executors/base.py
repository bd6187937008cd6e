"""What every executor does."""

import abc

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.executors.capabilities import GivesOutputs, IsFlashed, Sustains, TakesTurns
from pytest_edgeperf.profile.metric import MODEL_SIZE
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.request import Request


class Executor(abc.ABC):
    """One request on one board, ready to run round after round."""

    turns: TakesTurns | None = None
    sustaining: Sustains | None = None
    outputs: GivesOutputs | None = None
    flashing: IsFlashed | None = None
    #: False if nothing runs on the board, which then need not be held.
    uses_board = True

    def __init__(self, board: Board, request: Request) -> None:
        self.board = board
        self.request = request
        self.title = f"{request.model.name} on {board.name}"
        #: How many rounds make a capture.
        self.capture_rounds = 1 if request.duration else request.rounds

    @abc.abstractmethod
    def round(self, first: bool, iterations: int | None) -> Profile:
        """Run one fresh process. The first also brings the outputs and identifies the software."""

    def opening_rounds(self, most: int) -> list[Profile]:
        """Begin a capture with as many rounds as are cheaper together, and at least one."""
        return [self.round(True, self.request.iterations)]

    def completed(self, capture: Profile) -> Profile:
        """Add whatever else the request asks of a capture, such as a dissection."""
        return capture

    def is_worth_repeating(self, capture: Profile) -> bool:
        """Tell whether running it again could show anything that its capture does not."""
        return True

    def with_model_size(self, profile: Profile) -> Profile:
        return profile.with_metrics({MODEL_SIZE: Samples.of([self.request.model_size])})
