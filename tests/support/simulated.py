"""A noisy board on which nothing runs. It answers the host's plans as the agent would.

Its models have known times, so that every figure of the host can be held against the truth.
"""

import contextlib
import json
import random
import sys
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from unittest import mock

import numpy as np

from pytest_edgeperf.agent import conductor, turn_order
from pytest_edgeperf.agent.channel import Message
from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.replies import ReplyReader
from pytest_edgeperf.extend import Artifact, Request
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.schedule import schedules
from pytest_edgeperf.schedule.capture import capture
from tests.support.spinning import read

_LOAD_US = 300_000
_OUTSIDE_OPS_US = 40


@dataclass(frozen=True)
class Noise:
    #: The deviations of an op's time from call to call, and from process to process.
    jitter: float = 0.02
    luck: float = 0.01
    #: The part of the time in which a neighbour is busy. It slows ops down, and takes the core.
    busy: float = 0.0
    #: How far the clock's speed swings to each side, within some seconds.
    drift: float = 0.0
    #: What the timing of an op adds to it.
    tracing_us: float = 1.0


@dataclass(frozen=True)
class Model:
    #: By name, the microseconds of each layer.
    layers: dict
    #: For each set of inputs, the factor on all layers.
    samples: tuple = (1,)
    #: The factors on an inference, which repeat in each process.
    period: tuple = (1,)
    #: By name, the layers that do not run with the plain kernel.
    kernels: dict = field(default_factory=dict)
    #: How many cores it keeps busy.
    cores: int = 1

    @property
    def microseconds(self):
        return sum(self.layers.values()) * np.mean(self.samples) + _OUTSIDE_OPS_US


class SimulatedBoard:
    name = "sim"
    settings = SimpleNamespace(turns=None)
    hold = contextlib.nullcontext

    def __init__(self, noise, seed):
        self.progress = Progress()
        #: How many inferences were timed on it.
        self.inferences = 0
        self.random = np.random.default_rng(seed)
        self.noise = noise
        self._dice = random.Random(seed)
        self._seconds = self.random.uniform(0, 100)
        self._is_busy = False
        self._spell_ends = 0.0

    def profile(self, model, **arguments):
        """Return what the fixture's profile() would."""
        file = Artifact.from_bytes("model", self.random.bytes(8))
        executor = _Executor(self, Request(runtime="spinning", model=file, **arguments), model)
        return Measurement(Checks(Candidate(capture(executor)), self.name))

    @contextlib.contextmanager
    def conducting(self):
        """Within this, sides that take turns do so here."""

        def run(executors, plans, identify):
            return [self.run_set(executors, plan) for plan in plans]

        def turn_taking(executors):
            return SimpleNamespace(run=lambda *arguments: run(executors, *arguments))

        with mock.patch.object(schedules, "TurnTaking", turn_taking):
            yield self

    def run_set(self, executors, plan):
        traces_only = plan["untraced"] is None
        processes = [_Process(self, executor.model, traces_only) for executor in executors]
        self._seconds += len(processes) * _LOAD_US / 1e6
        with (
            mock.patch.object(turn_order, "_RANDOM", self._dice),
            mock.patch.object(conductor, "best_core", return_value=None),
        ):
            conductor.Conductor(processes).conduct(plan)
        return [
            executor.reader.read_round(process.facts(plan["timed_start"]), [process.trace()])
            for executor, process in zip(executors, processes, strict=True)
        ]

    def run_ops(self, microseconds):
        """Return the ops' times by the clock, and what a neighbour took of their sum."""
        noise = self.noise
        self.inferences += 1
        if self._seconds > self._spell_ends:
            self._is_busy = self.random.random() < noise.busy
            self._spell_ends = self._seconds + self.random.uniform(0, 3)
        times = microseconds * np.exp(noise.jitter * self.random.standard_normal(len(microseconds)))
        times *= 1 + noise.drift * np.sin(self._seconds)
        lost = np.zeros_like(times)
        if self._is_busy:
            times *= self.random.uniform(1.05, 1.25)
            lost = 3000.0 * self.random.poisson(times / 3000)
        self._seconds += (times.sum() + lost.sum()) / 1e6
        return times + lost, lost.sum()


class _Process:
    """Stands in for a worker, and follows the real conductor."""

    def __init__(self, board, model, is_traced):
        self.loaded = {
            "first_us": model.microseconds,
            "is_traced": is_traced,
            "cycle": len(model.samples),
            "most_traced": sys.maxsize,
            "period_us": 0.0,
            "by_the_clock": False,
        }
        self._stint = "traced" if is_traced else "untraced"
        self._turns = {"untraced": [], "traced": []}
        self._board = board
        self._model = model
        luck = board.noise.luck * board.random.standard_normal(len(model.layers))
        self._times = np.array(list(model.layers.values())) * np.exp(luck)
        self._laps = {stint: {"wall": [], "lost": []} for stint in ("untraced", "traced")}
        self._op_times = []
        self._count = 0

    def pause(self):
        pass

    def ask(self, order):
        facts = {"fastest_us": self._model.microseconds, "single_threaded": True}
        if order["action"] == "switch tracing":
            self._stint = "traced"
        elif order["action"] == "run":
            facts = self._take_turn(order["count"])
        return Message(facts, [], None)

    def _take_turn(self, count):
        for _ in range(count):
            self._infer(self._stint)
        self._turns[self._stint].append(count)
        wall, lost = (sum(times[-count:]) for times in self._laps[self._stint].values())
        return {"own_us": wall - lost, "lost_us": lost}

    def _infer(self, stint):
        model = self._model
        laps = self._laps[stint]
        factor = model.samples[len(laps["wall"]) % len(model.samples)]
        factor *= model.period[self._count % len(model.period)]
        self._count += 1
        tracing = self._board.noise.tracing_us if stint == "traced" else 0
        times, lost = self._board.run_ops(self._times * factor + tracing)
        if stint == "traced":
            self._op_times.append(times)
        laps["wall"].append(times.sum() + _OUTSIDE_OPS_US + tracing * len(times))
        laps["lost"].append(lost)

    def trace(self):
        columns = np.array(self._op_times).T.tolist()
        return json.dumps(dict(zip(self._model.layers, columns, strict=True))).encode()

    def facts(self, timed_start):
        facts = {}
        for stint, laps in self._laps.items():
            turns = self._turns[stint]
            facts[stint] = {"total": laps, "phases": {}, "turns": turns} if turns else None
        for_total = (facts["untraced"] or facts["traced"])["total"]
        own_times = np.subtract(for_total["wall"], for_total["lost"])
        metrics = {"cpu_time": (self._model.cores * own_times).tolist()}
        if timed_start:
            metrics["load_time"] = [_LOAD_US]
        facts["process"] = {
            "metrics": metrics,
            "unmeasured": {},
            "inputs": ["float32[1]"] * len(self._model.samples),
            "output_shapes": [],
            "later_outputs_are_broken": False,
            "is_concurrent": False,
            "trace_is_limited": False,
            "load_us": _LOAD_US,
            "peak_kb": 100_000,
            "software": {},
        }
        return facts


class _Executor(Executor):
    def __init__(self, board, request, model):
        super().__init__(board, request)
        self.turns = self
        self.model = model
        planned = SimpleNamespace(plan=SimpleNamespace(read=self._read))
        self.reader = ReplyReader(request, [planned], ())

    def _read(self, trace):
        profile = read(trace)
        ops = [replace(op, kernel=self.model.kernels.get(op.id, "plain")) for op in profile.ops]
        return replace(profile, ops=tuple(ops))

    def round(self, first, plan):
        (profile,) = self.board.run_set([self], plan)
        return profile


def network(layers=30, milliseconds=40):
    """Return the times of layers of very different sizes, named l0, l1 and so on."""
    weights = np.random.default_rng(0).lognormal(0, 1, layers)
    times = 1000 * milliseconds * weights / weights.sum()
    return {f"l{index}": time for index, time in enumerate(times.tolist())}


def scaled(layers, factor, names):
    return {name: time * factor if name in names else time for name, time in layers.items()}
