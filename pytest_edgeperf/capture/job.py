"""One request on one board, ready to run round after round."""

from dataclasses import replace

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.capture.agent_call import AgentCall
from pytest_edgeperf.capture.dissection import dissect
from pytest_edgeperf.capture.tool_call import ToolCall
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import Profile, join_rounds
from pytest_edgeperf.runtimes.base import HostPlan, Plan, PythonRuntime, Runtime, ToolPlan
from pytest_edgeperf.runtimes.request import Request


class Job:
    def __init__(self, board: Board, runtime: Runtime, request: Request) -> None:
        self.board = board
        self.request = request
        self._route: AgentCall | ToolCall | HostPlan
        match plan := runtime.plan(request):
            case Plan():
                assert isinstance(runtime, PythonRuntime)
                self._route = AgentCall(board, runtime, request, plan)
            case ToolPlan():
                self._route = ToolCall(board, request, plan)
            case HostPlan():
                self._route = plan

    def capture(self) -> Profile:
        request, board, route = self.request, self.board, self._route
        if isinstance(route, HostPlan) and route.exact:
            with board.progress.doing(f"compiling {request.model.name}"):
                return self.round()
        with board.progress.doing(f"profiling {request.model.name} on {board.name}"), board.hold():
            rounds = [self.round(first=True)]
            for index in range(1, request.rounds):
                with board.progress.doing(f"round {index + 1} of {request.rounds}"):
                    rounds.append(self.round())
            profile = join_rounds(rounds)
            if request.dissect and not isinstance(route, HostPlan):
                with board.progress.doing("dissecting"):
                    profile = dissect(profile, route.order, request, route.time_prefixes)
            if request.native and isinstance(route, AgentCall):
                profile = replace(profile, native=NativeProfile(route.stacks()))
        return profile

    def round(self, first: bool = False, iterations: int | None = None) -> Profile:
        """One fresh process. The first also brings the outputs and identifies the software."""
        iterations = iterations or self.request.iterations
        if isinstance(self._route, HostPlan):
            return self._route.round(iterations)
        return self._route.round(first, iterations)
