"""Several of the agent's executors, run as processes that take turns on the board."""

import itertools
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.agent.protocol import read_replies
from pytest_edgeperf.compare.rounds import Totals
from pytest_edgeperf.compare.turns import Turns, paired_totals
from pytest_edgeperf.executors.agent import AgentExecutor, Reply
from pytest_edgeperf.executors.base import Executor, RoundTimeout
from pytest_edgeperf.executors.deployment import PACKAGE, with_job
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Floats, Samples

#: What one process gave: its profile, and the figures of its total and its phases.
Round = tuple[Profile, Totals]


class NoTurns(Exception):
    """Why the sides cannot take turns."""


class TurnsExecutor(AgentExecutor):
    """The last side's executor, with the others beside it."""

    def __init__(self, *sides: Executor) -> None:
        self._sides = [side for side in sides if isinstance(side, AgentExecutor)]
        if sides[0].board.settings.turns is False:
            raise NoTurns("turns = false is set for the board")
        if len(self._sides) < len(sides):
            raise NoTurns("only a runtime in the board's Python can wait for its turn")
        last = self._sides[-1]
        # Each side's round has its time.
        request = replace(last.request, timeout=sum(side.request.timeout for side in sides))
        super().__init__(last.board, request, last.models)

    def pairs(
        self,
        lengths: Sequence[tuple[bool, bool]],
        turns: tuple[int, int],
        identify: bool,
        timed_loads: int,
    ) -> list[tuple[Round, Round]]:
        """A pair for each of `lengths`. That and `turns` are without tracing, and with it.

        The first `timed_loads` pairs also measure the start of their processes, which takes longer.
        """
        details = {"pairs": lengths, "turns": turns, "timed_loads": timed_loads}
        pairs: list[tuple[Round, Round]] = []
        for both, incidents in self._replies(details, identify):
            parts = [_parts(facts, "untraced") for facts, _ in both]
            old, new = (
                replace(_profile(*own), incidents=incidents)
                for own in zip(self._sides, both, parts, strict=True)
            )
            was, now = parts
            # A phase that only one side has is held against itself.
            totals = {n: paired_totals((now | was)[n], (was | now)[n]) for n in was | now}
            pairs.append(
                ((old, {n: totals[n][0] for n in was}), (new, {n: totals[n][1] for n in now}))
            )
        return pairs

    def untraced(self, count: int, turns: int) -> list[list[Turns]]:
        """For each of `count` sets of processes, the turns of each side."""
        details = {"pairs": [(False, False)] * count, "turns": (turns, 0), "timed_loads": 0}
        sets = self._replies(details, identify=False)
        return [[_parts(facts, "untraced")[None] for facts, _ in own] for own, _ in sets]

    def _replies(
        self, details: dict[str, Any], identify: bool
    ) -> Iterator[tuple[list[Reply], tuple[str, ...]]]:
        count, size = len(details["pairs"]), len(self._sides)
        details = details | {"iterations": self.request.iterations}
        try:
            measured = self._run(lambda: self._script(details, identify), several=count > 1)
        except RoundTimeout:
            raise NoTurns(f"a pair took over {self.request.timeout:g} s") from None
        replies = read_replies(measured.result.stdout_bytes)
        if len(replies) != size * count or "untraced" not in replies[-1][0]:
            facts = replies[-1][0] if replies else {}
            said = (facts.get(key) for key in ("no_turns", "refusal", "missing", "error"))
            why = next(filter(None, said), f"it ended with status {measured.result.returncode}")
            for side in self._sides:
                why = side._masked(why)
            raise NoTurns(why.strip().partition("\n")[0][:300].rstrip("."))
        return (
            (replies[at : at + size], measured.incidents) for at in range(0, len(replies), size)
        )

    def _deploy(self) -> None:
        sets, trees = zip(*(side.deployment.needs() for side in self._sides), strict=True)
        self.board.need_shell().cache.look_for(itertools.chain(*sets), itertools.chain(*trees))
        for side in self._sides:
            side._deploy()

    def _script(self, details: dict[str, Any], identify: bool) -> str:
        sides = [side.deployment for side in self._sides]
        jobs = [side.fresh_job() for side in sides]
        jobs[0]["first"], last = identify, jobs[-1]
        job = details | {"task": "turns", "sides": jobs, "forced": bool(self.board.settings.turns)}
        if shared := all(side.process == sides[0].process for side in sides):
            command, job = sides[-1].command, last | job
        else:
            # Each side gets its own environment, so none may be in that of the conductor.
            python = shlex.join([self.board.need_shell().python, "-S", "-m", PACKAGE])
            command = (
                f"unset PYTHONDONTWRITEBYTECODE; cd {shlex.quote(last['agent'])} && exec {python}"
            )
            job |= {"health": last["health"], "cpus": last["cpus"]}
            for own, side in zip(jobs, sides, strict=True):
                own["command"] = side.command
        return with_job(command, job | {"shared": shared})


def _parts(facts: dict[str, Any], name: str) -> dict[str | None, Turns]:
    """Those of each phase, and under None those of the whole."""
    turns, shape = facts[name], (facts["dropped"], facts["cycle"], facts["alone"])
    times, own = (np.array([turn[key] for turn in turns], float) for key in ("times", "own"))
    parts: dict[str | None, Turns] = {None: Turns(times, own, *shape)}
    for phase in turns[0]["phases"]:
        times = np.array([turn["phases"].get(phase, [0] * times.shape[1]) for turn in turns], float)
        parts[phase] = Turns(times, times, *shape)
    return parts


def _profile(side: AgentExecutor, reply: Reply, untraced: dict[str | None, Turns]) -> Profile:
    """Without the inferences that refilled the caches."""
    facts, (trace,) = reply
    parts = _parts(facts, "traced")
    whole = parts[None]
    traced = side.read(trace, whole.times.size)

    def kept(values: Floats) -> Floats:
        return values.reshape(whole.times.shape)[:, whole.dropped :].ravel()

    ops = (
        replace(op, samples=op.samples and Samples.of(kept(op.samples.values))) for op in traced.ops
    )
    times = {
        "total": untraced[None].typical.ravel(),
        "traced_total": kept(traced.traced_total.values if traced.traced_total else whole.times),
        "phases": {name: own.typical.ravel() for name, own in untraced.items() if name},
        "traced_phases": {name: kept(own.times) for name, own in parts.items() if name},
    }
    return side.with_facts(replace(traced, ops=tuple(ops), traced_total=None), facts | times)
