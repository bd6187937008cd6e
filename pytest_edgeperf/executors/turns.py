"""Runs several sides as processes that take turns, which the agent conducts on the board."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.agent.channel import Message, read_messages
from pytest_edgeperf.agent.messages import SetPlan, SideJob, TurnsTask
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.executors.capabilities import Round, TakesTurns
from pytest_edgeperf.executors.deployment import with_task
from pytest_edgeperf.executors.scripts import RoundTimeout, ScriptRunner

_LONGEST_REASON = 300


class NoTurns(Exception):
    """Why the sides cannot take turns."""


@dataclass(frozen=True)
class TakenTurns:
    #: For each set of processes, the round of each side.
    sets: list[list[Round]]
    #: What disturbed them, in words.
    incidents: tuple[str, ...]


class TurnTaking:
    """The sides of one board, which can all take turns. The last one's settings count for all."""

    def __init__(self, sides: Sequence[TakesTurns]) -> None:
        self._sides = sides
        self._board = sides[-1].runner.board
        # Each side's round has its time.
        timeout = sum(side.runner.request.timeout for side in sides)
        self._request = replace(sides[-1].runner.request, timeout=timeout)
        self._runner = ScriptRunner(self._board, self._request, self._deploy)

    def run(self, plans: Sequence[SetPlan], identify: Sequence[bool]) -> TakenTurns:
        """Run a set for each plan. `identify` says which sides tell their software in the first.

        Raises NoTurns, or Throttled if there were several sets.
        """
        try:
            measured = self._runner.run(lambda: self._script(plans, identify), len(plans) > 1)
        except RoundTimeout:
            raise NoTurns(f"a pair took over {self._request.timeout:g} s") from None
        replies = read_messages(measured.result.stdout_bytes)
        if replies and replies[-1].failure:
            raise self._no_turns(replies[-1].failure["message"])
        if len(replies) != len(plans) * len(self._sides):
            raise self._no_turns(f"it ended with status {measured.result.returncode}")
        sets = []
        for start in range(0, len(replies), len(self._sides)):
            sets.append(list(map(_read, self._sides, replies[start:])))
        return TakenTurns(sets, measured.incidents)

    def _no_turns(self, why: str) -> NoTurns:
        for side in self._sides:
            why = side.runner.without_secrets(why)
        first_line = why.strip().partition("\n")[0]
        return NoTurns(first_line[:_LONGEST_REASON].rstrip("."))

    def _deploy(self) -> None:
        file_sets: list[list[Artifact]] = []
        trees: list[str] = []
        for side in self._sides:
            file_sets += side.deployment.file_sets
            trees += side.deployment.trees
        # One question for all sides saves round trips on a slow link.
        self._runner.shell.cache.look_for(file_sets, trees)
        for side in self._sides:
            side.deployment.deploy()

    def _script(self, plans: Sequence[SetPlan], identify: Sequence[bool]) -> str:
        last = self._sides[-1].deployment
        are_alike = all(side.deployment.can_share_process_with(last) for side in self._sides)
        jobs: list[SideJob] = []
        for side, identifies in zip(self._sides, identify, strict=True):
            command = None if are_alike else side.deployment.command
            workload = side.deployment.workload_job()
            jobs.append({"workload": workload, "command": command, "identify": identifies})
        task: TurnsTask = {
            **last.task("turns"),
            "workload": jobs[-1]["workload"] if are_alike else None,
            "sides": jobs,
            "sets": list(plans),
            "iterations": self._request.iterations,
            "forced": bool(self._board.settings.turns),
        }
        # If each side gets its own environment, none may be in that of the conductor.
        return with_task(last.command if are_alike else last.bare_command, task)


def _read(side: TakesTurns, reply: Message) -> Round:
    return side.read_turns(reply.facts, reply.blobs[0] if reply.blobs else None)
