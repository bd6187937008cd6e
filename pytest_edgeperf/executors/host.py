"""A server or a compiler, which the runtime drives from the host."""

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.contract.plans import HostPlan
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.lengths import Pace
from pytest_edgeperf.executors.prompts import checked_prompt
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.request import Request


class HostExecutor(Executor):
    def __init__(self, board: Board, request: Request, plan: HostPlan) -> None:
        super().__init__(board, request)
        checked_prompt(request, language_model=None)
        self._plan = plan
        self._pace = Pace(request)
        if plan.exact:
            self.uses_board = False
            self.capture_rounds = 1

    def round(self, first: bool, plan: SetPlan) -> Profile:
        iterations = None if self._plan.exact else self._pace.iterations(plan)
        profile = self._plan.round(iterations)
        self._pace.learn_from(profile)
        return profile

    def is_worth_repeating(self, capture: Profile) -> bool:
        return not capture.exact
