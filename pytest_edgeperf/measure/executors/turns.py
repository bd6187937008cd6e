"""Two of the agent's executors, run as pairs of processes that take turns on the board."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.agent.protocol import read_replies
from pytest_edgeperf.compare.rounds import Series
from pytest_edgeperf.compare.turns import Turns, paired_totals
from pytest_edgeperf.measure.executors.agent import PACKAGE, AgentExecutor, metrics_in, with_job
from pytest_edgeperf.measure.executors.base import RoundTimeout
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples

#: What one process gave: its profile, and the figures of its total.
Round = tuple[Profile, Series]


class NoTurns(Exception):
    """Why the two sides cannot take turns."""


class TurnsExecutor(AgentExecutor):
    """The candidate's executor, with the reference's beside it."""

    def __init__(self, before: AgentExecutor, after: AgentExecutor) -> None:
        # A pair is two rounds, and each has its time.
        request = replace(after.request, timeout=before.request.timeout + after.request.timeout)
        super().__init__(after.board, after._runtime, request, after.plan)
        self._sides = before, after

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
        details = {"pairs": lengths, "turns": turns, "iterations": self.request.iterations}
        details["timed_loads"] = timed_loads
        try:
            measured = self._run(lambda: self._script(details, identify), several=len(lengths) > 1)
        except RoundTimeout:
            raise NoTurns(f"a pair took over {self.request.timeout:g} s") from None
        replies = read_replies(measured.result.stdout_bytes)
        if len(replies) != 2 * len(lengths) or "untraced" not in replies[-1][0]:
            facts = replies[-1][0] if replies else {}
            said = (facts.get(key) for key in ("no_turns", "refusal", "missing", "error"))
            why = next(filter(None, said), f"it ended with status {measured.result.returncode}")
            for side in self._sides:
                why = side._masked(why)
            raise NoTurns(why.strip().partition("\n")[0][:300].rstrip("."))
        pairs = []
        for both in zip(replies[::2], replies[1::2], strict=True):
            turns_of = [_turns(facts, "untraced") for facts, _ in both]
            old, new = (
                replace(_profile(side, facts, blobs[0], own), incidents=measured.incidents)
                for side, (facts, blobs), own in zip(self._sides, both, turns_of, strict=True)
            )
            totals = paired_totals(*turns_of)
            pairs.append(((old, totals[0]), (new, totals[1])))
        return pairs

    def _deploy(self) -> None:
        sets, trees = zip(*(side._needs() for side in self._sides), strict=True)
        self.board.cache.look_for([*sets[0], *sets[1]], [*trees[0], *trees[1]])
        for side in self._sides:
            side._deploy()

    def _script(self, details: dict[str, Any], identify: bool) -> str:
        before, after = self._sides
        jobs = [before._fresh_job() | {"first": identify}, after._fresh_job()]
        job = details | {"task": "turns", "sides": jobs, "forced": bool(self.board.settings.turns)}
        if shared := _process(before) == _process(after):
            command, job = after._command, jobs[1] | job
        else:
            # Each side gets its own environment, so neither may be in that of the conductor.
            python = shlex.join([self.board.python, "-S", "-m", PACKAGE])
            folder = shlex.quote(jobs[1]["agent"])
            command = f"unset PYTHONDONTWRITEBYTECODE; cd {folder} && exec {python}"
            job |= {"health": jobs[1]["health"], "cpus": jobs[1]["cpus"]}
            for own, side in zip(jobs, self._sides, strict=True):
                own["command"] = side._command
        return with_job(command, job | {"shared": shared})


def _process(side: AgentExecutor) -> object:
    """All that can shape a process before its driver is made."""
    request = side.request
    libraries = request.files, request.custom_ops, request.delegate
    return (
        request.runtime,
        request.managed,
        request.threads,
        side._exports,
        side._job["agent"],
        libraries,
    )


def _turns(facts: dict[str, Any], name: str) -> Turns:
    times, own = (np.array([turn[key] for turn in facts[name]], float) for key in ("times", "own"))
    return Turns(times, own, facts["dropped"], len(facts["inputs"]), facts["alone"])


def _profile(side: AgentExecutor, facts: dict[str, Any], trace: bytes, untraced: Turns) -> Profile:
    """Without the inferences that refilled the caches."""
    turns = _turns(facts, "traced")
    traced = side._read(trace, turns.times.size)

    def kept(samples: Samples) -> Samples:
        return Samples.of(samples.values.reshape(turns.times.shape)[:, turns.dropped :].ravel())

    return replace(
        traced,
        ops=tuple(replace(op, samples=op.samples and kept(op.samples)) for op in traced.ops),
        **metrics_in(facts | {"total": untraced.typical.ravel()}),
        traced_total=kept(traced.traced_total or Samples.of(turns.times.ravel())),
        inputs=tuple(facts["inputs"]),
        cycle=turns.cycle,
        software=facts["software"],
    )
