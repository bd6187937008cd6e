"""One request on one board, ready to run round after round."""

import io
from dataclasses import asdict, replace

import numpy as np

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.capture.agent_call import AgentCall
from pytest_edgeperf.capture.dissection import dissect
from pytest_edgeperf.errors import TraceError
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import Profile, join_rounds
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.runtimes.base import Runtime
from pytest_edgeperf.runtimes.request import Request


class Job:
    def __init__(self, board: Board, runtime: Runtime, request: Request) -> None:
        self.board = board
        self.request = request
        self.runtime = runtime
        self._plan = runtime.plan(request)
        self._agent = AgentCall(board, runtime, request, self._plan)

    def capture(self) -> Profile:
        request, board = self.request, self.board
        with board.progress.doing(f"profiling {request.model.name} on {board.name}"), board.hold():
            rounds = [self.round(first=True)]
            for index in range(1, request.rounds):
                with board.progress.doing(f"round {index + 1} of {request.rounds}"):
                    rounds.append(self.round())
            profile = join_rounds(rounds)
            if request.dissect:
                with board.progress.doing("dissecting"):
                    profile = dissect(
                        profile,
                        self._plan.order,
                        request,
                        lambda details: self._agent.ask("dissect", details).facts,
                    )
            if request.native:
                stacks = self._agent.ask("native", {}).facts["stacks"]
                profile = replace(profile, native=NativeProfile(stacks))
        return profile

    def round(self, first: bool = False, iterations: int | None = None) -> Profile:
        """One fresh process. The first also brings the outputs and identifies the software."""
        details = {"first": first, "iterations": iterations or self.request.iterations}
        reply = self._agent.ask("measure", details)
        facts, (trace, *outputs) = reply.facts, reply.blobs
        traced = self._plan.read(trace)
        count = len(facts["total"])
        if any(op.samples and len(op.samples.values) != count for op in traced.ops):
            raise TraceError(
                f"{self.runtime.name} ran {count} inferences but did not trace them all"
            )
        return replace(
            traced,
            total=Samples.of(facts["total"]),
            traced_total=traced.traced_total or Samples.of(facts["traced_total"]),
            load_time=Samples.of([facts["load_time"]]),
            first_inference=Samples.of([facts["first_inference"]]),
            peak_memory=Samples.of([facts["peak_memory"]]),
            outputs=tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in outputs),
            inputs=tuple(facts["inputs"]),
            cycle=len(facts["inputs"]),
            software=facts["software"],
            health=(asdict(reply.measured.health),),
            incidents=reply.measured.incidents,
        )
